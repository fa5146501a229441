#include "models/merge_table.h"

#include <numeric>

#include "base/hash.h"

namespace streamtok {

MergeTable::MergeTable(const std::vector<int32_t>& merges, bool one_way) {
  const size_t count = merges.size() / 3;
  const auto fits = [](u32 id) { return id < kNoSymbol; };
  if (count >= kNoRank || !std::all_of(merges.begin(), merges.end(), fits))
    throw std::invalid_argument("too many merges, or too large an id");
  bool are_products_ranks = true;
  for (size_t at = 5; at < merges.size(); at += 3)
    are_products_ranks &= merges[at - 3] < merges[at] + one_way;
  std::vector<u64> entries(count);
  for (size_t rank = 0; rank < count; ++rank) {
    const int32_t* merge = &merges[3 * rank];
    entries[rank] = entry_of(merge[0], merge[1]) | (are_products_ranks ? merge[2] : rank);
    if (!are_products_ranks) products_.push_back(merge[2]);
  }
  const size_t slots = count + count / 4 + 2;
  while (size_t{1} << (32 - hashing_.slot_shift) < slots) --hashing_.slot_shift;
  hashing_.slot_scale = std::min<size_t>((slots << hashing_.slot_shift >> 24) + 1, 256);
  while (size_t{4} << (32 - hashing_.bucket_shift) < count) --hashing_.bucket_shift;
  while (!place(entries))
    for (u32& factor : hashing_.factors) factor = hash_words(factor, count) | 1;
}

// Implements `ranks`. The arithmetic is in loops that the compiler turns into vectors, and the
// loads in loops so short that many are in flight. Gather instructions were no faster.
void MergeTable::find_ranks(const u32* lefts, const u32* rights, size_t count, u32* out) const {
  constexpr size_t kAtOnce = 256;
  const Hashing hashing = hashing_;
  for (size_t from = 0; from < count; from += kAtOnce) {
    const size_t size = (std::min(count - from, kAtOnce) + 7) / 8 * 8;
    const u32 *left = lefts + from, *right = rights + from;
    u32 places[kAtOnce], buckets[kAtOnce];
    u64 slots[kAtOnce];
    for (size_t i = 0; i < size; ++i) places[i] = hashing.bucket(left[i], right[i]);
    const volatile u32* const place = places;  // or they would be picked out of vectors
    for (size_t i = 0; i < size; i += 8)
      for (size_t j = i; j < i + 8; ++j) buckets[j] = buckets_[place[j]];
    for (size_t i = 0; i < size; ++i)
      places[i] = hashing.filtered_slot(left[i], right[i], buckets[i]);
    for (size_t i = 0; i < size; i += 8)
      for (size_t j = i; j < i + 8; ++j) slots[j] = slots_[place[j]];
    for (size_t i = 0; i < size; ++i) out[from + i] = rank_in(slots[i], left[i], right[i]);
  }
}

void MergeTable::find_ranks_avx2(const u32* lefts, const u32* rights, size_t count,
                                 u32* out) const {
  find_ranks(lefts, rights, count, out);
}

void MergeTable::ranks(const u32* lefts, const u32* rights, size_t count, u32* out, Isa isa) const {
  if (isa >= Isa::kAvx2) return find_ranks_avx2(lefts, rights, count, out);
  find_ranks(lefts, rights, count, out);
}

// Gives each bucket, largest first, the first pilot that sends its pairs to free slots.
bool MergeTable::place(const std::vector<u64>& entries) {
  const size_t buckets = size_t{1} << (32 - hashing_.bucket_shift);
  const size_t slots = (u64{hashing_.slot_scale} << 24 >> hashing_.slot_shift) + 1;
  const auto left = [](u64 entry) -> u32 { return entry >> (kIdBits + kRankBits); };
  const auto right = [](u64 entry) -> u32 { return entry >> kRankBits & kNoSymbol; };
  const auto bucket_for = [&](u64 entry) { return hashing_.bucket(left(entry), right(entry)); };
  std::vector<u32> starts(buckets + 1);
  for (const u64 entry : entries) ++starts[bucket_for(entry) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  Buffer<u64> sorted = Buffer<u64>::zeros(entries.size());
  std::vector<u32> ends(starts);
  for (const u64 entry : entries) sorted[ends[bucket_for(entry)]++] = entry;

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

  buckets_.assign(buckets, 0);
  slots_ = Buffer<u64>::zeros(slots);
  std::fill(slots_.begin(), slots_.end(), ~u64{0});  // no rank, whatever the pair
  std::vector<u64> taken(slots / 64 + 1);
  const auto is_taken = [&](size_t slot) { return taken[slot / 64] >> slot % 64 & 1; };
  const auto flip = [&](size_t slot) { taken[slot / 64] ^= u64{1} << slot % 64; };
  std::vector<u32> hashes;
  for (size_t size = by_size.size(); size-- > 1;)
    for (const u32 bucket : by_size[size]) {
      const u64* members = sorted.data() + starts[bucket];
      hashes.resize(size);
      for (size_t i = 0; i < size; ++i)
        hashes[i] = hashing_.hash(left(members[i]), right(members[i]));
      u16 pilot = 0;
      const auto slot = [&](size_t i) { return hashing_.slot(hashes[i], pilot); };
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
      buckets_[bucket] = pilot;
      for (size_t i = 0; i < size; ++i) buckets_[bucket] |= 1u << Hashing::filter_bit(hashes[i]);
    }
  for (const u64 entry : entries) *const_cast<u64*>(slot(left(entry), right(entry))) = entry;
  return true;
}

}  // namespace streamtok
