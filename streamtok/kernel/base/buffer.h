// A growing array that does not initialise its elements.
//
// Page faults cost as much as tokenizing does, so a large buffer grows by moving its pages, and a
// few freed ones are kept for the next batch.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/types.h"

namespace streamtok {

struct Block {
  void* memory = nullptr;
  size_t bytes = 0;
  size_t ready = 0;  // the bytes that `prepare_block` has nothing more to do for
};

// Returns a block of at least `bytes`, aligned to a cache line.
Block allocate_block(size_t bytes, bool zeroed);
// Returns a block of at least `bytes` that starts with the `used` bytes of `block`, which is freed.
Block grow_block(Block block, size_t used, size_t bytes);
// Readies a block for writing up to `bytes`. It faults in only the next page, since callers may
// write far less than they make room for.
void prepare_block(Block& block, size_t bytes);
// Faults in all pages of the first `bytes`.
void fill_block(Block& block, size_t bytes);
// Gives back the pages that lie past the `used` bytes. Their content is lost.
void trim_block(Block block, size_t used);
// Copies `size` bytes out of a block, and gives back its pages as it goes. Their content is lost.
void move_pages(u8* from, u8* to, size_t size);
// Frees a block or, with `keep_for_reuse`, may keep its pages for a later `allocate_block`.
void free_block(Block block, bool keep_for_reuse);

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept { return swap(other), *this; }
  ~Buffer() { free_block(block_, reusable_); }

  // Returns a table of fixed size, all zero.
  static Buffer zeros(size_t size) {
    Buffer buffer;
    buffer.block_ = allocate_block(size * sizeof(T), true);
    buffer.size_ = size;
    buffer.reusable_ = false;
    return buffer;
  }

  T* data() { return static_cast<T*>(block_.memory); }
  const T* data() const { return static_cast<const T*>(block_.memory); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }
  size_t size() const { return size_; }

  // Makes room for `more` elements and returns the end, without changing the size.
  ST_INLINE T* room(size_t more) {
    if (ST_UNLIKELY((size_ + more) * sizeof(T) >= block_.ready)) grow(size_ + more + 1);
    return end();
  }
  // Makes sure that the elements do not move until there are `size`. It touches no new page.
  void reserve(size_t size) {
    if (size * sizeof(T) > block_.bytes)
      block_ = grow_block(block_, size_ * sizeof(T), std::max(size * sizeof(T), 2 * block_.bytes));
  }
  // Faults in the pages of all elements, for a table that is about to be written all over.
  void prefault() { fill_block(block_, size_ * sizeof(T)); }
  // Takes the elements written since `room`, up to `end`.
  ST_INLINE void commit(const T* end) { size_ = end - data(); }

  // Adds `more` elements without setting them, and returns the first.
  ST_INLINE T* extend(size_t more) {
    T* first = room(more);
    size_ += more;
    return first;
  }
  ST_INLINE void push_back(const T& value) { *extend(1) = value; }
  ST_INLINE void append(const T* values, size_t count) {
    std::copy_n(values, count, extend(count));
  }
  // Replaces the content with `size` elements that are not set, and returns the first.
  ST_INLINE T* reset(size_t size) { return clear(), extend(size); }
  ST_INLINE void clear() { size_ = 0; }
  void trim(size_t used) { trim_block(block_, used * sizeof(T)); }

 private:
  void swap(Buffer& other) {
    std::swap(block_, other.block_);
    std::swap(size_, other.size_);
    std::swap(reusable_, other.reusable_);
  }

  __attribute__((noinline)) void grow(size_t size) {
    reserve(size);
    prepare_block(block_, size * sizeof(T));
  }

  Block block_;
  size_t size_ = 0;
  bool reusable_ = true;
};

}  // namespace streamtok
