// Two ways to hold Viterbi's best path to each position of a word.
//
// The search reads and writes paths by `[]`, and settles each position before it goes on from
// there. Afterwards `start` and `id` give the last piece of the path to a settled position.
#pragma once

#include "base/trie.h"
#include "models/model.h"

namespace streamtok {

// The best way to a position: its score, and its last piece.
struct Path {
  double score = 0;
  int32_t id = kNoId;
  u32 start = 0;
};

class AllPaths {
 public:
  AllPaths(const Word& word, Buffer<Path>& memory) : paths_(memory.reset(word.size + 1)) {
    std::fill_n(paths_, word.size + 1, Path{});
  }

  Path& operator[](u32 at) { return paths_[at]; }
  void settle(u32) {}
  u32 start(u32 end) const { return paths_[end].start; }
  // Returns the id of the last piece of the path to `end`.
  int32_t id(u32 end) const { return paths_[end].id; }

 private:
  Path* paths_;
};

// Holds the paths of a long word in little memory: whole paths only as far ahead as a piece
// reaches, and behind that one byte a position. No part of the split is final before the end, as it
// may hang on the length of a run.
class RingPaths {
 public:
  static constexpr size_t kSize = 256;  // every piece must be shorter

  RingPaths(const Trie& pieces, int32_t unknown_id, const Word& word, Buffer<u8>& memory)
      : pieces_(pieces),
        unknown_id_(unknown_id),
        text_(word.text()),
        lengths_(memory.reset(word.size + 1)) {}

  Path& operator[](u32 at) { return ring_[at % kSize]; }
  void settle(u32 at) { lengths_[at] = at - std::exchange((*this)[at], {}).start; }
  u32 start(u32 end) const { return end - lengths_[end]; }
  // A character is taken as unknown only if it is no piece.
  int32_t id(u32 end) const {
    Trie::Node node = Trie::kRoot;
    const bool is_known = pieces_.walk(node, text_.substr(start(end), lengths_[end]));
    return is_known && pieces_.id(node) != kNoId ? pieces_.id(node) : unknown_id_;
  }

 private:
  const Trie& pieces_;
  const int32_t unknown_id_;
  const string_view text_;
  u8* lengths_;
  Path ring_[kSize];
};

}  // namespace streamtok
