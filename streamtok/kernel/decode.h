// Turns ids into text: looks each up in a table of bytes, then repairs and edits the result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace streamtok::decode {

// Bytes that grow without being cleared or, where the allocator can remap pages, copied.
class Text {
 public:
  using value_type = uint8_t;

  uint8_t* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view from(size_t start) const {
    return {reinterpret_cast<const char*>(data()) + start, size_ - start};
  }

  // Returns the end, with space for `count` bytes after it. `resize` then keeps those written.
  uint8_t* room(size_t count) {
    if (capacity_ - size_ <= count) reallocate(2 * size_ + count + 1);
    return data() + size_;
  }
  void resize(size_t size) { size_ = size; }
  void append(std::string_view bytes);
  void shrink() { reallocate(size_ + 1); }

 private:
  struct Free {
    void operator()(uint8_t* bytes) const { std::free(bytes); }
  };
  void reallocate(size_t capacity);

  std::unique_ptr<uint8_t, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Replaces every `target`, or else strips up to `left` and `right` of them from the two ends.
struct Edit {
  std::string target;  // never empty
  std::string replacement;
  bool strips = false;
  uint64_t left = 0;
  uint64_t right = 0;
};

// What an id is, as bits. An id with neither of the first two belongs to no token.
enum Kind : uint8_t {
  kOrdinary = 1,
  kSpecial = 2,
  kByte = 4,  // its bytes join those of its neighbours of this kind in one run
};

// A token's place in its row, as bits.
enum Place : uint8_t { kMiddle = 0, kFirst = 1, kLast = 2 };

struct Rules {
  std::vector<uint8_t> kinds;  // by id
  // The bytes of every id, by place. Equal lists are given once, and `list_of_place` says which.
  std::vector<std::vector<std::string_view>> lists;
  std::array<uint8_t, 4> list_of_place{};
  // A run of byte tokens becomes one piece if it is UTF-8, or else one U+FFFD piece per byte.
  // Each piece is then edited: by the first list if it opens the row, or else by the second.
  std::vector<Edit> first_run_edits;
  std::vector<Edit> run_edits;
  bool repair_utf8 = false;  // each maximal invalid part of a row becomes U+FFFD
  std::vector<Edit> row_edits;
};

struct Rows {
  Text text;
  std::vector<int64_t> starts;
};

// Decodes rows of ids by a set of rules. It is immutable, so threads may share one.
class Decoder {
 public:
  // Copies the bytes of `rules.lists`. Throws std::invalid_argument if the rules do not agree.
  explicit Decoder(Rules rules);

  // Returns the text of each row. Row i has the ids from starts[i] to starts[i + 1]. Ids that
  // belong to no token are left out.
  template <class Id>
  Rows decode(const Id* ids, size_t count, const std::vector<int64_t>& starts,
              bool skip_special) const;

 private:
  // Short tokens lie in the slot itself and are copied whole, so most ids cost one cache line.
  struct alignas(16) Slot {
    static constexpr uint8_t kLong = 0xFF;
    char bytes[14];  // or, if long, an index into `long_tokens_`
    uint8_t size;
    uint8_t kind;
  };
  class Writer;

  std::vector<std::vector<Slot>> tables_;
  std::vector<std::string> long_tokens_;
  Rules rules_;
};

}  // namespace streamtok::decode
