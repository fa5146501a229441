// Weighs the ways to cut words into the pieces of a Unigram model, for training.
#pragma once

#include <vector>

#include "train/word_list.h"

namespace streamtok::train {

// A word's symbol at each place is the id of the longest piece that starts there. The other pieces
// that start there are its prefixes, so nothing has to be looked up.
class Lattice {
 public:
  // The pieces of each word, end to end.
  struct Paths {
    std::vector<u32> pieces;
    std::vector<int64_t> starts{0};
  };

  // For each piece: the longest piece that is a prefix of it, its length, its log probability.
  Lattice(const u32* prefixes, const u32* lengths, std::vector<double> scores);

  // Returns how often each piece is used, summed over all cuts of all words by their probability.
  std::vector<double> expected_counts(const Packed<u32>& words) const;

  // Returns the most likely cut of each word.
  Paths best_paths(const Packed<u32>& words) const;

 private:
  struct Piece {
    double probability;
    u32 prefix, length;
  };

  template <class Visit>
  void each_edge(const u32* word, size_t start, size_t length, Visit visit) const;

  std::vector<Piece> pieces_;
  std::vector<double> scores_;
};

}  // namespace streamtok::train
