// Unescapes the text of a JSON string 64 bytes at a time, with no branch on its short escapes.
#pragma once

#include "read/json_scalars.h"
#include "vector/isa.h"

#ifdef ST_HAS_AVX2

namespace streamtok::read {

// Copies a string's content from `at`, and moves `written` past it. Returns where it stops: at the
// closing quote, at a control character, or at an escape that `kUnescaped` lacks, such as \u.
ST_AVX512 inline const u8* unescape_avx512(const u8* at, u8*& written) {
  const __m512i low = _mm512_loadu_si512(&kUnescaped[0]),
                high = _mm512_loadu_si512(&kUnescaped[64]);
  u8* out = written;
  for (u64 carry = 0;; at += 64) {
    const __m512i bytes = _mm512_loadu_si512(at);
    const u64 slashes = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('\\'));
    const u64 escaped = escaped_bytes(slashes, carry);
    const __m512i meanings =
        _mm512_maskz_permutex2var_epi8(~_mm512_movepi8_mask(bytes), low, bytes, high);
    const u64 stops = (_mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('"')) & ~escaped) |
                      _mm512_cmplt_epu8_mask(bytes, _mm512_set1_epi8(' ')) |
                      (_mm512_testn_epi8_mask(meanings, meanings) & escaped);
    const u64 kept = (escaped | ~slashes) & ~stops & (stops - 1);
    const __m512i plain = _mm512_mask_mov_epi8(bytes, escaped, meanings);
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(kept, plain));
    out += __builtin_popcountll(kept);
    if (!stops) continue;
    written = out;
    return at + first_bit(stops) - (escaped >> first_bit(stops) & 1);
  }
}

}  // namespace streamtok::read
#endif
