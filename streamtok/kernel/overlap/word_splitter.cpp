#include "overlap/word_splitter.h"

#include "base/hash.h"
#include "base/utf8.h"

namespace streamtok::overlap {
namespace {

constexpr u32 kKindBits = 3, kKindMask = (1 << kKindBits) - 1;
constexpr u64 kFactor = 0x9FB21C651E98DF25;
constexpr size_t kStretch = 1024;  // the bytes for whose words room is made at once

}  // namespace

WordSplitter::WordSplitter(CodeTable chars, std::vector<u32> forms)
    : chars_(std::move(chars)), forms_(std::move(forms)) {
  if (forms_.empty() || forms_.back()) throw std::invalid_argument("the forms must end with a 0");
  size_t length = 0;
  for (const u32 code : forms_)
    longest_form_ = std::max(longest_form_, length = code ? length + 1 : 0);
  for (u32 code = 0; code < 128; ++code) {
    const u32 value = chars_[code], form = value >> kKindBits;
    const bool is_letter = (value & kKindMask) == kLetter;
    ascii_codes_[code] = is_letter ? (form ? forms_.at(form) : code) : 0;
    ascii_factors_[code] = is_letter ? kFactor : 0;
  }
}

template <bool kSpans>
void WordSplitter::run(string_view text, Buffer<Word>& words, Buffer<ByteSpan>* spans) const {
  const u8 *const begin = bytes_of(text), *const end = begin + text.size();
  const size_t known = words.size();
  u64 hash = 0;  // of the letters of the open word, and 0 between words
  int64_t start = 0;
  for (const u8* at = begin; at < end;) {
    const size_t stretch = std::min<size_t>(kStretch, end - at), most = stretch * longest_form_ + 2;
    Word* const out = words.room(most);
    ByteSpan* const places = kSpans ? spans->room(most) : nullptr;
    size_t count = 0;
    // Writes the open word in any case and counts it if it ends, as a branch would often miss.
    const auto close = [&](bool ends, int64_t position) {
      out[count] = hash | 1;
      if (kSpans) places[count] = {start, position};
      count += ends & (hash != 0);
    };
    for (const u8* const stop = at + stretch; at < stop;) {
      const int64_t position = at - begin;
      if (ST_LIKELY(*at < 0x80)) {
        const u8 byte = *at++;
        if (kSpans) start = hash ? start : position;
        close(!ascii_codes_[byte], position);
        hash = (hash + ascii_codes_[byte]) * ascii_factors_[byte];
        continue;
      }
      const auto [code, size] = utf8::decode_checked(at, end);
      at += size ? size : 1;
      const u32 value = size ? chars_[code] : kGap;
      const int64_t after = at - begin;
      int64_t reached = position;  // the end of the open word
      const auto take = [&](u32 part, u32 kind) {
        if (kind == kLetter) {
          if (kSpans && !hash) start = position;
          hash = (hash + part) * kFactor;
          reached = after;
        } else if (kind != kIgnored) {
          close(true, reached);
          hash = 0;
          if (kind == kGap) return;
          if (kSpans) places[count] = {position, after};
          out[count++] = hash_words(part, 0) << 1 | (kind == kIdeograph);
        } else if (kSpans && !hash && words.size() + count > known) {
          if (ByteSpan& last = *(places + count - 1); last.end == position) last.end = after;
        }
      };
      if (value <= kKindMask || (value & kKindMask) == kGap) {
        take(code, value & kKindMask);
      } else {
        for (const u32* part = &forms_[value >> kKindBits]; *part; ++part)
          take(*part, chars_[*part] & kKindMask);
      }
    }
    if (at == end) close(true, text.size());
    words.commit(out + count);
    if (kSpans) spans->commit(places + count);
  }
}

void WordSplitter::split(string_view text, Buffer<Word>& words) const {
  run<false>(text, words, nullptr);
}

void WordSplitter::split(string_view text, Buffer<Word>& words, Buffer<ByteSpan>& spans) const {
  run<true>(text, words, &spans);
}

}  // namespace streamtok::overlap
