#include "train/lattice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace streamtok::train {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNever ? a : a + std::log1p(std::exp(b - a));
}

}  // namespace

Lattice::Lattice(const Packed<u32>& pieces, std::vector<double> scores)
    : scores_(std::move(scores)), unknown_(static_cast<u32>(pieces.size)) {
  if (scores_.size() != pieces.size + 1) throw std::invalid_argument("a piece has no score");
  piece_.push_back(unknown_);
  for (u32 id = 0; id < pieces.size; ++id) {
    u32 node = 0;
    for (size_t i = 0; i < pieces.length(id); ++i) {
      const u64 key = pair_key(node, pieces.begin(id)[i]);
      node = children_.find(key);
      if (node != FlatMap::kAbsent) continue;
      node = static_cast<u32>(piece_.size());
      children_.insert(key, node);
      piece_.push_back(unknown_);
    }
    piece_[node] = id;
  }
}

// Calls visit(piece, end) for each piece that begins at `start`, shortest first.
template <class Visit>
void Lattice::each_edge(const u32* word, size_t start, size_t length, Visit visit) const {
  u32 node = children_.find(pair_key(0, word[start]));
  visit(node == FlatMap::kAbsent ? unknown_ : piece_[node], start + 1);
  for (size_t i = start + 1; i < length && node != FlatMap::kAbsent; ++i) {
    node = children_.find(pair_key(node, word[i]));
    if (node != FlatMap::kAbsent && piece_[node] != unknown_) visit(piece_[node], i + 1);
  }
}

std::vector<double> Lattice::expected_counts(const Packed<u32>& words) const {
  std::vector<double> expected(scores_.size()), ahead, cut_at;
  for (size_t w = 0; w < words.size; ++w) {
    const u32* word = words.begin(w);
    const size_t length = words.length(w);
    ahead.assign(length + 1, kNever);
    ahead[length] = 0;
    for (size_t start = length; start-- > 0;) {
      each_edge(word, start, length, [&](u32 piece, size_t end) {
        ahead[start] = log_add(ahead[start], scores_[piece] + ahead[end]);
      });
    }
    const auto count = static_cast<double>(words.counts[w]);
    // cut_at[i] is the probability that the word is cut at i, which needs no logarithms.
    cut_at.assign(length + 1, 0);
    cut_at[0] = 1;
    for (size_t start = 0; start < length; ++start) {
      each_edge(word, start, length, [&](u32 piece, size_t end) {
        const double share = cut_at[start] * std::exp(scores_[piece] + ahead[end] - ahead[start]);
        cut_at[end] += share;
        expected[piece] += count * share;
      });
    }
  }
  return expected;
}

Lattice::Paths Lattice::best_paths(const Packed<u32>& words, bool split) const {
  struct Step {
    double score = kNever;
    u32 piece = 0, length = 0;
  };
  Paths paths;
  std::vector<Step> steps;
  for (size_t w = 0; w < words.size; ++w) {
    const size_t length = words.length(w);
    steps.assign(length + 1, {});
    steps[0].score = 0;
    for (size_t start = 0; start < length; ++start) {
      each_edge(words.begin(w), start, length, [&](u32 piece, size_t end) {
        const double score = steps[start].score + scores_[piece];
        if (score > steps[end].score && !(split && end - start == length)) {
          steps[end] = {score, piece, static_cast<u32>(end - start)};
        }
      });
    }
    for (size_t end = length; steps[end].length > 0; end -= steps[end].length) {
      paths.pieces.push_back(steps[end].piece);
    }
    std::reverse(paths.pieces.begin() + paths.starts.back(), paths.pieces.end());
    paths.starts.push_back(static_cast<int64_t>(paths.pieces.size()));
    paths.scores.push_back(steps[length].score);
  }
  return paths;
}

}  // namespace streamtok::train
