// Reads JSON's strings and numbers. Each function returns the end of what it read, or null.
//
// The input ends in a zero byte, which stops them all.
#pragma once

#include <array>

#include "base/utf8.h"
#include "read/masks.h"

namespace streamtok::read {

enum class Copy {
  kNothing,
  kText,
  kTextInPlace,
  kJson,  // with only the escapes that JSON needs, as Python writes them
};

constexpr auto kUnescaped = [] {
  std::array<u8, 256> table{};
  constexpr string_view kLetters = "\"\\/bfnrt", kBytes = "\"\\/\b\f\n\r\t";
  for (size_t i = 0; i < kLetters.size(); ++i) table[kLetters[i]] = kBytes[i];
  return table;
}();

constexpr string_view kHexDigits = "0123456789abcdef";
constexpr auto kHexValues = [] {
  std::array<int8_t, 256> table{};
  for (auto& value : table) value = -1;
  for (int i = 0; i < 16; ++i) table[kHexDigits[i]] = table["0123456789ABCDEF"[i]] = i;
  return table;
}();

// Returns the value of four hexadecimal digits, or over 0xFFFF if they are not that.
ST_INLINE u32 read_hex(const u8* at) {
  const auto digit = [at](int i) { return static_cast<u32>(kHexValues[at[i]]); };
  return digit(0) << 12 | digit(1) << 8 | digit(2) << 4 | digit(3);
}

// Reads \uXXXX, or a surrogate pair of them.
ST_INLINE const u8* read_code(const u8* at, u32& code) {
  if (at[1] != 'u' || (code = read_hex(at + 2)) > 0xFFFF) return nullptr;
  if (code >> 11 != 0xD800 >> 11) return at + 6;
  const u32 high = code - 0xD800, low = read_hex(at + 8) - 0xDC00;
  if (high >= 0x400 || at[6] != '\\' || at[7] != 'u' || low >= 0x400) return nullptr;
  code = 0x10000 + (high << 10 | low);
  return at + 12;
}

inline u8* write_escape(u8 byte, u8* out) {
  *out++ = '\\';
  for (const u8 letter : string_view("\"\\bfnrt"))
    if (kUnescaped[letter] == byte) return *out = letter, out + 1;
  std::memcpy(out, "u00", 3);
  out[3] = kHexDigits[byte >> 4], out[4] = kHexDigits[byte & 15];
  return out + 5;
}

// Reads a string, and unescapes it. `at` is the opening quote. Moves `written` past what it copies.
template <Copy kCopy>
ST_INLINE const u8* read_string(const u8* at, u8*& written) {
  constexpr bool kCopies = kCopy != Copy::kNothing, kJson = kCopy == Copy::kJson;
  constexpr int kWidth = 64;
  u8* out = written;
  if (kJson) *out++ = '"';
  for (++at;;) {
    const u64 stops =
        mask<kWidth>(at, [](Bytes b) { return (b == '"') | (b == '\\') | (b < ' '); });
    if (kCopy == Copy::kTextInPlace) {
      std::memmove(out, at, stops ? first_bit(stops) : kWidth);
    } else if (kCopies) {
      std::memcpy(out, at, kWidth);
    }
    if (!stops) {
      at += kWidth;
      if (kCopies) out += kWidth;
      continue;
    }
    at += first_bit(stops);
    if (kCopies) out += first_bit(stops);
    while (*at == '\\') {
      if (const u8 byte = kUnescaped[at[1]]) {
        const bool stays = kJson && byte != '/';
        if (stays) *out++ = '\\';
        if (kCopies) *out++ = stays ? at[1] : byte;
        at += 2;
        continue;
      }
      u32 code;
      if (!(at = read_code(at, code))) return nullptr;
      if (kJson && (code < ' ' || code == '"' || code == '\\')) {
        out = write_escape(code, out);
      } else if (kCopies) {
        out += utf8::encode(code, out);
      }
    }
    if (*at == '"') break;
    if (*at < ' ') return nullptr;
  }
  if (kJson) *out++ = '"';
  written = out;
  return at + 1;
}

ST_INLINE bool is_digit(u8 byte) { return static_cast<u8>(byte - '0') < 10; }

ST_INLINE const u8* read_digits(const u8* at) {
  if (!is_digit(*at)) return nullptr;
  while (is_digit(*++at)) continue;
  return at;
}

ST_INLINE const u8* read_number(const u8* at) {
  at += *at == '-';
  at = *at == '0' ? at + 1 : read_digits(at);
  if (at && *at == '.') at = read_digits(at + 1);
  if (at && (*at | 0x20) == 'e') at = read_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
  return at;
}

ST_INLINE const u8* read_word(const u8* at, string_view word) {
  return view_of(at, word.size()) == word ? at + word.size() : nullptr;
}

// Reads a number or a word. Python takes three more words than JSON has.
ST_INLINE const u8* read_atom(const u8* at) {
  if (const u8* end = read_number(at)) return end;
  for (const string_view word : {"null", "true", "false", "NaN", "Infinity", "-Infinity"})
    if (*at == word[0]) return read_word(at, word);
  return nullptr;
}

// Reads as many items of a list as are plain decimals within 64 bytes: scores and embeddings can be
// most of a file. `spaced` tells whether a space follows each comma.
ST_INLINE const u8* read_decimals(const u8* at, bool& spaced) {
  const u64 digits = mask<64>(at, [](Bytes b) { return Bytes(b - '0') < 10; });
  const u64 commas = mask<64>(at, is(',')), spaces = mask<64>(at, is(' '));
  const u64 points = mask<64>(at, is('.')), signs = mask<64>(at, is('-'));
  const u64 others = ~(digits | commas | spaces | points | signs);
  const u64 other = others & -others;
  const u64 ends = (commas & (other - 1)) | (other && at[first_bit(other)] == ']' ? other : 0);
  if (!ends) return nullptr;
  const int size = 63 - __builtin_clzll(ends);
  const u64 starts = ((commas | spaces) << 1 & ~spaces) | 1;
  const u64 leading = (starts & ~signs) | signs << 1;
  const u64 after_integers = (leading + digits) & ~digits;
  const u64 faults = (spaces & ~(commas << 1)) | (signs & ~starts) | (points & ~after_integers) |
                     ((leading | points << 1) & ~digits) |
                     ((leading & mask<64>(at, is('0'))) << 1 & digits);
  spaced = !(commas << 1 & ~spaces & bits_below(size));
  return faults & bits_below(size + 1) ? nullptr : at + size;
}

}  // namespace streamtok::read
