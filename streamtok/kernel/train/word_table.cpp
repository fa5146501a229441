#include "train/word_table.h"

#include <algorithm>
#include <stdexcept>

namespace streamtok::train {
namespace {

constexpr int kFirstSlotBits = 8;
constexpr size_t kLargestLimit = size_t{1} << 31;  // leaves arena places to spare in 32 bits
constexpr size_t kDeepestRadix = 64;
constexpr ptrdiff_t kAhead = 8;
constexpr size_t kGroup = 64;

u32 record_of(u64 slot) { return static_cast<u32>(slot); }

// Returns four bytes of a word from `depth` on, padded with zeros, as a number that sorts as they
// do.
u64 digits(string_view word, size_t depth) {
  u64 value = 0;
  for (size_t i = depth; i < depth + 4; ++i) {
    value = value << 8 | (i < word.size() ? static_cast<u8>(word[i]) : 0);
  }
  return value;
}

}  // namespace

WordTable::WordTable(size_t limit) : limit_(std::min(limit, kLargestLimit)) { clear(); }

void WordTable::clear() {
  arena_ = {};
  slots_ = Buffer<u64>::zeros(size_t{1} << kFirstSlotBits);
  shift_ = 64 - kFirstSlotBits;
  used_ = kFirst;
  size_ = 0;
}

void WordTable::add(string_view text, u64 hash, u64 times) {
  size_t i = hash >> shift_;
  for (; slots_[i] != 0; i = (i + 1) & (slots_.size() - 1)) {
    const u32 at = record_of(slots_[i]);
    if (((slots_[i] ^ hash) & kTagMask) == 0 && word(at) == text) {
      set_count(at, count(at) + times);
      return;
    }
  }
  slots_[i] = (hash & kTagMask) | append(text, times);
  if (++size_ * 4 > slots_.size() * 3) grow_slots();
}

// Counts words a group at a time: it fetches the slots, then their records, and then counts.
void WordTable::add(const Packed<u8>& words) {
  u64 hashes[kGroup];
  for (size_t first = 0; first < words.size; first += kGroup) {
    const size_t size = std::min(kGroup, words.size - first);
    for (size_t i = 0; i < size; ++i) {
      hashes[i] = hash_of(word_at(words, first + i));
      __builtin_prefetch(&slots_[hashes[i] >> shift_]);
    }
    for (size_t i = 0; i < size; ++i) {
      __builtin_prefetch(arena_.data() + record_of(slots_[hashes[i] >> shift_]));
    }
    for (size_t i = 0; i < size; ++i) {
      add(word_at(words, first + i), hashes[i], words.counts[first + i]);
    }
  }
}

u32 WordTable::append(string_view text, u64 times) {
  const size_t at = used_, end = at + units(text.size());
  if (text.size() > UINT32_MAX || end > UINT32_MAX) {
    throw std::length_error("a word of 4 GB or more cannot be counted; cut the text into rows");
  }
  if (end >= arena_.size()) {
    auto larger = Buffer<u32>::zeros(2 * end + limit_ / sizeof(u32));
    if (at > kFirst) std::copy_n(arena_.data(), at, larger.data());
    arena_ = std::move(larger);
  }
  set_count(at, times);
  arena_[at + 2] = static_cast<u32>(text.size());
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(&arena_[at + kHeader]));
  used_ = end;
  return static_cast<u32>(at);
}

// Puts a slot into the table. Its home is the top of its tag, so its record is not read.
void WordTable::place(u64 slot) {
  size_t i = slot >> shift_;
  while (slots_[i] != 0) i = (i + 1) & (slots_.size() - 1);
  slots_[i] = slot;
}

void WordTable::grow_slots() {
  const Buffer<u64> old = std::exchange(slots_, Buffer<u64>::zeros(slots_.size() * 2));
  --shift_;
  for (size_t i = 0; i < old.size(); ++i) {
    if (old[i] != 0) place(old[i]);
  }
}

// Sorts slots whose words agree up to `depth`. Each slot's tag is replaced by the word's next
// bytes, so that most comparisons are between numbers and not between scattered records.
void WordTable::sort(u64* begin, u64* end, size_t depth) const {
  if (end - begin <= 4 || depth >= kDeepestRadix) {
    std::sort(begin, end, [this](u64 a, u64 b) { return word(record_of(a)) < word(record_of(b)); });
    return;
  }
  for (u64* slot = begin; slot < end; ++slot) {
    if (end - slot > kAhead) __builtin_prefetch(&arena_[record_of(slot[kAhead]) + 2]);
    *slot = digits(word(record_of(*slot)), depth) << 32 | record_of(*slot);
  }
  std::sort(begin, end);
  for (const u64* fetched = begin; begin < end;) {
    // Most groups are too small to fetch their own records ahead.
    for (fetched = std::max<const u64*>(fetched, begin);
         fetched < end && fetched - begin < 4 * kAhead; ++fetched) {
      __builtin_prefetch(&arena_[record_of(*fetched) + 2]);
    }
    u64* stop = begin + 1;
    while (stop < end && ((*stop ^ *begin) & kTagMask) == 0) ++stop;
    if (stop - begin > 1) sort(begin, stop, depth + 4);
    begin = stop;
  }
}

void WordTable::drain_sorted(size_t block_bytes, const std::function<void(WordList)>& sink) {
  u64* const begin = slots_.data();
  u64* const end = std::remove(begin, begin + slots_.size(), u64{0});
  sort(begin, end, 0);
  try {
    WordList block;
    for (const u64* slot = begin; slot < end; ++slot) {
      if (end - slot > kAhead) __builtin_prefetch(&arena_[record_of(slot[kAhead])]);
      block.push(word(record_of(*slot)), count(record_of(*slot)));
      if (block.bytes() >= block_bytes || slot + 1 == end) sink(std::exchange(block, {}));
    }
  } catch (...) {
    std::fill_n(begin, slots_.size(), 0);
    for (size_t at = kFirst; at < used_; at += units(word(at).size())) {
      place((hash_of(word(at)) & kTagMask) | at);
    }
    throw;
  }
  clear();
}

}  // namespace streamtok::train
