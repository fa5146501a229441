// The five loops of `CutTable::find`, on a block of 64 bytes. This version defines them:
//   classify        gives ASCII its bits and every other byte none, and marks the bytes from 0xC0;
//   classify_leads  gives the characters that start at those bytes their bits;
//   cuts            has a bit for each byte that a cut lies before;
//   members         has a bit for each byte that is in a set of ASCII;
//   write_places    writes the positions of those bits.
#pragma once

#include "vector/bit_places.h"
#include "vector/cuts.h"

namespace streamtok {

constexpr u64 kEachBit = 0x8040201008040201;  // byte i has bit i

struct PortableCuts {
  using Tables = CutTable::Tables;

  static void classify(const Tables& tables, const u8* text, u8* after, u8* before, u64& leads) {
    u64 found = 0;
    for (int i = 0; i < 64; ++i) {
      const u8 byte = text[i];
      const u8 is_ascii = byte < 0x80 ? 0xFF : 0;
      after[i] = tables.ascii_after[byte & 0x7F] & is_ascii;
      before[i] = tables.ascii_before[byte & 0x7F] & is_ascii;
      found |= u64{byte >= 0xC0} << i;
    }
    leads = found;
  }

  static ST_INLINE void classify_leads(const Tables& tables, const u8* text, u8* after, u8* before,
                                       u64 leads) {
    for (; leads; leads &= leads - 1) {
      const size_t at = __builtin_ctzll(leads);
      const CutTable::Sides found = tables.of(text + at);
      before[at] = found.before;
      after[at + found.size] = found.after;
    }
  }

  static u64 cuts(const Tables& tables, const u8* text, const u8* after, const u8* before) {
    constexpr u64 kOnes = 0x0101010101010101, kLow = 0x7F * kOnes;
    const auto high_if_set = [](u64 bytes) { return (((bytes & kLow) + kLow) | bytes) & ~kLow; };
    const u64 direct = tables.direct_bits * kOnes;
    u64 found = 0;
    for (int i = 0; i < 64; i += 8) {
      const u64 afters = load<u64>(after + i);
      const u64 bytes = load<u64>(text + i);
      const u64 blanks = ~(high_if_set(bytes ^ tables.blanks[0] * kOnes) &
                           high_if_set(bytes ^ tables.blanks[1] * kOnes));
      const u64 high = high_if_set(afters & load<u64>(before + i) & direct) |
                       (afters & load<u64>(before + i + 1) & blanks & ~direct);
      found |= (high * 0x0002040810204081 >> 56) << i;
    }
    return found;
  }

  static u64 members(const u8* set, const u8* text) {
    u64 found = 0;
    for (int i = 0; i < 64; ++i) found |= (u64{set[text[i] & 15]} >> (text[i] >> 4) & 1) << i;
    return found;
  }

  static u32* write_places(u64 bits, u32 first, u32* out) {
    for (u32 at = first; at < first + 64; at += 8, bits >>= 8) {
      for (int i = 0; i < 8; ++i) out[i] = at + kBitPlaces.places[bits & 0xFF][i];
      out += kBitPlaces.counts[bits & 0xFF];
    }
    return out;
  }
};

}  // namespace streamtok
