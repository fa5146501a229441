// Makes the 16-byte key that stands for a text in the memo.
#pragma once

#include <algorithm>

#include "base/hash.h"

namespace streamtok {

// A text of up to 15 bytes is its own key; the last byte holds its size and four flags. The key of
// a longer text is a hash, and the text itself is compared before an answer is trusted.
struct Key {
  static constexpr size_t kShort = 15, kLongest = 255;
  static constexpr u8 kWordFlag = 8;  // beside the Place bits of a chunk

  U64x2 words;

  // Returns a short text's key, reading 16 bytes. A size past kShort gives one that is never
  // stored.
  static ST_INLINE Key of_short(const u8* text, size_t size, u8 flags) {
    const Shape& shape = kShapes.by_size[std::min(size, kShort + 1)];
    return {(load<U64x2>(text) & shape.mask) | shape.size | U64x2{0, u64{flags} << 60}};
  }
  static ST_INLINE Key of_long(const u8* text, size_t size, u8 flags) {
    return {U64x2{hash_bytes(text, size), size | u64{flags} << 60}};
  }
  static ST_INLINE Key of(const u8* text, size_t size, u8 flags) {
    return size <= kShort ? of_short(text, size, flags) : of_long(text, size, flags);
  }

  ST_INLINE size_t size() const { return words[1] >> 56 & 15 ?: words[1] & kLongest; }
  ST_INLINE bool operator==(const Key& other) const {
    return !((words[0] ^ other.words[0]) | (words[1] ^ other.words[1]));
  }

 private:
  struct Shape {
    U64x2 mask, size;
  };
  struct Shapes {
    Shape by_size[kShort + 2] = {};
    constexpr Shapes() {
      for (u64 size = 0; size <= kShort; ++size) {
        const u64 mask = (u64{1} << size % 8 * 8) - 1;
        by_size[size] = {U64x2{size < 8 ? mask : ~u64{0}, size < 8 ? 0 : mask},
                         U64x2{0, size << 56}};
      }
      by_size[kShort + 1] = {U64x2{}, U64x2{0, 1}};
    }
  };
  static const Shapes kShapes;
};

inline constexpr Key::Shapes Key::kShapes{};

}  // namespace streamtok
