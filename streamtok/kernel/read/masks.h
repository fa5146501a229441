// Tests sixteen bytes at a time. Every buffer that is read so has `kSlack` bytes after its end.
#pragma once

#include <algorithm>
#include <utility>

#include "vector/byte_flags.h"

namespace streamtok::read {

constexpr size_t kSlack = 128;

// Returns a bit for each of the `kWidth` bytes from `at` that passes the test.
template <int kWidth, class Test>
ST_INLINE u64 mask(const u8* at, Test test) {
  u64 bits = 0;
  for (int i = 0; i < kWidth; i += 16) bits |= bits_of(Bytes(test(load<Bytes>(at + i)))) << i;
  return bits;
}

ST_INLINE auto is(u8 byte) {
  return [byte](Bytes bytes) { return bytes == byte; };
}

ST_INLINE int first_bit(u64 bits) { return __builtin_ctzll(bits); }
ST_INLINE u64 bits_below(size_t count) { return count < 64 ? (u64{1} << count) - 1 : ~u64{0}; }

// Returns a bit for each of 64 bytes that a backslash escapes, given a bit for each backslash.
// `carry` is 1 if the first byte is escaped, and is then set for the next 64.
ST_INLINE u64 escaped_bytes(u64 slashes, u64& carry) {
  constexpr u64 kOdd = 0xAAAAAAAAAAAAAAAA;
  // Subtracting borrows through each run, which leaves every other bit of it set, from its first
  // on. A run of odd length also sets the bit after it.
  const u64 free = slashes & ~carry, runs = ((free << 1 | kOdd) - free) ^ kOdd;
  return runs ^ (slashes | std::exchange(carry, (runs & slashes) >> 63));
}

template <class Test>
ST_INLINE size_t count(const u8* at, size_t size, Test test) {
  size_t total = 0;
  while (size >= 16) {
    Bytes sums{};
    const size_t steps = std::min<size_t>(size / 16, 255);
    for (size_t i = 0; i < steps; ++i, at += 16) sums -= Bytes(test(load<Bytes>(at)));
    for (int i = 0; i < 16; ++i) total += sums[i];
    size -= 16 * steps;
  }
  for (u64 rest = mask<16>(at, test) & bits_below(size); rest; rest &= rest - 1) ++total;
  return total;
}

}  // namespace streamtok::read
