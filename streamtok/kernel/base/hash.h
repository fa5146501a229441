// Hashes numbers and bytes, by folded multiplication.
#pragma once

#include "base/types.h"

namespace streamtok {

ST_INLINE u64 hash_words(u64 a, u64 b) {
  const auto product = static_cast<__uint128_t>(a ^ 0x9E3779B97F4A7C15) * (b ^ 0xD6E8FEB86659FD93);
  return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
}

// Returns a text's hash. It reads no byte outside the text.
ST_INLINE u64 hash_bytes(const u8* text, size_t size) {
  if (size < 4) {
    const u64 bytes = size ? text[0] | text[size / 2] << 8 | text[size - 1] << 16 : 0;
    return hash_words(bytes, size);
  }
  if (size < 8) return hash_words(load<u32>(text) | size << 32, load<u32>(text + size - 4));
  if (size < 16) return hash_words(load<u64>(text), load<u64>(text + size - 8) + size);
  u64 hash = size;
  const u8* last = text + size - 16;
  do {
    hash = hash_words(load<u64>(text), load<u64>(text + 8) + hash);
    text += 16;
  } while (text < last);
  return hash_words(load<u64>(last), load<u64>(last + 8) + hash);
}

// Maps a hash evenly onto [0, count).
ST_INLINE size_t reduce(u64 hash, size_t count) {
  return static_cast<__uint128_t>(hash) * count >> 64;
}

}  // namespace streamtok
