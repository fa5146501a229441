#include "train/merger.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace streamtok::train {
namespace {

constexpr u32 kAhead = 24;
constexpr size_t kLargestTabledAlphabet = 512;

u32 left_of(u64 key) { return static_cast<u32>(key >> 32); }
u32 right_of(u64 key) { return static_cast<u32>(key); }

}  // namespace

void Merger::Side::note(u32 id, u64 weight) {
  if (id == kGap) return;
  Entry& entry = entries[id];
  if (entry.size++ == 0) seen.push_back(id);
  entry.count += weight;
}

void Merger::Side::list(u32 id, u32 cell) {
  if (id != kGap && entries[id].cursor) *entries[id].cursor++ = cell;
}

void Merger::Side::reset() {
  for (u32 id : seen) entries[id] = {};
  seen.clear();
}

Merger::Merger(std::vector<u32> lengths, u64 longest, size_t capacity, size_t pair_limit)
    : lengths_(std::move(lengths)),
      in_use_(lengths_.size()),
      longest_(longest),
      pair_limit_(std::max<size_t>(pair_limit, 2)) {
  if (capacity >= kGap) throw std::length_error("too many symbols to merge");
  cells_ = Buffer<u32>::zeros(capacity + 1);
  cells_[size_++] = kGap;
  lefts_.entries.resize(lengths_.size());
  rights_.entries.resize(lengths_.size());
}

void Merger::add(const Packed<u32>& words) {
  // Words of equal count go side by side, so that a few runs give the weight of every cell.
  std::vector<u32> order(words.size);
  std::iota(order.begin(), order.end(), 0);
  const auto repeated = std::stable_partition(order.begin(), order.end(),
                                              [&](u32 i) { return words.counts[i] == 1; });
  std::sort(repeated, order.end(), [&](u32 a, u32 b) { return words.counts[a] < words.counts[b]; });

  for (u32 i : order) {
    const size_t length = words.length(i);
    if (length < 2) continue;
    if (length >= cells_.size() - size_) throw std::length_error("more symbols than announced");
    const u32* word = words.begin(i);
    if (std::any_of(word, word + length,
                    [this](u32 id) { return id >= lengths_.size() && id != kGap; })) {
      throw std::out_of_range("a symbol has no length");
    }
    std::copy_n(word, length, &cells_[size_]);
    size_ += static_cast<u32>(length);
    cells_[size_++] = kGap;
    const u64 count = words.counts[i];
    if (runs_.empty() || runs_.back().weight != count) runs_.push_back({0, count});
    runs_.back().end = size_;
    first_run_.resize(((size_ - 1) >> kStrideBits) + 1, static_cast<u32>(runs_.size() - 1));
  }
  index_is_stale_ = true;
}

inline u32 Merger::after(u32 cell) const {
  const u32 second = cells_[cell + 1];
  return cell + (second & kLength ? second ^ kLength : 1);
}

inline u32 Merger::before(u32 cell) const {
  const u32 last = cells_[cell - 1];
  return cell - (last & kLength ? last ^ kLength : 1);
}

inline u64 Merger::weight(u32 cell) const {
  const Run* run = &runs_[first_run_[cell >> kStrideBits]];
  while (cell >= run->end) ++run;
  return run->weight;
}

std::optional<Merger::Choice> Merger::take() {
  if (taken_) refused_.insert(taken_->rank.key);
  taken_.reset();
  for (;;) {
    if (index_is_stale_ || (heap_.empty() && floor_.count > 0)) rebuild_index();
    if (heap_.empty()) return std::nullopt;
    std::pop_heap(heap_.begin(), heap_.end());
    Pair& pair = pairs_[pair_index_.find(heap_.back().key)];
    const Rank rank = pair.rank;
    if (rank.count == heap_.back().count) {
      heap_.pop_back();
      taken_ = Pair{rank, retire(pair)};
      return Choice{left_of(rank.key), right_of(rank.key), rank.count};
    }
    if (rank.count == 0) {
      heap_.pop_back();
    } else {
      heap_.back() = rank;
      std::push_heap(heap_.begin(), heap_.end());
    }
  }
}

void Merger::merge(u32 product) {
  if (!taken_ || product > lengths_.size()) throw std::logic_error("no pair, or an id skipped");
  const u32 left = left_of(taken_->rank.key), right = right_of(taken_->rank.key);
  Places places = std::move(taken_->places);
  taken_.reset();
  if (product == lengths_.size()) {
    lengths_.emplace_back();
    in_use_.push_back(false);
    lefts_.entries.emplace_back();
    rights_.entries.emplace_back();
  }
  rewrite(places, left, right, product);
  if (in_use_[product]) {
    // Affixes can form a token in two ways. Its pairs gain counts, those under the floor too.
    index_is_stale_ = true;
  } else {
    in_use_[product] = true;
    lengths_[product] = lengths_[left] + lengths_[right];
    index_product(places, left, right, product);
    index_is_stale_ = listed_ > size_ + size_t{size_} / 4;
  }
  lefts_.reset();
  rights_.reset();
}

// Joins each occurrence that is still whole, leaves only those in `places`, and notes their
// neighbours. An occurrence's right neighbour is settled once the next one has been joined.
void Merger::rewrite(Places& places, u32 left, u32 right, u32 product) {
  u32* const list = places.cells.get();
  u32 joined = 0;
  for (u32 i = 0; i < std::min(kAhead, places.size); ++i) __builtin_prefetch(&cells_[list[i]], 1);
  for (u32 i = 0; i < places.size; ++i) {
    if (i + kAhead < places.size) __builtin_prefetch(&cells_[list[i + kAhead]], 1);
    const u32 cell = list[i];
    if (cells_[cell] != left) continue;
    const u32 middle = after(cell);
    if (cells_[middle] != right) continue;
    const u32 end = after(middle);
    cells_[cell] = product;
    cells_[cell + 1] = cells_[middle] = cells_[end - 1] = kLength | (end - cell);
    if (joined > 0) note_neighbours(list[joined - 1], product);
    list[joined++] = cell;
  }
  if (joined > 0) note_neighbours(list[joined - 1], product);
  places.size = joined;
}

inline void Merger::note_neighbours(u32 cell, u32 product) {
  const u64 times = weight(cell);
  const u32 left = cells_[before(cell)];
  if (left != product) lefts_.note(left, times);  // two products in a row count once, as a right
  rights_.note(cells_[after(cell)], times);
}

void Merger::index_product(const Places& places, u32 left, u32 right, u32 product) {
  for (u32 id : lefts_.seen) pair_index_.prefetch(pair_key(id, left));
  for (u32 id : rights_.seen) pair_index_.prefetch(pair_key(right, id));
  for (u32 id : lefts_.seen) {
    reduce(pair_key(id, left), lefts_.entries[id].count);
    track(id, product, lefts_.entries[id]);
  }
  for (u32 id : rights_.seen) {
    reduce(pair_key(right, id == product ? left : id), rights_.entries[id].count);
    track(product, id, rights_.entries[id]);
  }
  for (u32 i = 0; i < places.size; ++i) {
    if (i + kAhead < places.size) __builtin_prefetch(&cells_[places.cells[i + kAhead]]);
    const u32 cell = places.cells[i], previous = before(cell);
    lefts_.list(cells_[previous], previous);
    rights_.list(cells_[after(cell)], cell);
  }
  if (pairs_.size() > pair_limit_) raise_floor();
}

// Groups the cells by symbol, then each group by the symbol that follows.
void Merger::rebuild_index() {
  pairs_.clear();
  pair_index_ = {};
  heap_.clear();
  floor_ = {};
  listed_ = 0;
  index_is_stale_ = false;
  if (std::exchange(has_indexed_, true))
    compact();
  else if (lengths_.size() <= kLargestTabledAlphabet)
    return index_alphabet();

  const auto each_token = [this](auto visit) {
    for (u32 cell = 1; cell < size_; ++cell) {
      if (cells_[cell] < kGap) visit(cells_[cell], cell);
    }
  };
  std::vector<Places> groups(lengths_.size());
  each_token([&](u32 id, u32) { ++groups[id].size; });
  for (Places& group : groups) {
    if (group.size > 0) group.cells.reset(new u32[std::exchange(group.size, 0)]);
  }
  each_token([&](u32 id, u32 cell) { groups[id].cells[groups[id].size++] = cell; });
  for (u32 id = 0; id < groups.size(); ++id) {
    if (groups[id].size > 0) index_left_symbol(id, std::exchange(groups[id], {}));
  }
}

// Gives each token one cell, and drops the words that have become one token.
void Merger::compact() {
  u32 cell = 1, size = 1;
  first_run_.clear();
  for (u32 run = 0; run < runs_.size(); ++run) {
    for (u32 start = size; cell < runs_[run].end; ++cell) {
      const u32 id = cells_[cell];
      cells_[size] = id;
      size += id < kLength;
      if (id == kGap) start = size = size - start > 2 ? size : start;
    }
    runs_[run].end = size;
    first_run_.resize(((size - 1) >> kStrideBits) + 1, run);
  }
  cells_.trim(size_ = size);
}

// The first index of a small alphabet, from a table of all pairs. The cells are at their most now,
// so it lists only half of them; they are far fewer when those pairs have been merged.
void Merger::index_alphabet() {
  const size_t ids = lengths_.size(), width = ids + 1;  // the last stands for the gap
  std::vector<Side::Entry> table(width * width);
  const auto each_pair = [&](auto visit) {
    u32 cell = 1;
    size_t left = ids;
    for (const Run& run : runs_) {
      for (; cell < run.end; ++cell) {
        const size_t right = std::min<size_t>(cells_[cell], ids);
        visit(table[std::exchange(left, right) * width + right], cell - 1, run.weight);
      }
    }
  };
  each_pair([](Side::Entry& entry, u32, u64 weight) { entry.count += weight, ++entry.size; });

  std::vector<Rank> ranks;
  for (u32 left = 0; left < ids; ++left) {
    for (u32 right = 0; right < width; ++right) {
      const Side::Entry& entry = table[left * width + right];
      if (entry.size) in_use_[left] = true;
      if (entry.size && right < ids) ranks.push_back({entry.count, pair_key(left, right)});
    }
  }
  std::sort(ranks.rbegin(), ranks.rend());
  for (const Rank& rank : ranks) {
    if (listed_ > size_ / 2 || pairs_.size() >= pair_limit_) {
      floor_ = rank;
      break;
    }
    const u32 left = left_of(rank.key), right = right_of(rank.key);
    track(left, right, table[left * width + right]);
  }
  each_pair([](Side::Entry& entry, u32 cell, u64) {
    if (entry.cursor) *entry.cursor++ = cell;
  });
}

void Merger::index_left_symbol(u32 id, const Places& places) {
  in_use_[id] = true;
  const auto each_follower = [&](auto visit) {
    for (u32 i = 0; i < places.size; ++i) {
      if (i + kAhead < places.size) __builtin_prefetch(&cells_[places.cells[i + kAhead] + 1]);
      visit(cells_[after(places.cells[i])], places.cells[i]);
    }
  };
  each_follower([this](u32 next, u32 cell) { rights_.note(next, weight(cell)); });
  for (u32 next : rights_.seen) {
    if (!refused_.count(pair_key(id, next))) track(id, next, rights_.entries[next]);
  }
  each_follower([this](u32 next, u32 cell) { rights_.list(next, cell); });
  rights_.reset();
  if (pairs_.size() > pair_limit_) raise_floor();
}

// Starts to track a pair that could win, and points the entry at its list, still to be filled.
void Merger::track(u32 left, u32 right, Side::Entry& entry) {
  const Rank rank{entry.count, pair_key(left, right)};
  if (!(floor_ < rank) || u64{lengths_[left]} + lengths_[right] > longest_) return;
  Places places{std::unique_ptr<u32[]>(new u32[entry.size]), entry.size};
  entry.cursor = places.cells.get();
  listed_ += places.size;
  pair_index_.insert(rank.key, static_cast<u32>(pairs_.size()));
  pairs_.push_back({rank, std::move(places)});
  heap_.push_back(rank);
  std::push_heap(heap_.begin(), heap_.end());
}

void Merger::reduce(u64 key, u64 count) {
  const u32 index = pair_index_.find(key);
  if (index == FlatMap::kAbsent || pairs_[index].rank.count == 0) return;
  Pair& pair = pairs_[index];
  pair.rank.count -= count;
  if (!(floor_ < pair.rank)) retire(pair);
}

// Stops tracking a pair. Its record stays, with a count of zero, until the floor is next raised.
Merger::Places Merger::retire(Pair& pair) {
  pair.rank.count = 0;
  listed_ -= pair.places.size;
  return std::exchange(pair.places, {});
}

// Keeps the best pairs, up to half of the limit.
void Merger::raise_floor() {
  const auto kept = pairs_.begin() + static_cast<ptrdiff_t>(pair_limit_ / 2);
  std::nth_element(pairs_.begin(), kept, pairs_.end(),
                   [](const Pair& a, const Pair& b) { return b.rank < a.rank; });
  floor_ = std::max(floor_, kept->rank);
  const auto end =
      std::partition(pairs_.begin(), kept, [](const Pair& pair) { return pair.rank.count > 0; });
  std::for_each(end, pairs_.end(), [this](Pair& pair) { retire(pair); });
  pairs_.erase(end, pairs_.end());

  pair_index_ = {};
  heap_.clear();
  for (u32 i = 0; i < pairs_.size(); ++i) {
    pair_index_.insert(pairs_[i].rank.key, i);
    heap_.push_back(pairs_[i].rank);
  }
  std::make_heap(heap_.begin(), heap_.end());
}

}  // namespace streamtok::train
