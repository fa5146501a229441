#include "train/merger.h"

#include <algorithm>
#include <stdexcept>

#include "train/indexer.h"

namespace streamtok::train {
namespace {

constexpr ptrdiff_t kAhead = 24;
constexpr size_t kSmallTableBytes = 4 << 20;

}  // namespace

Merger::Merger(std::vector<u32> lengths, u64 longest, size_t capacity, Limits limits)
    : lengths_(std::move(lengths)),
      in_use_(lengths_.size()),
      longest_(longest),
      grain_(std::max<size_t>(limits.grain, 1)),
      cells_(capacity),
      pairs_(limits.pairs),
      lanes_(std::max<size_t>(limits.threads, 1)),
      team_(lanes_.size()) {}

void Merger::add(const Packed<u32>& words) {
  check_ids(words.begin(0), words.begin(words.size));
  cells_.add(words, [](u32 id) { return id; });
  index_is_stale_ = true;
}

void Merger::add(const Packed<u8>& words, const u32* id_of_byte) {
  check_ids(id_of_byte, id_of_byte + 256);
  cells_.add(words, [=](u8 byte) { return id_of_byte[byte]; });
  index_is_stale_ = true;
}

void Merger::check_ids(const u32* begin, const u32* end) const {
  if (std::any_of(begin, end,
                  [this](u32 id) { return id >= lengths_.size() && id != Cells::kGap; })) {
    throw std::out_of_range("a symbol has no length");
  }
}

std::optional<Rank> Merger::take() {
  if (taken_) refused_.insert(taken_->rank.key);
  taken_.reset();
  if (!index_is_stale_) taken_ = pairs_.take();
  if (!taken_ && (index_is_stale_ || pairs_.has_floor())) {
    rebuild_index();
    taken_ = pairs_.take();
  }
  return taken_ ? std::optional(taken_->rank) : std::nullopt;
}

void Merger::merge(u32 product) {
  if (!taken_ || product > lengths_.size()) throw std::logic_error("no pair, or an id skipped");
  const Pair pair = *std::exchange(taken_, std::nullopt);
  if (product == lengths_.size()) {
    lengths_.emplace_back();
    in_use_.push_back(false);
  }
  has_merged_ = true;
  const size_t lanes = deal_out(pair.places);
  team_.run(lanes, [&](size_t at) { rewrite(lanes_[at], pair.rank, product); });
  if (in_use_[product]) {
    // Affixes can form a token in two ways. Its pairs gain counts, those under the floor too.
    index_is_stale_ = true;
  } else {
    in_use_[product] = true;
    lengths_[product] = lengths_[pair.rank.left()] + lengths_[pair.rank.right()];
    index_product(lanes, pair.rank, product);
    index_is_stale_ = pairs_.listed() > cells_.size() + size_t{cells_.size()} / 4;
  }
  for (size_t at = 0; at < lanes; ++at) lanes_[at].lefts.reset(), lanes_[at].rights.reset();
}

size_t Merger::lanes_for(size_t places) const {
  return std::clamp<size_t>(places / grain_, 1, lanes_.size());
}

void Merger::rebuild_index() {
  pairs_.clear();
  index_is_stale_ = false;
  most_cells_ = std::max<size_t>(most_cells_, cells_.size());
  if (std::exchange(has_merged_, false)) cells_.compact();

  const auto may_join = [this](u32 left, u32 right) {
    return fits(left, right) && !refused_.count(pair_key(left, right));
  };
  const Indexer indexer{cells_, pairs_, in_use_, may_join};
  // Tables are faster, and serve where they take no more memory than groups.
  const size_t room = std::max(kSmallTableBytes, cells_.size() * sizeof(u32));
  const size_t lanes = std::min(lanes_for(cells_.size()), room / indexer.table_bytes());
  if (lanes == 0) return indexer.by_groups();
  // At their most, only half of the cells are listed. Those that merges free make room for more.
  indexer.by_table(team_, lanes, most_cells_ + most_cells_ / 2 - cells_.size());
}

// Returns how many lanes have a share. A word is not followed further than a share is worth.
size_t Merger::deal_out(const Places& places) {
  u32 *begin = places.cells.get(), *const end = begin + places.size;
  size_t lanes = 0;
  for (size_t left = lanes_for(places.size); left > 0 && (begin < end || lanes == 0); --left) {
    u32* stop = begin + (end - begin) / left;
    if (stop < end) {
      u32 gap = *stop;
      for (u32 steps = places.size; cells_[gap] != Cells::kGap && steps > 0; --steps) ++gap;
      if (cells_[gap] != Cells::kGap) continue;
      stop = std::lower_bound(stop, end, gap);
    }
    Lane& lane = lanes_[lanes++];
    lane.begin = std::exchange(begin, stop), lane.end = stop;
    lane.lefts.resize(lengths_.size()), lane.rights.resize(lengths_.size());
  }
  return lanes;
}

// Joins each occurrence that is still whole, leaves only those in the lane, and notes their
// neighbours. An occurrence's right neighbour is settled once the next one has been joined.
void Merger::rewrite(Lane& lane, Rank pair, u32 product) {
  const auto note_neighbours = [&](u32 cell) {
    const u64 times = cells_.weight(cell);
    const u32 left = cells_[cells_.before(cell)];
    if (left != product) lane.lefts.note(left, times);  // two in a row count once, as a right
    lane.rights.note(cells_[cells_.after(cell)], times);
  };
  u32 *const begin = lane.begin, *const end = lane.end, *joined = begin;
  std::for_each_n(begin, std::min(kAhead, end - begin), [&](u32 cell) { cells_.prefetch(cell); });
  for (const u32* place = begin; place < end; ++place) {
    if (end - place > kAhead) cells_.prefetch(place[kAhead]);
    if (!cells_.join(*place, pair.left(), pair.right(), product)) continue;
    if (joined > begin) note_neighbours(joined[-1]);
    *joined++ = *place;
  }
  if (joined > begin) note_neighbours(joined[-1]);
  lane.end = joined;
}

void Merger::index_product(size_t lanes, Rank pair, u32 product) {
  const u32 left = pair.left(), right = pair.right();
  Neighbours &lefts = lanes_[0].lefts, &rights = lanes_[0].rights;
  for (size_t at = 1; at < lanes; ++at) {
    lefts.absorb(lanes_[at].lefts), rights.absorb(lanes_[at].rights);
  }
  const auto track = [this](u32 first, u32 second, Neighbours::Entry& entry) {
    if (!fits(first, second)) return;
    entry.cursor = pairs_.track({entry.count, pair_key(first, second)}, entry.size);
  };
  for (u32 id : lefts.seen()) pairs_.prefetch(pair_key(id, left));
  for (u32 id : rights.seen()) pairs_.prefetch(pair_key(right, id));
  for (u32 id : lefts.seen()) {
    pairs_.reduce(pair_key(id, left), lefts[id].count);
    track(id, product, lefts[id]);
  }
  for (u32 id : rights.seen()) {
    pairs_.reduce(pair_key(right, id == product ? left : id), rights[id].count);
    track(product, id, rights[id]);
  }
  for (size_t at = 1; at < lanes; ++at) {
    lefts.share_lists(lanes_[at].lefts), rights.share_lists(lanes_[at].rights);
  }
  team_.run(lanes, [this](size_t at) { list_neighbours(lanes_[at]); });
  pairs_.trim();
}

void Merger::list_neighbours(Lane& lane) const {
  for (const u32 *place = lane.begin, *end = lane.end; place < end; ++place) {
    if (end - place > kAhead) cells_.prefetch(place[kAhead]);
    const u32 cell = *place, previous = cells_.before(cell);
    lane.lefts.list(cells_[previous], previous);
    lane.rights.list(cells_[cells_.after(cell)], cell);
  }
}

}  // namespace streamtok::train
