// Decodes, checks and encodes UTF-8. `decode` takes valid text only; the rest take any bytes.
#pragma once

#include "base/types.h"

namespace streamtok::utf8 {

struct Char {
  u32 code;
  u32 size;
};

ST_INLINE bool is_tail(u8 byte) { return (byte & 0xC0) == 0x80; }

ST_INLINE Char decode(const u8* at) {
  const u32 lead = at[0];
  if (lead < 0x80) return {lead, 1};
  const u32 second = at[1] & 0x3F;
  if (lead < 0xE0) return {(lead & 0x1F) << 6 | second, 2};
  const u32 third = at[2] & 0x3F;
  if (lead < 0xF0) return {(lead & 0x0F) << 12 | second << 6 | third, 3};
  return {(lead & 0x07) << 18 | second << 12 | third << 6 | (at[3] & 0x3F), 4};
}

// Returns the character at `at`, which is before `end`, or a size of 0 if it is ill-formed.
ST_INLINE Char decode_checked(const u8* at, const u8* end) {
  const u8 lead = at[0];
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || end - at < 2 || !is_tail(at[1])) return {};
  if (lead < 0xE0) return decode(at);
  if (end - at < 3 || !is_tail(at[2])) return {};
  if (lead < 0xF0) {
    const Char c = decode(at);
    return c.code < 0x800 || c.code >> 11 == 0xD800 >> 11 ? Char{} : c;
  }
  if (lead > 0xF4 || end - at < 4 || !is_tail(at[3])) return {};
  const Char c = decode(at);
  return c.code < 0x10000 || c.code > 0x10FFFF ? Char{} : c;
}

// Returns the character that ends at `at`, which is after `begin`, or a size of 0 if it is
// ill-formed.
inline Char decode_checked_before(const u8* begin, const u8* at) {
  const u8* lead = at - 1;
  while (lead > begin && at - lead < 4 && is_tail(*lead)) --lead;
  const Char c = decode_checked(lead, at);
  return lead + c.size == at ? c : Char{};
}

// Whether a text that is not empty is all ASCII. Reads up to 7 bytes past its end.
ST_INLINE bool is_ascii(const u8* text, size_t size) {
  constexpr u64 kHigh = 0x8080808080808080;
  for (; size > 8; size -= 8, text += 8)
    if (load<u64>(text) & kHigh) return false;
  return !(load<u64>(text) & kHigh >> (64 - 8 * size));
}

inline bool valid(const u8* at, size_t size) {
  for (const u8* end = at + size; at < end;) {
    if (end - at >= 8 && is_ascii(at, 8)) {
      at += 8;
      continue;
    }
    const u32 step = decode_checked(at, end).size;
    if (!step) return false;
    at += step;
  }
  return true;
}

// Returns the number of characters in valid text.
inline size_t count(const u8* text, size_t size) {
  size_t chars = 0;
  for (size_t i = 0; i < size; ++i) chars += !is_tail(text[i]);
  return chars;
}

// Writes a code point as up to four bytes, and returns how many.
inline u32 encode(u32 code, u8* out) {
  if (code < 0x80) return out[0] = code, 1;
  const u32 size = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  for (u32 i = size - 1; i > 0; --i, code >>= 6) out[i] = 0x80 | (code & 0x3F);
  out[0] = (0xFF00 >> size) | code;
  return size;
}

}  // namespace streamtok::utf8
