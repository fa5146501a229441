// Rules out most texts that are not among some strings, by one bit and with no branch.
#pragma once

#include <algorithm>

#include "base/strings.h"

namespace streamtok {

class Sieve {
 public:
  Sieve() = default;
  explicit Sieve(const Strings& strings) : bits_(strings.size()) {
    for (size_t i = 0; i < strings.size(); ++i) {
      u64 head = 0;
      strings[i].copy(reinterpret_cast<char*>(&head), sizeof head);
      const size_t bit = bit_of(head, strings[i].size());
      bits_[bit / 64] |= u64{1} << bit % 64;
    }
  }

  bool empty() const { return bits_.empty(); }

  // Returns false if the text is surely absent. Neither it nor the sieve is empty. Reads eight
  // bytes.
  ST_INLINE bool may_hold(const u8* text, size_t size) const {
    const u64 head = load<u64>(text) & ~u64{0} >> (64 - 8 * std::min<size_t>(size, 8));
    const size_t bit = bit_of(head, size);
    return bits_[bit / 64] >> bit % 64 & 1;
  }

 private:
  ST_INLINE size_t bit_of(u64 head, size_t size) const {
    return ((head + (size << 8)) * 0x9E3779B97F4A7C15 >> 32) * bits_.size() >> 26;
  }

  std::vector<u64> bits_;
};

}  // namespace streamtok
