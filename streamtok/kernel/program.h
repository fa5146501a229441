// A pipeline up to its model, compiled into tables. Immutable once built, and shared by threads.
#pragma once

#include <optional>

#include "steps/steps.h"
#include "vector/cuts.h"

namespace streamtok {

struct Program {
  Program(Isa isa, u8 places) : isa(isa), places(places) {}
  Program(const Program&) = delete;

  const Isa isa;
  const u8 places;                        // the Place bits that some step reads
  std::vector<AddedTokens> outer_tokens;  // matched on the raw text, one pass after another
  std::vector<StepPtr> steps;
  std::optional<CutTable> cuts;

  // Calls `on_segment(start, end)` and `on_token(id, start, end)` for a row, in order.
  template <class OnSegment, class OnToken>
  void segments(const u8* start, const u8* end, bool skip_special, OnSegment&& on_segment,
                OnToken&& on_token, size_t pass = 0) const {
    if (start == end) return;
    if (pass == outer_tokens.size()) return on_segment(start, end);
    const auto next_pass = [&](const u8* from, const u8* to) {
      segments(from, to, skip_special, on_segment, on_token, pass + 1);
    };
    outer_tokens[pass].split(start, end, skip_special, next_pass, on_token);
  }

  // Calls `visit(edges, count, first_place, last_place)` for runs of a segment's chunks: chunk i
  // lies between edges[i] and edges[i + 1], and the places are those of the first and last of
  // them. CutTable::kOverread bytes after the segment must be readable.
  template <class Visit>
  ST_INLINE void chunks(const u8* segment, size_t size, bool starts_row, Visit visit) const {
    u32 edges[CutTable::kWindow + CutTable::kOverwrite];
    edges[0] = 0;
    u8 place = places & (kStartsSegment | (starts_row ? kStartsRow : 0));
    const bool is_cut = cuts && cuts->may_start(segment, size);
    for (size_t from = 0;; from += CutTable::kWindow) {
      size_t count = is_cut ? cuts->find(segment, size, from, edges + 1) : 0;
      const bool is_last = !is_cut || from + CutTable::kWindow >= size;
      if (is_last) edges[++count] = size;
      if (!count) continue;
      visit(edges, count, place, is_last ? places & kEndsSegment : 0);
      if (is_last) return;
      edges[0] = edges[count];
      place = 0;
    }
  }
};

// Rows are refused past this size, so that offsets fit 32 bits.
inline void check_row_size(size_t bytes, int64_t row = -1) {
  if (bytes > INT32_MAX / 2)
    throw TextError("the text is longer than 1 GiB; split the document", row);
}

}  // namespace streamtok
