// Chooses between the vector code and its portable version, at run time.
#pragma once

#include <algorithm>
#include <atomic>

#if defined(__x86_64__)
// GCC 12 takes the undefined lanes of its own AVX-512 functions for a mistake.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#define ST_HAS_AVX2 1
#define ST_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
// That of Ice Lake and Zen 4. Earlier CPUs lack its byte instructions, and slow down to run it.
#define ST_AVX512 \
  __attribute__(( \
      target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")))
#else
#define ST_AVX2
#define ST_AVX512
#endif

// Every 64-bit Arm has NEON. So a loop that is left to the compiler to vectorize needs a second
// version for AVX2, and none for NEON.
#if defined(__aarch64__)
#define ST_HAS_NEON 1
#endif

namespace streamtok {

// A CPU that has kAvx512 also has kAvx2.
enum class Isa { kPortable, kNeon, kAvx2, kAvx512 };

// Lets tests run the lesser versions on any machine. A program keeps the choice it was made with.
inline std::atomic<Isa> isa_limit{Isa::kAvx512};

inline Isa best_isa() {
  [[maybe_unused]] const Isa limit = isa_limit.load(std::memory_order_relaxed);
#if defined(ST_HAS_AVX2)
  if (limit < Isa::kAvx2 || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
    return Isa::kPortable;
  const bool is_wide = __builtin_cpu_supports("avx512vbmi") &&
                       __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vl");
  return is_wide ? limit : Isa::kAvx2;
#elif defined(ST_HAS_NEON)
  return std::min(limit, Isa::kNeon);
#else
  return Isa::kPortable;
#endif
}

}  // namespace streamtok
