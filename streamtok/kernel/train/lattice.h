// The ways to cut words into the pieces of a Unigram model, as training weighs them.
#pragma once

#include <vector>

#include "train/flat_map.h"
#include "train/word_list.h"

namespace streamtok::train {

// Symbols are code points. A character that is no piece stands as the unknown piece, whose id is
// one past the last.
class Lattice {
 public:
  // The pieces of each word, end to end, and the word's total score.
  struct Paths {
    std::vector<u32> pieces;
    std::vector<int64_t> starts{0};
    std::vector<double> scores;
  };

  // `scores` has the log probability of each piece, then that of the unknown one.
  Lattice(const Packed<u32>& pieces, std::vector<double> scores);

  // How often each piece is used, summed over all cuts of all words by their probability.
  std::vector<double> expected_counts(const Packed<u32>& words) const;

  // The best cut of each word; with `split`, the best one that has at least two pieces.
  Paths best_paths(const Packed<u32>& words, bool split) const;

 private:
  template <class Visit>
  void each_edge(const u32* word, size_t start, size_t length, Visit visit) const;

  FlatMap children_;        // (trie node, character) to node
  std::vector<u32> piece_;  // by node
  std::vector<double> scores_;
  u32 unknown_;
};

}  // namespace streamtok::train
