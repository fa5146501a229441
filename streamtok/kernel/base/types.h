// The few types and macros that every part of the kernel shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#define ST_INLINE inline __attribute__((always_inline))
#define ST_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ST_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "keys and tables are little-endian");

namespace streamtok {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using U32x4 = u32 __attribute__((vector_size(16)));
using U64x2 = u64 __attribute__((vector_size(16)));
using std::string_view;

constexpr int32_t kNoId = -1;

struct Span {
  int32_t start, end;
};

// A text that cannot be encoded. The message gives the cause and the remedy.
struct TextError : std::runtime_error {
  explicit TextError(const std::string& cause, int64_t row = -1) : runtime_error(cause), row(row) {}

  int64_t row;  // -1 until it is known
};

template <class T>
ST_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
ST_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

ST_INLINE const u8* bytes_of(string_view text) { return reinterpret_cast<const u8*>(text.data()); }

ST_INLINE string_view view_of(const u8* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace streamtok
