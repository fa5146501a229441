// Large zeroed arrays, taken straight from the system.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <utility>

namespace streamtok::train {

// Only the pages that are written take memory, and all of them go back to the system on release,
// which the heap does not promise. A memory budget depends on both.
template <class T>
class Pages {
 public:
  Pages() = default;

  explicit Pages(size_t size) : size_(size) {
    if (size == 0) return;
    void* start = mmap(nullptr, size * sizeof(T), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(start, size * sizeof(T), MADV_HUGEPAGE);
#endif
    data_ = static_cast<T*>(start);
  }

  Pages(Pages&& other) noexcept { *this = std::move(other); }

  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }

  ~Pages() {
    if (data_) munmap(data_, size_ * sizeof(T));
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T& operator[](size_t i) const { return data_[i]; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace streamtok::train
