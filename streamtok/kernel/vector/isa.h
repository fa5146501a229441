// The choice between the vector code and its portable version, made at run time.
#pragma once

#include <atomic>

#if defined(__x86_64__)
#define ST_HAS_AVX2 1
#define ST_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define ST_AVX2
#endif

// Every 64-bit Arm has NEON. So a loop that is left to the compiler to vectorize needs a second
// version for AVX2, and none for NEON.
#if defined(__aarch64__)
#define ST_HAS_NEON 1
#endif

namespace streamtok {

enum class Isa { kPortable, kAvx2, kNeon };

// Lets tests run the portable versions on any machine. A program keeps the choice it was made with.
inline std::atomic<bool> portable_only{false};

inline Isa best_isa() {
  if (portable_only.load(std::memory_order_relaxed)) return Isa::kPortable;
#if defined(ST_HAS_AVX2)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return Isa::kAvx2;
#elif defined(ST_HAS_NEON)
  return Isa::kNeon;
#endif
  return Isa::kPortable;
}

}  // namespace streamtok
