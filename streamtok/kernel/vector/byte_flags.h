// Turns the result of comparing sixteen bytes into a bit for each. Every x86-64 has SSE2 and every
// 64-bit Arm has NEON, so the choice is made when compiling.
#pragma once

#include "base/types.h"
#include "vector/neon.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace streamtok {

using Bytes = u8 __attribute__((vector_size(16)));

// Returns a bit for each of eight flags, portably. No test machine runs it, so the compiler checks
// it.
constexpr u64 bits_of_eight(u64 flags) {
  return (flags & 0x8040201008040201) * 0x0101010101010101 >> 56;
}
static_assert([] {
  for (u64 bits = 0; bits < 256; ++bits) {
    u64 flags = 0;
    for (int i = 0; i < 8; ++i) flags |= (bits >> i & 1) * 0xFF << 8 * i;
    if (bits_of_eight(flags) != bits) return false;
  }
  return true;
}());

ST_INLINE u64 bits_of(Bytes flags) {
#if defined(__SSE2__)
  return static_cast<u32>(_mm_movemask_epi8(load<__m128i>(&flags)));
#elif defined(ST_HAS_NEON)
  return neon::bits_of(load<uint8x16_t>(&flags));
#else
  const u8* halves = reinterpret_cast<const u8*>(&flags);
  return bits_of_eight(load<u64>(halves)) | bits_of_eight(load<u64>(halves + 8)) << 8;
#endif
}

}  // namespace streamtok
