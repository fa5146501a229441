#include "train/lattice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace streamtok::train {
namespace {

// The probability `value * 2^-shift`. That of a long word is too small for a double, and
// logarithms would cost an exp and a log for each edge.
struct Scaled {
  static constexpr int kStep = 256;

  double value;
  int64_t shift;

  double at_shift(int64_t other) const {
    if (other == shift) return value;
    return std::ldexp(value, static_cast<int>(std::clamp<int64_t>(other - shift, -4096, 4096)));
  }

  void add(Scaled term) {
    const int64_t least = value == 0 ? term.shift : std::min(shift, term.shift);
    *this = {at_shift(least) + term.at_shift(least), least};
  }

  void normalize() {
    if (value < 0x1p-256) *this = {at_shift(shift + kStep), shift + kStep};
  }
};

}  // namespace

Lattice::Lattice(const u32* prefixes, const u32* lengths, std::vector<double> scores)
    : scores_(std::move(scores)) {
  pieces_.reserve(scores_.size());
  for (size_t id = 0; id < scores_.size(); ++id) {
    const u32 prefix = prefixes[id], length = lengths[id];
    if (length != 1 && (prefix >= scores_.size() || lengths[prefix] >= length)) {
      throw std::invalid_argument("a piece has no shorter prefix");
    }
    pieces_.push_back({std::exp(scores_[id]), prefix, length});
  }
}

// Calls visit(id, end) for each piece that begins at `start` and fits, longest first.
template <class Visit>
void Lattice::each_edge(const u32* word, size_t start, size_t length, Visit visit) const {
  u32 id = word[start];
  if (id >= pieces_.size()) throw std::invalid_argument("a word has an id of no piece");
  for (; pieces_[id].length > 1; id = pieces_[id].prefix) {
    if (const size_t end = start + pieces_[id].length; end <= length) visit(id, end);
  }
  visit(id, start + 1);
}

std::vector<double> Lattice::expected_counts(const Packed<u32>& words) const {
  std::vector<double> expected(pieces_.size());
  std::vector<Scaled> ahead;   // the probability of the rest of the word, from each place on
  std::vector<double> cut_at;  // how many of the word's occurrences are cut at each place
  for (size_t w = 0; w < words.size; ++w) {
    const u32* word = words.begin(w);
    const size_t length = words.length(w);
    if (ahead.size() <= length) ahead.resize(length + 1);
    ahead[length] = {1, 0};
    for (size_t start = length; start-- > 0;) {
      Scaled sum{0, ahead[start + 1].shift};
      each_edge(word, start, length, [&](u32 id, size_t end) {
        sum.add({pieces_[id].probability * ahead[end].value, ahead[end].shift});
      });
      sum.normalize();
      ahead[start] = sum;
    }
    cut_at.assign(length + 1, 0);
    cut_at[0] = static_cast<double>(words.counts[w]);
    for (size_t start = 0; start < length; ++start) {
      const double weight = cut_at[start] / ahead[start].value;
      each_edge(word, start, length, [&](u32 id, size_t end) {
        const double rest = ahead[end].at_shift(ahead[start].shift);
        const double uses = weight * (pieces_[id].probability * rest);
        cut_at[end] += uses;
        expected[id] += uses;
      });
    }
  }
  return expected;
}

Lattice::Paths Lattice::best_paths(const Packed<u32>& words) const {
  struct Step {
    double score = -std::numeric_limits<double>::infinity();
    u32 piece = 0, length = 0;
  };
  Paths paths;
  std::vector<Step> steps;
  for (size_t w = 0; w < words.size; ++w) {
    const size_t length = words.length(w);
    steps.assign(length + 1, {});
    steps[0].score = 0;
    for (size_t start = 0; start < length; ++start) {
      each_edge(words.begin(w), start, length, [&](u32 id, size_t end) {
        const double score = steps[start].score + scores_[id];
        if (score > steps[end].score) steps[end] = {score, id, static_cast<u32>(end - start)};
      });
    }
    for (size_t end = length; steps[end].length > 0; end -= steps[end].length) {
      paths.pieces.push_back(steps[end].piece);
    }
    std::reverse(paths.pieces.begin() + paths.starts.back(), paths.pieces.end());
    paths.starts.push_back(static_cast<int64_t>(paths.pieces.size()));
  }
  return paths;
}

}  // namespace streamtok::train
