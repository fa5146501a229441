// A pipeline up to its model, compiled into tables. Immutable once built, and shared by threads.
#pragma once

#include <optional>

#include "steps/steps.h"
#include "vector/cuts.h"

namespace streamtok {

// Copies the end of a text to where there is room for the reads that run past it.
class PaddedEnd {
 public:
  // The text ends at `end`, and memory can be read up to `limit`.
  void reset(const u8* end, const u8* limit) { end_ = end, limit_ = limit, copied_ = nullptr; }
  bool is_near(const u8* at) const { return limit_ - at < ptrdiff_t{CutTable::kOverread}; }

  // Returns where `at` lies in the copy, which starts at the first place asked for and lasts until
  // `reset`.
  const u8* copy_of(const u8* at) {
    if (!copied_) {
      u8* copy = copy_.reset(end_ - at + CutTable::kOverread);
      std::fill_n(std::copy(at, end_, copy), CutTable::kOverread, 0);
      copied_ = at;
    }
    return copy_.data() + (at - copied_);
  }

 private:
  const u8 *end_ = nullptr, *limit_ = nullptr, *copied_ = nullptr;
  Buffer<u8> copy_;
};

struct Program {
  Program(Isa isa, u8 places) : isa(isa), places(places) {}
  Program(const Program&) = delete;

  const Isa isa;
  const u8 places;                        // the Place bits that some step reads
  std::vector<AddedTokens> outer_tokens;  // matched on the raw text, one pass after another
  std::vector<StepPtr> steps;
  std::optional<CutTable> cuts;
  // All of them do. Otherwise none does, or words are numbered without cuts.
  bool cuts_lie_in_words = false;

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

  // Calls `visit(text, edges, count, first_place, last_place)` for runs of a segment's chunks:
  // chunk i lies between edges[i] and edges[i + 1] of `text`, and the places are those of the first
  // and last of them. 32 bytes from a chunk's start can be read. The last edge is repeated
  // CutTable::kOverwrite times. Segments must come in order.
  template <class Visit>
  ST_INLINE void chunks(const u8* segment, size_t size, bool starts_row, PaddedEnd& padded,
                        Visit visit) const {
    static_assert(CutTable::kOverread >= 32);
    u32 edges[CutTable::kWindow + 2 + CutTable::kOverwrite];
    edges[0] = 0;
    u8 place = places & (kStartsSegment | (starts_row ? kStartsRow : 0));
    const bool is_cut = cuts && cuts->may_start(segment, size);
    bool needs_copy = padded.is_near(segment + size);
    for (size_t from = 0;; from += CutTable::kWindow) {
      if (ST_UNLIKELY(needs_copy) &&
          (!is_cut || padded.is_near(segment + std::min(from + CutTable::kWindow, size)))) {
        // The search for cuts looks one character back.
        const size_t done = std::min<size_t>(edges[0], from ? from - 4 : 0);
        segment = padded.copy_of(segment + done);
        size -= done, from -= done, edges[0] -= done;
        needs_copy = false;
      }
      size_t count = is_cut ? cuts->find(segment, size, from, edges + 1) : 0;
      const bool is_last = !is_cut || from + CutTable::kWindow >= size;
      if (is_last) edges[++count] = size;
      if (!count) continue;
      std::fill_n(edges + count + 1, CutTable::kOverwrite, edges[count]);
      visit(segment, edges, count, place, is_last ? places & kEndsSegment : 0);
      if (is_last) return;
      edges[0] = edges[count];
      place = 0;
    }
  }
};

// Throws TextError for a row so long that its offsets might not fit 32 bits.
inline void check_row_size(size_t bytes, int64_t row = -1) {
  if (bytes > INT32_MAX / 2)
    throw TextError("the text is longer than 1 GiB; split the document", row);
}

}  // namespace streamtok
