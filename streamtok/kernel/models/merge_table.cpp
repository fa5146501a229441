#include "models/merge_table.h"

#include <numeric>

#include "base/hash.h"

namespace streamtok {

MergeTable::MergeTable(const std::vector<int32_t>& merges) {
  const size_t count = merges.size() / 3;
  const auto fits = [](u32 id) { return id < kNoSymbol; };
  if (count >= kNoRank || !std::all_of(merges.begin(), merges.end(), fits))
    throw std::invalid_argument("too many merges, or too large an id");
  std::vector<u64> entries;
  for (size_t rank = 0; rank < count; ++rank) {
    const int32_t* merge = &merges[3 * rank];
    entries.push_back((static_cast<u64>(merge[0]) << kIdBits | merge[1]) << kRankBits | rank);
    products_.push_back(merge[2]);
  }
  while (size_t{1} << (64 - slot_shift_) < count + count / 4) --slot_shift_;
  while (size_t{4} << (64 - bucket_shift_) < count) --bucket_shift_;
  while (!place(entries)) seed_ = hash_words(seed_, count) | 1;
}

// Gives each bucket, largest first, the first pilot that sends its pairs to free slots.
bool MergeTable::place(const std::vector<u64>& entries) {
  const size_t buckets = size_t{1} << (64 - bucket_shift_), slots = size_t{1} << (64 - slot_shift_);
  const auto hash_of = [&](u64 entry) { return (entry >> kRankBits) * seed_; };
  std::vector<u32> starts(buckets + 1);
  for (const u64 entry : entries) ++starts[(hash_of(entry) >> bucket_shift_) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<u64> sorted(entries.size());
  std::vector<u32> sizes(buckets), order(buckets);
  for (const u64 entry : entries) {
    const size_t bucket = hash_of(entry) >> bucket_shift_;
    u64 *first = &sorted[starts[bucket]], *last = first + sizes[bucket];
    u64* same =
        std::find_if(first, last, [&](u64 other) { return !((other ^ entry) >> kRankBits); });
    *same = entry;
    sizes[bucket] += same == last;
  }
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](u32 a, u32 b) { return sizes[a] > sizes[b]; });

  pilots_.assign(buckets, 0);
  slots_ = Buffer<u64>::zeros(slots);
  std::fill(slots_.begin(), slots_.end(), ~u64{0});  // no rank, whatever the pair
  std::vector<u8> taken(slots);
  for (const u32 bucket : order) {
    const u64* members = sorted.data() + starts[bucket];
    for (u16& pilot = pilots_[bucket];;) {
      const auto slot = [&](size_t i) { return slot_of(hash_of(members[i]), pilot); };
      size_t placed = 0;
      while (placed < sizes[bucket] && !taken[slot(placed)]) taken[slot(placed++)] = true;
      if (placed == sizes[bucket]) {
        while (placed--) slots_[slot(placed)] = members[placed];
        break;
      }
      while (placed--) taken[slot(placed)] = false;
      if (!++pilot) return false;
    }
  }
  return true;
}

}  // namespace streamtok
