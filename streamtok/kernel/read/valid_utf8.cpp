#include "read/valid_utf8.h"

#include "base/utf8.h"
#include "vector/utf8_faults.h"

namespace streamtok::read {

bool valid_utf8(const u8* at, size_t size) {
#if defined(ST_HAS_AVX2)
  if (size >= 64 && best_isa() != Isa::kPortable) return utf8_faults::valid_avx2(at, size);
#elif defined(ST_HAS_NEON)
  if (size >= 64 && best_isa() != Isa::kPortable) return utf8_faults::valid_neon(at, size);
#endif
  return utf8::valid(at, size);
}

}  // namespace streamtok::read
