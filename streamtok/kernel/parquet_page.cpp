#include "parquet_page.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace streamtok {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr size_t kMiniblock = 32;
constexpr size_t kMiniblocks = 4;
constexpr size_t kBlock = kMiniblock * kMiniblocks;

// Each function writes at `out`, where the caller has made room, and returns the end.

uint8_t* varint(uint8_t* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
  return out;
}

uint8_t* signed_varint(uint8_t* out, int32_t value) {
  return varint(out, (static_cast<uint32_t>(value) << 1) ^ static_cast<uint32_t>(value >> 31));
}

uint8_t* level_run(uint8_t* out, uint8_t level, uint64_t count) {
  if (count == 0) return out;
  out = varint(out, count << 1);
  *out++ = level;
  return out;
}

// Writes a row's repetition levels. A repetition level is 0 for the first value of a row, 1 for the
// first of any other item, and 2 for the second value of a pair.
uint8_t* repetition_levels(uint8_t* out, int64_t length, bool pairs, bool continued) {
  if (length <= 0) return level_run(out, 0, 1);
  if (!pairs) return level_run(level_run(out, continued, 1), 1, length - 1);
  // Levels that alternate are bit-packed, which must be done eight at a time.
  const int64_t groups = length / 4;
  if (groups) {
    out = varint(out, groups << 1 | 1);
    std::memset(out, 0b10'01'10'01, 2 * groups);
    *out = 0b10'01'10'00 | continued;
    out += 2 * groups;
  }
  for (int64_t item = 4 * groups; item < length; ++item) {
    out = level_run(level_run(out, item > 0 || continued, 1), 2, 1);
  }
  return out;
}

// Writes a row's definition levels. A definition level counts the optional and repeated layers that
// are present.
uint8_t* definition_levels(uint8_t* out, int64_t length, bool pairs, bool) {
  if (length <= 0) return level_run(out, length == 0, 1);
  return pairs ? level_run(out, 5, 2 * length) : level_run(out, 3, length);
}

// Packs a miniblock's values at a fixed width. One instance for each width, so that every shift and
// branch is settled at compile time.
template <unsigned kWidth>
uint8_t* bit_pack(uint8_t* out, const uint32_t* values) {
  uint64_t pending = 0;
  unsigned bits = 0;
#pragma GCC unroll 32
  for (size_t i = 0; i < kMiniblock; ++i) {
    pending |= uint64_t{values[i]} << bits;
    if ((bits += kWidth) < 32) continue;
    std::memcpy(out, &pending, 4);
    out += 4;
    pending >>= 32;
    bits -= 32;
  }
  return out;
}

template <unsigned... kWidths>
constexpr auto bit_packers(std::integer_sequence<unsigned, kWidths...>) {
  return std::array{bit_pack<kWidths>...};
}

constexpr auto kBitPackers = bit_packers(std::make_integer_sequence<unsigned, 33>());

// Encodes the `count` differences between `values[0]` and `values[count]`. They wrap around.
uint8_t* delta_block(uint8_t* out, const int32_t* values, size_t count) {
  uint32_t deltas[kBlock];
  int32_t least = INT32_MAX;
  for (size_t i = 0; i < count; ++i) {
    deltas[i] = static_cast<uint32_t>(values[i + 1]) - static_cast<uint32_t>(values[i]);
    least = std::min(least, static_cast<int32_t>(deltas[i]));
  }
  std::fill(deltas + count, deltas + kBlock, static_cast<uint32_t>(least));
  for (uint32_t& delta : deltas) delta -= static_cast<uint32_t>(least);

  uint8_t* widths = signed_varint(out, least);
  out = widths + kMiniblocks;
  for (size_t miniblock = 0; miniblock < kMiniblocks; ++miniblock) {
    const uint32_t* part = deltas + miniblock * kMiniblock;
    uint32_t all_bits = 0;
    for (size_t i = 0; i < kMiniblock; ++i) all_bits |= part[i];
    widths[miniblock] = all_bits ? 32 - __builtin_clz(all_bits) : 0;
    out = kBitPackers[widths[miniblock]](out, part);
  }
  return out;
}

uint8_t* delta_binary_packed(uint8_t* out, const int32_t* values, size_t count) {
  out = varint(varint(varint(out, kBlock), kMiniblocks), count);
  out = signed_varint(out, count ? values[0] : 0);
  for (size_t at = 0; at + 1 < count; at += kBlock) {
    out = delta_block(out, values + at, std::min(kBlock, count - 1 - at));
  }
  return out;
}

void check_lengths(size_t count, const int64_t* lengths, size_t rows, bool pairs) {
  for (size_t row = 0; row < rows; ++row) {
    const uint64_t taken = static_cast<uint64_t>(std::max<int64_t>(lengths[row], 0)) << pairs;
    if (taken > count) throw std::invalid_argument("the rows hold more values than there are");
    count -= taken;
  }
  if (count) throw std::invalid_argument("the rows hold fewer values than there are");
}

}  // namespace

std::vector<uint8_t> parquet_page(const int32_t* values, size_t count, const int64_t* lengths,
                                  size_t rows, bool pairs, bool continued) {
  check_lengths(count, lengths, rows, pairs);
  // A row's runs take at most 33 bytes; a value 32 bits, 2 for its level and 1 for block headers.
  std::vector<uint8_t> page(33 * rows + 35 * (count + kBlock) / 8 + 64);
  uint8_t* out = page.data();
  for (auto levels : {repetition_levels, definition_levels}) {
    uint8_t* const start = out += sizeof(uint32_t);
    for (size_t row = 0; row < rows; ++row)
      out = levels(out, lengths[row], pairs, continued && !row);
    const auto size = static_cast<uint32_t>(out - start);
    std::memcpy(start - sizeof size, &size, sizeof size);
  }
  page.resize(delta_binary_packed(out, values, count) - page.data());
  return page;
}

}  // namespace streamtok
