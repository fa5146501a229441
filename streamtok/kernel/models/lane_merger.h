// Merges many short words side by side, each in a lane of a vector, with no branch on the text.
//
// A merge makes a word one symbol shorter. So the longest words start, and after each round they
// are joined by those that were one shorter to begin with: all words in a round have the same
// length.
#pragma once

#include "models/mergers.h"
#include "models/model.h"

namespace streamtok {

// The id of each byte and the rank of each pair of bytes, which start a word without hashing.
struct ByteSymbols {
  ByteSymbols(const ByteIds& byte_ids, const MergeTable& table);

  u32 ids[256];
  std::vector<u32> ranks;  // by two bytes, read as one number
};

class LaneMerger {
 public:
  static constexpr u32 kLongest = 64;  // a longer word is merged alone

  // `bytes` is null if no word of bytes will be added.
  LaneMerger(const MergeTable& table, const ByteSymbols* bytes, Isa isa)
      : table_(table), bytes_(bytes), isa_(isa) {}

  // A symbol holds its id and where it starts, which is below this.
  static constexpr u32 kEnd = 1 << (32 - MergeTable::kIdBits);
  template <class T>
  static ST_INLINE T symbol(T id, T start) {
    return id | start << MergeTable::kIdBits;
  }

  // Returns where to write a word's symbols, before `add`. The last of them ends at its `end`.
  ST_INLINE u32* room(size_t symbols) { return symbols_.room(symbols); }
  ST_INLINE void add(Word& word, u32 count, u32 end) {
    words_.push_back({&word, static_cast<u32>(symbols_.size()), count, end});
    symbols_.commit(symbols_.end() + count);
  }

  // Adds a word that starts with a symbol for each byte, of which it has at most kLongest.
  ST_INLINE void add_bytes(Word& word) { words_.push_back({&word, kBytes, word.size, word.size}); }

  // Gives each word that was added its tokens. It stops merging one that is down to `fewest`.
  void merge(Buffer<Token>& tokens, u32 fewest = 1);

 private:
  static constexpr u32 kLanes = 8, kBytes = ~0u;

  struct Added {
    Word* word;
    u32 first;  // in `symbols_`, or kBytes
    u32 count, end;
  };
  // One position of eight words: a symbol, and the rank of its pair with the next.
  struct alignas(64) Row {
    u32 symbols[kLanes], ranks[kLanes];
  };

  void sort_words();
  void merge_alone(const Added& word, Buffer<Token>& tokens, u32 fewest);
  void merge_in_lanes(Buffer<Token>& tokens, u32 fewest);
  ST_INLINE Row* rows_of(u32 lane) { return &rows_[lane / kLanes * height_]; }
  void admit(const Added& word);
  void retire(u32 length, Buffer<Token>& tokens);
  template <class Vector>
  ST_INLINE void round(u32 length);
  ST_AVX2 void round_avx2(u32 length);

  const MergeTable& table_;
  const ByteSymbols* const bytes_;
  const Isa isa_;
  Buffer<Added> words_, sorted_;
  Buffer<u32> symbols_, ranks_;  // as they were added
  Buffer<Row> rows_;
  u32 height_ = 0, lanes_ = 0;

  // For each lane.
  Buffer<const Added*> owners_;
  Buffer<u32> best_;  // its lowest rank, and then the position of that
  Buffer<u32> finished_;
  Buffer<u32> joined_, new_ranks_;  // around a merge: all lefts, products and rights; their ranks

  Buffer<Node> nodes_;
  TreeMerger tree_;
};

}  // namespace streamtok
