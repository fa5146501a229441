#include "train/word_table.h"

#include <algorithm>
#include <random>
#include <stdexcept>

namespace streamtok::train {
namespace {

constexpr int kFirstSlotBits = 8;
constexpr size_t kLargestLimit = size_t{1} << 31;  // leaves arena places to spare in 32 bits
constexpr size_t kDeepestRadix = 64;
constexpr ptrdiff_t kAhead = 8;

uint32_t record_of(uint64_t slot) { return static_cast<uint32_t>(slot); }

// Four bytes of a word from `depth` on, padded with zeros, as a number that sorts as they do.
uint64_t digits(std::string_view word, size_t depth) {
  uint64_t value = 0;
  for (size_t i = depth; i < depth + 4; ++i) {
    value = value << 8 | (i < word.size() ? static_cast<uint8_t>(word[i]) : 0);
  }
  return value;
}

}  // namespace

WordTable::WordTable(size_t limit) : limit_(std::min(limit, kLargestLimit)) {
  std::random_device source;
  for (uint64_t& seed : seeds_) seed = uint64_t{source()} << 32 | source();
  clear();
}

void WordTable::clear() {
  arena_ = {};
  slots_ = Pages<uint64_t>(size_t{1} << kFirstSlotBits);
  shift_ = 64 - kFirstSlotBits;
  used_ = kFirst;
  size_ = 0;
}

uint32_t WordTable::append(std::string_view text, uint64_t times) {
  const size_t at = used_, end = at + units(text.size());
  if (text.size() > UINT32_MAX || end > UINT32_MAX) {
    throw std::length_error("a word of 4 GB or more cannot be counted; cut the text into rows");
  }
  if (end >= arena_.size()) {
    Pages<uint32_t> larger(2 * end + limit_ / sizeof(uint32_t));
    if (at > kFirst) std::copy_n(arena_.data(), at, larger.data());
    arena_ = std::move(larger);
  }
  set_count(at, times);
  arena_[at + 2] = static_cast<uint32_t>(text.size());
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(&arena_[at + kHeader]));
  used_ = end;
  return static_cast<uint32_t>(at);
}

// A slot's home is the top of its tag, so moving it needs no look at the record.
void WordTable::place(uint64_t slot) {
  size_t i = slot >> shift_;
  while (slots_[i] != 0) i = (i + 1) & (slots_.size() - 1);
  slots_[i] = slot;
}

void WordTable::grow_slots() {
  const Pages<uint64_t> old = std::exchange(slots_, Pages<uint64_t>(slots_.size() * 2));
  --shift_;
  for (size_t i = 0; i < old.size(); ++i) {
    if (old[i] != 0) place(old[i]);
  }
}

// Sorts slots whose words agree up to `depth`. Each slot's tag is replaced by the word's next
// bytes, so that most comparisons are between numbers and not between scattered records.
void WordTable::sort(uint64_t* begin, uint64_t* end, size_t depth) const {
  if (end - begin <= 4 || depth >= kDeepestRadix) {
    std::sort(begin, end,
              [this](uint64_t a, uint64_t b) { return word(record_of(a)) < word(record_of(b)); });
    return;
  }
  for (uint64_t* slot = begin; slot < end; ++slot) {
    if (end - slot > kAhead) __builtin_prefetch(&arena_[record_of(slot[kAhead]) + 2]);
    *slot = digits(word(record_of(*slot)), depth) << 32 | record_of(*slot);
  }
  std::sort(begin, end);
  while (begin < end) {
    uint64_t* stop = begin + 1;
    while (stop < end && ((*stop ^ *begin) & kTagMask) == 0) ++stop;
    if (stop - begin > 1) sort(begin, stop, depth + 4);
    begin = stop;
  }
}

void WordTable::drain_sorted(size_t block_bytes, const std::function<void(WordList)>& sink) {
  uint64_t* const begin = slots_.data();
  uint64_t* const end = std::remove(begin, begin + slots_.size(), uint64_t{0});
  sort(begin, end, 0);
  try {
    WordList block;
    for (const uint64_t* slot = begin; slot < end; ++slot) {
      if (end - slot > kAhead) __builtin_prefetch(&arena_[record_of(slot[kAhead])]);
      block.push(word(record_of(*slot)), count(record_of(*slot)));
      if (block.bytes() >= block_bytes || slot + 1 == end) sink(std::exchange(block, {}));
    }
  } catch (...) {
    std::fill_n(begin, slots_.size(), 0);
    for (size_t at = kFirst; at < used_; at += units(word(at).size())) {
      place((hash(word(at)) & kTagMask) | at);
    }
    throw;
  }
  clear();
}

}  // namespace streamtok::train
