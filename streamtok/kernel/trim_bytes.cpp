#include "trim_bytes.h"

#include <algorithm>

#include "base/utf8.h"

namespace streamtok {
namespace {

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
