#include "base/pages.h"

#include <sys/mman.h>

#include <atomic>
#include <ctime>
#include <new>

namespace streamtok {
namespace {

#ifdef __linux__
constexpr int kPopulateWrite =
    23;  // of Linux 5.14, and not in the headers that wheels are built on
// 512 small pages take less than half of this.
constexpr double kSlowFaultSeconds = 0.0015;
constexpr double kSecondsBetweenTrials = 10;

std::atomic<double> next_trial{0};

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// Returns whether it asked for huge pages.
bool advise_page_size(void* mapping, size_t bytes) {
  const bool is_huge = seconds_on(CLOCK_MONOTONIC) >= next_trial;
  madvise(mapping, bytes, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return is_huge;
}
#endif

}  // namespace

void* map_pages(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  u8* aligned = static_cast<u8*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(aligned + bytes, kHugePage - lead);
#ifdef __linux__
  advise_page_size(aligned, bytes);
#endif
  return aligned;
}

#ifdef __linux__
void* remap_pages(void* mapping, size_t bytes, size_t new_bytes) {
  void* place = map_pages(new_bytes);
  // After a failure the place may be unmapped, and even another thread's, so it is left alone.
  const bool is_moved =
      mremap(mapping, bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place;
  return is_moved ? place : nullptr;
}

void fault_in(void* mapping, size_t bytes, size_t offset) {
  const bool is_huge = advise_page_size(mapping, bytes);
  const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  madvise(static_cast<u8*>(mapping) + offset, kHugePage, kPopulateWrite);
  if (!is_huge || seconds_on(CLOCK_THREAD_CPUTIME_ID) - start < kSlowFaultSeconds) return;
  next_trial = seconds_on(CLOCK_MONOTONIC) + kSecondsBetweenTrials;
  advise_page_size(mapping, bytes);
}
#else
void* remap_pages(void*, size_t, size_t) { return nullptr; }
void fault_in(void*, size_t, size_t) {}
#endif

}  // namespace streamtok
