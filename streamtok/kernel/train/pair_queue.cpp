#include "train/pair_queue.h"

#include <utility>

namespace streamtok::train {

void PairQueue::clear() { *this = PairQueue(limit_); }

u32* PairQueue::track(Rank rank, u32 places) {
  if (!(floor_ < rank)) return nullptr;
  listed_ += places;
  index_.insert(rank.key, static_cast<u32>(pairs_.size()));
  pairs_.push_back({rank, {std::unique_ptr<u32[]>(new u32[places]), places}});
  heap_.push_back(rank);
  std::push_heap(heap_.begin(), heap_.end());
  return pairs_.back().places.cells.get();
}

void PairQueue::reduce(u64 key, u64 count) {
  const u32 at = index_.find(key);
  if (at == FlatMap::kAbsent || pairs_[at].rank.count == 0) return;
  Pair& pair = pairs_[at];
  pair.rank.count -= count;
  if (!(floor_ < pair.rank)) retire(pair);
}

std::optional<Pair> PairQueue::take() {
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end());
    Pair& pair = pairs_[index_.find(heap_.back().key)];
    const Rank rank = pair.rank;
    if (rank.count == heap_.back().count) {
      heap_.pop_back();
      return Pair{rank, retire(pair)};
    }
    if (rank.count == 0) {
      heap_.pop_back();
    } else {
      heap_.back() = rank;
      std::push_heap(heap_.begin(), heap_.end());
    }
  }
  return std::nullopt;
}

void PairQueue::trim() {
  if (pairs_.size() <= limit_) return;
  const auto kept = pairs_.begin() + static_cast<ptrdiff_t>(limit_ / 2);
  std::nth_element(pairs_.begin(), kept, pairs_.end(),
                   [](const Pair& a, const Pair& b) { return b.rank < a.rank; });
  floor_ = std::max(floor_, kept->rank);
  const auto end =
      std::partition(pairs_.begin(), kept, [](const Pair& pair) { return pair.rank.count > 0; });
  std::for_each(end, pairs_.end(), [this](Pair& pair) { retire(pair); });
  pairs_.erase(end, pairs_.end());

  index_.clear();
  heap_.clear();
  for (u32 i = 0; i < pairs_.size(); ++i) {
    index_.insert(pairs_[i].rank.key, i);
    heap_.push_back(pairs_[i].rank);
  }
  std::make_heap(heap_.begin(), heap_.end());
}

// Stops tracking a pair. Its record stays, with a count of zero, until the next trim.
Places PairQueue::retire(Pair& pair) {
  pair.rank.count = 0;
  listed_ -= pair.places.size;
  return std::exchange(pair.places, {});
}

}  // namespace streamtok::train
