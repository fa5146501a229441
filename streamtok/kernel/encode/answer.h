// Packs the tokens of one chunk or word into 16 bytes, the memo's "answer" for it.
#pragma once

#include "base/types.h"

namespace streamtok {

// Packs one token into 32 bits: its id, then its start and its end.
struct Packing {
  u32 id_bits, span_bits;

  // These take one token, or four.
  template <class T>
  ST_INLINE T pack(T id, T start, T end) const {
    return id | (start | end << span_bits) << id_bits;
  }
  template <class T>
  ST_INLINE T id(T packed) const {
    return packed & ((1u << id_bits) - 1);
  }
  template <class T>
  ST_INLINE T start(T packed) const {
    return packed >> id_bits & ((1u << span_bits) - 1);
  }
  template <class T>
  ST_INLINE T end(T packed) const {
    return packed >> id_bits >> span_bits & ((1u << span_bits) - 1);
  }
};

// Up to four tokens lie in the answer itself ("near"). The top four bits of its first cell are then
// their count, those of its second the length of the text, and those of its third a bit for each of
// the last three tokens, and for the next chunk, that starts a word.
//
// Otherwise the first cell holds a kind and the count, the second the length, the third where the
// tokens are, and the fourth by how much the chunk advances the number of the word.
struct Answer {
  static constexpr u32 kNearTokens = 4;
  static constexpr Packing kNear{20, 4};
  // Packed in the memo, or just made by the resolver. Unlike a near count, both have the top bit.
  enum Kind : u32 { kFar = 14, kFresh = 15 };

  u32 cells[4];

  static Answer far(u32 count, u32 length, u32 place, u32 words) {
    return {{kFar << 28 | count, length, place, words}};
  }
  static Answer fresh(u32 chunk) { return {{kFresh << 28, 0, chunk}}; }

  ST_INLINE bool is_near() const { return !(cells[0] >> 31); }
  ST_INLINE u32 near_count() const { return cells[0] >> 28; }
  ST_INLINE u32 near_length() const { return cells[1] >> 28; }
  ST_INLINE u32 near_word_starts() const { return cells[2] >> 28; }

  ST_INLINE bool is_far() const { return cells[0] >> 28 == kFar; }
  ST_INLINE u32 far_count() const { return cells[0] & 0xFFFF; }
  ST_INLINE u32 far_length() const { return cells[1]; }
  ST_INLINE u32 far_place() const { return cells[2]; }
  ST_INLINE u32 far_words() const { return cells[3]; }

  ST_INLINE u32 fresh_chunk() const { return cells[2]; }
};

}  // namespace streamtok
