// Trimming of offsets that count bytes. A blank is a character, so the text says how wide it is.
#pragma once

#include "trim.h"

namespace streamtok {

// The spans from `from` to `to` lie in `text`, which is valid UTF-8. With `spares_first`, the first
// of them begins a sequence.
void trim_byte_spans(Span* spans, size_t from, size_t to, BlankTable blanks, string_view text,
                     bool spares_first, bool add_prefix_space);

}  // namespace streamtok
