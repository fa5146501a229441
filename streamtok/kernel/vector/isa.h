// The choice between the vector code and its portable version, made at run time.
#pragma once

#if defined(__x86_64__)
#define ST_HAS_AVX2 1
#define ST_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define ST_AVX2
#endif

namespace streamtok {

enum class Isa { kPortable, kAvx2 };

inline Isa best_isa() {
#ifdef ST_HAS_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return Isa::kAvx2;
#endif
  return Isa::kPortable;
}

}  // namespace streamtok
