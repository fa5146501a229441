// Finds the matches of a pattern that the compiler has turned into a table.
#pragma once

#include "base/buffer.h"
#include "base/code_table.h"
#include "base/utf8.h"

namespace streamtok {

class Automaton {
 public:
  // `moves` has a row of `start.size()` columns for each state; the last column is the edge of
  // the text. A move is the next row's position, doubled, plus 1 if a match ends before the
  // character. Row 0 is dead. `start` is indexed by the class of the previous character.
  Automaton(CodeTable classes, std::vector<u32> moves, std::vector<u32> start)
      : classes_(std::move(classes)), moves_(std::move(moves)), start_(std::move(start)) {
    looks_behind_ =
        std::any_of(start_.begin(), start_.end(), [&](u32 s) { return s != start_[0]; });
    for (u8 byte = 0; byte < 0x80; ++byte)
      starts_nothing_[byte] = std::none_of(
          start_.begin(), start_.end(), [&](u32 state) { return moves_[state + classes_[byte]]; });
  }

  // Calls `visit(start, end, is_match)` for the matches and the gaps between them. As in
  // Oniguruma, an empty match counts unless it touches the match before.
  template <class Visit>
  ST_INLINE void segments(const u8* text, size_t size, Buffer<u32>& trails, Visit visit) const {
    trails.clear();
    ptrdiff_t last_end = -1;
    size_t done = 0;
    for (size_t at = 0; at <= size;) {
      while (at < size && starts_nothing_[text[at]]) ++at;
      const ptrdiff_t end = trails.size() ? match<true>(text, size, at, trails)
                                          : match<false>(text, size, at, trails);
      if (end > last_end) {
        if (done < at) visit(done, at, false);
        visit(at, end, true);
        done = last_end = end;
        if (done == size) return;
      }
      if (end > static_cast<ptrdiff_t>(at))
        at = end;
      else
        at += at < size ? utf8::decode(text + at).size : 1;
    }
    if (done < size) visit(done, size, false);
  }

 private:
  // An attempt that reads this far past its match, if any, leaves a trail of its states, and later
  // attempts stop on meeting it. Otherwise `<.*?>` would take quadratic time on `<<<<`.
  static constexpr size_t kLongOvershoot = 64;

  // Trails are a bit for each state, at the first four bytes of every kStride. A character starts
  // at one of those, and two attempts that have met stay together.
  static constexpr size_t kStride = 16;
  static bool is_checkpoint(size_t at) { return at % kStride < 4; }
  size_t trail_bit(size_t at, u32 state) const {
    return ((at / kStride * 4 + at % kStride) * moves_.size() + state) / start_.size();
  }
  bool is_on_trail(const Buffer<u32>& trails, size_t at, u32 state) const {
    const size_t bit = trail_bit(at, state);
    return trails[bit / 32] >> bit % 32 & 1;
  }

  u32 start_state(const u8* text, size_t at) const {
    if (!looks_behind_ || !at) return start_.back();
    return start_[classes_[utf8::decode_checked_before(text, text + at).code]];
  }

  ST_INLINE u32 move(u32 state, const u8* text, size_t& at) const {
    if (ST_LIKELY(text[at] < 0x80)) return moves_[state + classes_.first_page()[text[at++]]];
    const utf8::Char c = utf8::decode(text + at);
    at += c.size;
    return moves_[state + classes_[c.code]];
  }

  // Returns the end of the match that starts at `from`, or -1.
  template <bool kFollowTrails>
  ST_INLINE ptrdiff_t match(const u8* text, size_t size, size_t from, Buffer<u32>& trails) const {
    ptrdiff_t end = -1;
    size_t at = from;
    u32 state = start_state(text, from);
    while (state && at < size) {
      if (kFollowTrails && is_checkpoint(at) && is_on_trail(trails, at, state)) {
        state = 0;
        break;
      }
      const size_t here = at;
      const u32 next = move(state, text, at);
      end = next & 1 ? here : end;
      state = next >> 1;
    }
    if (moves_[state + start_.size() - 1] & 1) end = size;
    if (ST_UNLIKELY(at - std::max<ptrdiff_t>(end, from) > kLongOvershoot))
      leave_trail(text, size, from, end, at, trails);
    return end;
  }

  __attribute__((noinline)) void leave_trail(const u8* text, size_t size, size_t at, ptrdiff_t end,
                                             size_t stop, Buffer<u32>& trails) const {
    if (!trails.size()) {
      const size_t words = trail_bit((size / kStride + 1) * kStride, 0) / 32 + 1;
      std::fill_n(trails.extend(words), words, 0);
    }
    for (u32 state = start_state(text, at); at < stop; state = move(state, text, at) >> 1) {
      if (static_cast<ptrdiff_t>(at) <= end || !is_checkpoint(at)) continue;
      const size_t bit = trail_bit(at, state);
      trails[bit / 32] |= 1u << bit % 32;
    }
  }

  CodeTable classes_;
  std::vector<u32> moves_, start_;
  bool looks_behind_;
  bool starts_nothing_[256] = {};  // the ASCII at which every attempt fails at once
};

}  // namespace streamtok
