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
  //
  // With `symbols`, the columns are not classes but symbols, which also tell look-aheads all that
  // they need of the rest of the text. It gives a character's by the next one's, and by its class.
  Automaton(CodeTable classes, const std::vector<u32>& moves, std::vector<u32> start,
            std::vector<u8> symbols)
      : classes_(std::move(classes)),
        start_(std::move(start)),
        symbols_(std::move(symbols)),
        class_count_(symbols_.size() / start_.size()) {
    for (const u32 move : moves) moves_.push_back({move >> 1, move & 1});
    looks_behind_ =
        std::any_of(start_.begin(), start_.end(), [&](u32 s) { return s != start_[0]; });
    std::vector<bool> starts(start_.size());
    for (size_t column = 0; column < starts.size(); ++column)
      for (const u32 state : start_) starts[column] = starts[column] || moves[state + column];
    for (u8 byte = 0; byte < 0x80; ++byte) {
      bool may_start = symbols_.empty() && starts[classes_[byte]];
      for (size_t at = classes_[byte]; at < symbols_.size(); at += class_count_)
        may_start |= starts[symbols_[at]];
      starts_nothing_[byte] = !may_start;
    }
  }

  struct Scratch {
    Buffer<u32> trails;
    Buffer<u8> symbols;  // for each byte, that of its character
  };

  // Calls `visit(start, end, is_match)` for the matches and the gaps between them. As in
  // Oniguruma, an empty match counts unless it touches the match before.
  template <class Visit>
  ST_INLINE void segments(const u8* bytes, size_t size, Scratch& scratch, Visit visit) const {
    if (ST_LIKELY(symbols_.empty())) return search(Plain{bytes}, size, scratch.trails, visit);
    search(WithSymbols{bytes, find_symbols(bytes, size, scratch)}, size, scratch.trails, visit);
  }

 private:
  // Each move waits for the one before, and does so for one load and no arithmetic.
  struct alignas(8) Move {
    u32 state, ends_match;
  };

  struct Plain {
    const u8* bytes;
  };
  struct WithSymbols {
    const u8 *bytes, *symbols;
  };

  const u8* find_symbols(const u8* bytes, size_t size, Scratch& scratch) const {
    u8* symbols = scratch.symbols.reset(size);
    u8 symbol = start_.size() - 1;
    for (size_t end = size; end;) {
      size_t at = end - 1;
      while (utf8::is_tail(bytes[at])) --at;
      symbol = symbols_[symbol * class_count_ + classes_[utf8::decode(bytes + at).code]];
      while (end > at) symbols[--end] = symbol;
    }
    return symbols;
  }

  template <class Text, class Visit>
  ST_INLINE void search(Text text, size_t size, Buffer<u32>& trails, Visit& visit) const {
    trails.clear();
    ptrdiff_t last_end = -1;
    size_t done = 0;
    for (size_t at = 0; at <= size;) {
      while (at < size && starts_nothing_[text.bytes[at]]) ++at;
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
        at += at < size ? utf8::decode(text.bytes + at).size : 1;
    }
    if (done < size) visit(done, size, false);
  }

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

  u32 start_state(Plain text, size_t at) const {
    if (!looks_behind_ || !at) return start_.back();
    return start_[classes_[utf8::decode_checked_before(text.bytes, text.bytes + at).code]];
  }
  u32 start_state(WithSymbols text, size_t at) const {
    return at ? start_[text.symbols[at - 1]] : start_.back();
  }

  ST_INLINE Move move_by(u32 column, u32 state) const {
    const Move* first = moves_.data() + column;
    asm("" : "+r"(first));  // or the compiler would add the state to the column
    const auto both = load<u64>(first + state);
    return {static_cast<u32>(both), static_cast<u32>(both >> 32)};
  }
  ST_INLINE Move move(u32 state, Plain text, size_t& at) const {
    if (ST_LIKELY(text.bytes[at] < 0x80))
      return move_by(classes_.first_page()[text.bytes[at++]], state);
    const utf8::Char c = utf8::decode(text.bytes + at);
    at += c.size;
    return move_by(classes_[c.code], state);
  }
  ST_INLINE Move move(u32 state, WithSymbols text, size_t& at) const {
    const u8 symbol = text.symbols[at];
    at += utf8::decode(text.bytes + at).size;
    return move_by(symbol, state);
  }

  // Returns the end of the match that starts at `from`, or -1.
  template <bool kFollowTrails, class Text>
  ST_INLINE ptrdiff_t match(Text text, size_t size, size_t from, Buffer<u32>& trails) const {
    ptrdiff_t end = -1;
    size_t at = from;
    u32 state = start_state(text, from);
    while (state && at < size) {
      if (kFollowTrails && is_checkpoint(at) && is_on_trail(trails, at, state)) {
        state = 0;
        break;
      }
      const size_t here = at;
      const Move next = move(state, text, at);
      end = next.ends_match ? here : end;
      state = next.state;
    }
    if (moves_[state + start_.size() - 1].ends_match) end = size;
    if (ST_UNLIKELY(at - std::max<ptrdiff_t>(end, from) > kLongOvershoot))
      leave_trail(text, size, from, end, at, trails);
    return end;
  }

  template <class Text>
  __attribute__((noinline)) void leave_trail(Text text, size_t size, size_t at, ptrdiff_t end,
                                             size_t stop, Buffer<u32>& trails) const {
    if (!trails.size()) {
      const size_t words = trail_bit((size / kStride + 1) * kStride, 0) / 32 + 1;
      std::fill_n(trails.extend(words), words, 0);
    }
    for (u32 state = start_state(text, at); at < stop; state = move(state, text, at).state) {
      if (static_cast<ptrdiff_t>(at) <= end || !is_checkpoint(at)) continue;
      const size_t bit = trail_bit(at, state);
      trails[bit / 32] |= 1u << bit % 32;
    }
  }

  CodeTable classes_;
  std::vector<Move> moves_;
  std::vector<u32> start_;
  std::vector<u8> symbols_;
  size_t class_count_;
  bool looks_behind_;
  bool starts_nothing_[256] = {};  // the ASCII at which every attempt fails at once
};

}  // namespace streamtok
