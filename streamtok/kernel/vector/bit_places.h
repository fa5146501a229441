// Turns a mask into the positions of its bits.
#pragma once

#include "base/types.h"

namespace streamtok {

// The positions of the bits in each byte. Writing all eight, whatever their count, is quicker than
// mispredicting the end of a loop.
struct BitPlaces {
  u8 places[256][8] = {}, counts[256] = {};
  constexpr BitPlaces() {
    for (int byte = 0; byte < 256; ++byte)
      for (u8 bit = 0; bit < 8; ++bit)
        if (byte >> bit & 1) places[byte][counts[byte]++] = bit;
  }
};
inline constexpr BitPlaces kBitPlaces;

}  // namespace streamtok
