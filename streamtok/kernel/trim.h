// Takes the blanks at the ends of tokens out of their offsets. processors/trimming.py defines it.
#pragma once

#include "base/types.h"

namespace streamtok {

// How many blanks a token starts with, and ends with.
struct Blanks {
  int32_t leading, trailing;
};

// Token i has the blanks `table[codes[i]]`, or the table's last if it is too short.
struct BlankTable {
  const Blanks* table;
  size_t size;
  const int32_t* codes;
};

// Trims spans that count characters. `firsts` are the tokens that begin a sequence, in ascending
// order.
void trim_spans(Span* spans, size_t count, BlankTable blanks, const int64_t* firsts,
                size_t first_count, bool add_prefix_space);

// Trims spans that count bytes. Those from `from` to `to` lie in `text`, which is valid UTF-8. With
// `spares_first`, the first of them begins a sequence.
void trim_byte_spans(Span* spans, size_t from, size_t to, BlankTable blanks, string_view text,
                     bool spares_first, bool add_prefix_space);

}  // namespace streamtok
