// Caches the answers for the short texts last asked for, each in the one place that its key has.
//
// It settles nine look-ups in ten, each with one load.
#pragma once

#include "base/buffer.h"
#include "encode/answer.h"
#include "encode/key.h"
#include "vector/cuts.h"

namespace streamtok {

class MemoFront {
 public:
  struct Entry {
    Key key;  // all zero if free
    Answer answer;
  };
  static constexpr size_t kLargest = 512 << 10;
  // Chunks are looked up eight at a time, so this many edges and answers past the last are touched.
  static constexpr size_t kOverrun = 8;

  size_t size() const { return entries_.size(); }
  // Empties it. The size is a power of two.
  void reset(size_t size) {
    entries_ = Buffer<Entry>::zeros(size);
    entries_.prefault();
  }

  ST_INLINE Entry& operator[](const Key& key) {
    const U32x4 products = U32x4(key.words) * kFactors;
    return entries_[(products[0] + products[1] + products[2] + products[3]) >> 13 & (size() - 1)];
  }

  // Gives an answer to each chunk, which lies between two edges and has no flags. Lists those whose
  // answers are not theirs in `others`, and returns their count. The spare edges repeat the last.
  size_t look_up(const u8* text, const u32* edges, size_t count, Answer* answers, u32* others,
                 Isa isa);

 private:
  static constexpr U32x4 kFactors{0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F};
  static constexpr size_t kMostChunks = CutTable::kWindow + kOverrun;

  ST_AVX2 size_t look_up_avx2(const u8* text, const u32* edges, size_t count, Answer* answers,
                              u32* others);

  Buffer<Entry> entries_;
};

}  // namespace streamtok
