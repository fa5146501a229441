#include "trim.h"

#include <algorithm>

#include "base/utf8.h"
#include "vector/isa.h"

namespace streamtok {
namespace {

// Trims the spans from `from` to `to`. Blanks are looked up a block ahead, which leaves a loop that
// the compiler can vectorize.
ST_INLINE void trim_run(Span* __restrict spans, size_t from, size_t to, BlankTable blanks,
                        bool add_prefix_space, bool are_first) {
  const u32 last = blanks.size - 1;
  const int32_t spared = add_prefix_space, first_start = are_first ? INT32_MAX : 0;
  constexpr size_t kBlock = 256;
  for (; from < to; from += kBlock) {
    const size_t count = std::min(kBlock, to - from);
    for (size_t at = from + 2 * kBlock; at < from + 2 * kBlock + count; at += 8) {
      __builtin_prefetch(spans + at);
      __builtin_prefetch(blanks.codes + at);
    }
    Blanks found[kBlock];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i)
      found[i] = blanks.table[std::min<u32>(blanks.codes[from + i], last)];
    for (size_t i = 0; i < count; ++i) {
      int32_t start = spans[from + i].start, end = spans[from + i].end;
      const int32_t leading = found[i].leading, trailing = found[i].trailing;
      const int32_t kept = start <= first_start ? spared : 0;
      const int32_t later = std::min(start + leading, end);
      start = leading > kept ? later : start;
      const int32_t earlier = std::max(end - trailing, start);
      end = static_cast<u32>(trailing - 1) < static_cast<u32>(end) ? earlier : end;
      spans[from + i].start = start;
      spans[from + i].end = end;
    }
  }
}

ST_INLINE void trim_all(Span* spans, size_t count, BlankTable blanks, const int64_t* firsts,
                        size_t first_count, bool add_prefix_space) {
  size_t done = 0;
  for (const int64_t* first = firsts; first < firsts + first_count; done = *first++ + 1) {
    trim_run(spans, done, *first, blanks, add_prefix_space, false);
    trim_run(spans, *first, *first + 1, blanks, add_prefix_space, true);
  }
  trim_run(spans, done, count, blanks, add_prefix_space, false);
}

template <class... Arguments>
ST_AVX2 void trim_all_avx2(Arguments... arguments) {
  trim_all(arguments...);
}

// Returns a span of bytes without its blanks. A blank is a character, so the text has its width.
Span trimmed(Span span, Blanks blanks, string_view text, bool keeps_one) {
  const int64_t size = text.size();
  const auto is_inside_char = [&](int64_t at) {
    return at > 0 && at < size && utf8::is_tail(text[at]);
  };
  int64_t start = span.start, end = span.end;
  if (blanks.leading > keeps_one) {
    for (int32_t left = blanks.leading; left && start < end; --left)
      while (is_inside_char(++start)) continue;
    start = std::min(start, end);
  }
  int32_t left = blanks.trailing;
  for (; left && end > 0; --left)
    while (is_inside_char(--end)) continue;
  const bool is_cut = blanks.trailing && !left;
  return {static_cast<int32_t>(start),
          is_cut ? static_cast<int32_t>(std::max(end, start)) : span.end};
}

}  // namespace

void trim_spans(Span* spans, size_t count, BlankTable blanks, const int64_t* firsts,
                size_t first_count, bool add_prefix_space) {
  if (best_isa() >= Isa::kAvx2)
    trim_all_avx2(spans, count, blanks, firsts, first_count, add_prefix_space);
  else
    trim_all(spans, count, blanks, firsts, first_count, add_prefix_space);
}

void trim_byte_spans(Span* spans, size_t from, size_t to, BlankTable blanks, string_view text,
                     bool spares_first, bool add_prefix_space) {
  const u32 last = blanks.size - 1;
  const auto blanks_of = [&](size_t i) {
    return blanks.table[std::min<u32>(blanks.codes[i], last)];
  };
  if (spares_first && from < to) {
    spans[from] = trimmed(spans[from], blanks_of(from), text, add_prefix_space);
    ++from;
  }
  for (size_t i = from; i < to; ++i) {
    const Blanks found = blanks_of(i);
    const Span span = spans[i];
    // Nearly every token has no blank, or a leading one of one byte, and takes no branch.
    const u32 start = span.start, leading = found.leading;
    const bool is_inner = start && span.start < span.end && start < text.size();
    if (ST_LIKELY(is_inner && !((leading & (~1u | u8(text[start]) >> 7)) | found.trailing)))
      spans[i].start = start + leading;
    else
      spans[i] = trimmed(span, found, text, add_prefix_space && !start);
  }
}

}  // namespace streamtok
