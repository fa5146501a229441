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
  entries.reserve(count), products_.reserve(count);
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

  Buffer<u64> sorted = Buffer<u64>::zeros(entries.size());
  std::vector<u32> ends(starts);
  for (const u64 entry : entries) sorted[ends[hash_of(entry) >> bucket_shift_]++] = entry;

  std::vector<std::vector<u32>> by_size;
  for (u32 bucket = 0; bucket < buckets; ++bucket) {
    u64 *const first = sorted.data() + starts[bucket], *last = first;
    for (const u64* next = first; next < sorted.data() + ends[bucket]; ++next) {
      const u64 entry = *next;
      u64* same =
          std::find_if(first, last, [&](u64 other) { return !((other ^ entry) >> kRankBits); });
      *same = entry;
      last += same == last;
    }
    const size_t size = last - first;
    if (by_size.size() <= size) by_size.resize(size + 1);
    by_size[size].push_back(bucket);
  }

  pilots_.assign(buckets, 0);
  slots_ = Buffer<u64>::zeros(slots);
  std::fill(slots_.begin(), slots_.end(), ~u64{0});  // no rank, whatever the pair
  std::vector<u64> taken(slots / 64 + 1);
  const auto is_taken = [&](size_t slot) { return taken[slot / 64] >> slot % 64 & 1; };
  const auto flip = [&](size_t slot) { taken[slot / 64] ^= u64{1} << slot % 64; };
  for (size_t size = by_size.size(); size-- > 1;)
    for (const u32 bucket : by_size[size]) {
      const u64* members = sorted.data() + starts[bucket];
      u16 pilot = 0;
      const auto slot = [&](size_t i) { return slot_of(hash_of(members[i]), pilot); };
      for (;;) {
        // Most pilots fail, which this finds out with one branch.
        u64 clashes = 0;
        for (size_t i = 0; i < size; ++i) clashes |= is_taken(slot(i));
        size_t placed = 0;
        while (!clashes && placed < size && !is_taken(slot(placed))) flip(slot(placed++));
        if (placed == size) break;
        while (placed--) flip(slot(placed));
        if (!++pilot) return false;
      }
      pilots_[bucket] = pilot;
    }
  for (const u64 entry : entries) {
    const u64 hash = hash_of(entry);
    slots_[slot_of(hash, pilots_[hash >> bucket_shift_])] = entry;
  }
  return true;
}

}  // namespace streamtok
