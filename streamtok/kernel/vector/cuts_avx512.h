// The loops of cuts_portable.h in AVX-512.
#pragma once

#include "vector/cuts_portable.h"

#ifdef ST_HAS_AVX2

namespace streamtok {

struct Avx512Cuts {
  using Tables = CutTable::Tables;

  ST_AVX512 static __m512i read(const u8* at) { return _mm512_loadu_si512(at); }
  ST_AVX512 static __m512i counting() {
    constexpr u64 kFirst = 0x0706050403020100, kStep = 0x0808080808080808;
    typedef u64 Eight __attribute__((vector_size(64)));
    return __m512i(Eight{0, 1, 2, 3, 4, 5, 6, 7} * kStep + kFirst);
  }

  ST_AVX512 static void classify(const Tables& tables, const u8* text, u8* after, u8* before,
                                 u64& leads) {
    const __m512i bytes = read(text);
    const __mmask64 ascii = ~_mm512_movepi8_mask(bytes);
    _mm512_storeu_si512(after,
                        _mm512_maskz_permutex2var_epi8(ascii, read(tables.ascii_after), bytes,
                                                       read(tables.ascii_after + 64)));
    _mm512_storeu_si512(before,
                        _mm512_maskz_permutex2var_epi8(ascii, read(tables.ascii_before), bytes,
                                                       read(tables.ascii_before + 64)));
    leads = _mm512_cmpge_epu8_mask(bytes, _mm512_set1_epi8(-0x40));
  }

  ST_AVX512 static void classify_leads(const Tables& tables, const u8* text, u8* after, u8* before,
                                       u64 leads) {
    if (__builtin_popcountll(leads) <= 4)
      return PortableCuts::classify_leads(tables, text, after, before, leads);
    const __m512i bytes = read(text), later = read(text + 64);
    const __m512i places = _mm512_maskz_compress_epi8(leads, counting());
    // Valid text has at most 32 leads here.
    const __m512i low = sides_at(tables, bytes, later, _mm512_castsi512_si128(places));
    const __m512i high = __builtin_popcountll(leads) > 16
                             ? sides_at(tables, bytes, later, _mm512_extracti32x4_epi32(places, 1))
                             : low;
    const __m512i firsts = _mm512_slli_epi16(counting() & _mm512_set1_epi8(31), 2);
    const __m512i afters =
        _mm512_maskz_expand_epi8(leads, _mm512_permutex2var_epi8(low, firsts, high));
    const __m512i befores = _mm512_permutex2var_epi8(low, firsts | _mm512_set1_epi8(1), high);
    _mm512_storeu_si512(before, _mm512_mask_expand_epi8(read(before), leads, befores));
    const u64 three = _mm512_cmpge_epu8_mask(bytes, _mm512_set1_epi8(-0x20));
    const u64 four = _mm512_cmpge_epu8_mask(bytes, _mm512_set1_epi8(-0x10));
    _mm512_mask_storeu_epi8(after + 2, leads & ~three, afters);
    _mm512_mask_storeu_epi8(after + 3, three & ~four, afters);
    if (four) _mm512_mask_storeu_epi8(after + 4, four, afters);
  }

  // Returns the entries of `by_code` for the characters at 16 places.
  ST_AVX512 static __m512i sides_at(const Tables& tables, __m512i bytes, __m512i later,
                                    __m128i places) {
    typedef u32 Sixteen __attribute__((vector_size(64)));
    const Sixteen at = Sixteen(_mm512_cvtepu8_epi32(places)) * 0x010101 + 0x020100;
    const auto chars = Sixteen(_mm512_permutex2var_epi8(bytes, __m512i(at), later));
    const Sixteen lead = chars & 0xFF, two = (chars & 0x1F) << 6 | (chars >> 8 & 0x3F);
    const Sixteen three = (two << 6 | (chars >> 16 & 0x3F)) & 0xFFFF;
    const Sixteen codes = lead < 0xE0 ? two : lead < 0xF0 ? three : CutTable::kAstral;
    return _mm512_i32gather_epi32(__m512i(codes), tables.by_code.data(), sizeof(u16));
  }

  ST_AVX512 static u64 cuts(const Tables& tables, const u8* text, const u8* after,
                            const u8* before) {
    const __m512i bytes = read(text), direct = _mm512_set1_epi8(tables.direct_bits);
    const __mmask64 blanks = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(tables.blanks[0])) |
                             _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(tables.blanks[1]));
    const __m512i spaced = _mm512_maskz_mov_epi8(blanks, read(before + 1));
    return _mm512_test_epi8_mask(read(after), (read(before) & direct) | (spaced & ~direct));
  }

  ST_AVX512 static u64 members(const u8* set, const u8* text) {
    const __m512i bytes = read(text), entries = _mm512_broadcast_i32x4(load<__m128i>(set));
    const __m512i bits = _mm512_shuffle_epi8(_mm512_set1_epi64(kEachBit),
                                             _mm512_srli_epi16(bytes, 4) & _mm512_set1_epi8(7));
    return _mm512_test_epi8_mask(_mm512_shuffle_epi8(entries, bytes), bits);
  }

  ST_AVX512 static u32* write_places(u64 bits, u32 first, u32* out) {
    __m512i places = _mm512_maskz_compress_epi8(bits, counting());
    u32* const end = out + __builtin_popcountll(bits);
    do {
      const __m512i wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
      _mm512_storeu_si512(out, _mm512_add_epi32(wide, _mm512_set1_epi32(first)));
      places = _mm512_alignr_epi32(places, places, 4);
    } while ((out += 16) < end);
    return end;
  }
};

}  // namespace streamtok
#endif
