// Tracks the pairs of symbols that could be merged next, each with the cells where it starts.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "train/flat_map.h"

namespace streamtok::train {

struct Rank {
  u64 count = 0, key = 0;

  u32 left() const { return static_cast<u32>(key >> 32); }
  u32 right() const { return static_cast<u32>(key); }
  bool operator<(const Rank& other) const {
    return count != other.count ? count < other.count : key > other.key;
  }
};

// Ascending cells where a pair once started; later merges may have broken some.
struct Places {
  std::unique_ptr<u32[]> cells;
  u32 size = 0;
};

struct Pair {
  Rank rank;
  Places places;
};

// A priority queue of pairs. Most pairs are too rare ever to win, so only those that rank above a
// floor are tracked. Counts never rise, so the best tracked pair is the best of all.
class PairQueue {
 public:
  // It takes about 128 bytes for each of `limit` pairs, besides their places.
  explicit PairQueue(size_t limit) : limit_(std::max<size_t>(limit, 2)) {}

  // Forgets all pairs, and the floor.
  void clear();

  // Starts to track a pair if it ranks above the floor, and returns its list, still to be filled.
  u32* track(Rank rank, u32 places);

  void prefetch(u64 key) const { index_.prefetch(key); }
  void reduce(u64 key, u64 count);

  // Removes the best pair.
  std::optional<Pair> take();

  // If there are too many pairs, keeps the best. No list may be waiting to be filled.
  void trim();

  // No tracked pair may rank as low.
  void set_floor(Rank floor) { floor_ = floor; }
  bool has_floor() const { return floor_.count > 0; }

  size_t limit() const { return limit_; }
  size_t listed() const { return listed_; }  // the places of all pairs

 private:
  Places retire(Pair& pair);

  size_t limit_, listed_ = 0;
  std::vector<Pair> pairs_;
  FlatMap index_;
  std::vector<Rank> heap_;  // each rank is at least its pair's present one
  Rank floor_;
};

}  // namespace streamtok::train
