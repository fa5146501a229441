#include "base/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

namespace streamtok {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kLargestCopied = 16 << 20, kLargestKept = 64 << 20;
constexpr std::align_val_t kCacheLine{64};

// Each holds a free block that starts with its own size. There is no lock, which a fork could
// leave held.
std::atomic<void*> kept[4];

void* map_pages(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  u8* aligned = static_cast<u8*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(aligned + bytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return aligned;
}

void keep(void* memory) {
  for (auto& slot : kept)
    if (!(memory = slot.exchange(memory))) return;
  munmap(memory, load<size_t>(memory));
}

Block take_kept(size_t bytes) {
  for (auto& slot : kept) {
    void* memory = slot.exchange(nullptr);
    if (!memory) continue;
    const size_t size = load<size_t>(memory);
    if (bytes <= size && size <= 2 * bytes) return {memory, size};
    if (void* other = slot.exchange(memory)) keep(other);
  }
  return {};
}

}  // namespace

Block allocate_block(size_t bytes, bool zeroed) {
  if (bytes < kHugePage) {
    void* memory = operator new(bytes, kCacheLine);
    return {zeroed ? std::memset(memory, 0, bytes) : memory, bytes};
  }
  if (!zeroed) {
    if (const Block block = take_kept(bytes); block.memory) return block;
    bytes += bytes / 4;  // costs nothing until touched, and fits a later, larger batch
  }
  bytes += -bytes % kHugePage;
  return {map_pages(bytes), bytes};
}

Block grow_block(Block block, size_t used, size_t bytes) {
#ifdef MREMAP_FIXED
  // Moving the pages of a very large block saves holding its content twice.
  if (block.bytes > kLargestCopied) {
    bytes += -bytes % kHugePage;
    void* place = map_pages(bytes);
    if (mremap(block.memory, block.bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place)
      return {place, bytes};
    // The place may be unmapped by now, and even another thread's, so it is left alone.
  }
#endif
  const Block larger = allocate_block(bytes, false);
  if (used) std::memcpy(larger.memory, block.memory, used);
  free_block(block, false);
  return larger;
}

void trim_block(Block block, size_t used) {
  used += -used % kHugePage;
  if (block.bytes >= kHugePage && used < block.bytes)
    madvise(static_cast<u8*>(block.memory) + used, block.bytes - used, MADV_DONTNEED);
}

void move_pages(u8* from, u8* to, size_t size) {
  for (size_t at = 0; at < size; at += kHugePage) {
    std::memcpy(to + at, from + at, std::min(kHugePage, size - at));
    if (size > kLargestCopied && size - at >= kHugePage) trim_block({from + at, kHugePage}, 0);
  }
}

void free_block(Block block, bool keep_for_reuse) {
  if (block.bytes < kHugePage) {
    operator delete(block.memory, kCacheLine);
  } else if (keep_for_reuse && block.bytes <= kLargestKept) {
    store(block.memory, block.bytes);
    keep(block.memory);
  } else {
    munmap(block.memory, block.bytes);
  }
}

}  // namespace streamtok
