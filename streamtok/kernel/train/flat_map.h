// A hash map from a pair of 32-bit numbers to a 32-bit number. No single entry is removed.
#pragma once

#include <vector>

#include "base/types.h"

namespace streamtok::train {

inline u64 pair_key(u32 high, u32 low) { return u64{high} << 32 | low; }

class FlatMap {
 public:
  static constexpr u32 kAbsent = UINT32_MAX;

  u32 find(u64 key) const { return slots_[place(key)].value; }

  void prefetch(u64 key) const { __builtin_prefetch(&slots_[home(key)]); }

  void clear() { slots_.assign(slots_.size(), {}), size_ = 0; }

  // Adds an entry, whose key must be absent.
  void insert(u64 key, u32 value) {
    if (++size_ * 2 > slots_.size()) grow();
    slots_[place(key)] = {key, value};
  }

 private:
  struct Slot {
    u64 key = 0;
    u32 value = kAbsent;
  };

  size_t home(u64 key) const { return ((key ^ key >> 29) * 0x9E3779B97F4A7C15) >> shift_; }

  size_t place(u64 key) const {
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
