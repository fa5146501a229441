// Lets a byte-level word start from the symbols that each character's own bytes merge into, which
// saves most of the merges in scripts other than Latin.
//
// While a merge within a character is due, no merge of a later rank fires anywhere in the word. So
// if no merge up to that rank can join the character's outer symbols to a neighbour, its own merges
// may as well come first. That is judged by the neighbouring byte on each side.
#pragma once

#include "models/merge_table.h"
#include "models/model.h"

namespace streamtok {

class WholeChars {
 public:
  struct alignas(32) Char {
    u64 bars_left, bars_right;  // the neighbours that may interfere, as in `bit`
    u32 ids[3];
    u8 starts[3], count;
  };
  static ST_INLINE u64 bit(u8 neighbour) { return u64{1} << (neighbour & 63); }

  // `vocabulary` has each token as bytes, and no two of its tokens share an id.
  WholeChars(const BpeSpec& spec, const Entries& vocabulary, const MergeTable& table);

  // Returns the entry of a character of two or three bytes.
  ST_INLINE const Char& operator[](u32 code) const { return chars_[code]; }

 private:
  Buffer<Char> chars_;
};

}  // namespace streamtok
