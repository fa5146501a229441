#include "train/cells.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace streamtok::train {
namespace {

constexpr u64 kCommonCounts = 256;

}  // namespace

Cells::Cells(size_t capacity) {
  if (capacity >= kGap) throw std::length_error("too many symbols to merge");
  cells_ = Buffer<u32>::zeros(capacity + 1);
  cells_[size_++] = kGap;
}

// Returns the numbers of the words in order of count. Most counts are small, and need no comparing.
std::vector<u32> Cells::by_count(const u64* counts, size_t size) {
  const auto bin = [&](size_t i) { return std::min(counts[i], kCommonCounts); };
  std::vector<u32> order(size), next(kCommonCounts + 2);
  for (size_t i = 0; i < size; ++i) ++next[bin(i) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (u32 i = 0; i < size; ++i) order[next[bin(i)]++] = i;
  std::sort(order.begin() + next[kCommonCounts - 1], order.end(),
            [&](u32 a, u32 b) { return counts[a] < counts[b]; });
  return order;
}

// Returns the cells of a new word, still to be filled.
u32* Cells::append(size_t length, u64 count) {
  if (length >= cells_.size() - size_) throw std::length_error("more symbols than announced");
  u32* const word = &cells_[size_];
  size_ += static_cast<u32>(length);
  cells_[size_++] = kGap;
  if (runs_.empty() || runs_.back().weight != count) runs_.push_back({0, count});
  runs_.back().end = size_;
  first_run_.resize(((size_ - 1) >> kStrideBits) + 1, static_cast<u32>(runs_.size() - 1));
  return word;
}

void Cells::compact() {
  u32* const cells = cells_.data();
  u32 cell = 1, size = 1;
  first_run_.clear();
  for (u32 run = 0; run < runs_.size(); ++run) {
    for (u32 start = size, end = runs_[run].end; cell < end; ++cell) {
      const u32 id = cells[cell];
      cells[size] = id;
      size += id < kLength;
      if (id == kGap) start = size = size - start > 2 ? size : start;
    }
    runs_[run].end = size;
    first_run_.resize(((size - 1) >> kStrideBits) + 1, run);
  }
  cells_.trim(size_ = size);
}

}  // namespace streamtok::train
