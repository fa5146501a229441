// A hash map from a pair of 32-bit numbers to a 32-bit number. Entries are never removed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace streamtok::train {

inline uint64_t pair_key(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

class FlatMap {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t find(uint64_t key) const { return slots_[place(key)].value; }

  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[home(key)]); }

  // The key must be absent.
  void insert(uint64_t key, uint32_t value) {
    if (++size_ * 2 > slots_.size()) grow();
    slots_[place(key)] = {key, value};
  }

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t value = kAbsent;
  };

  size_t home(uint64_t key) const { return ((key ^ key >> 29) * 0x9E3779B97F4A7C15) >> shift_; }

  size_t place(uint64_t key) const {
    size_t i = home(key);
    while (slots_[i].value != kAbsent && slots_[i].key != key) i = (i + 1) & (slots_.size() - 1);
    return i;
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 2);
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old) {
      if (slot.value != kAbsent) slots_[place(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;
  size_t size_ = 0;
};

}  // namespace streamtok::train
