#include "base/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

#include "base/pages.h"

namespace streamtok {
namespace {

constexpr size_t kLargestHeldTwice = 16 << 20, kLargestKept = 64 << 20;
constexpr std::align_val_t kCacheLine{64};

// Each holds a free block that starts with its own description. There is no lock, which a fork
// could leave held.
std::atomic<void*> kept[4];

bool is_mapped(const Block& block) { return block.bytes >= kHugePage; }

void keep(void* memory) {
  for (auto& slot : kept)
    if (!(memory = slot.exchange(memory))) return;
  munmap(memory, load<Block>(memory).bytes);
}

// Returns a kept block whose size lies between the two, or an empty one.
Block take_kept(size_t least, size_t most) {
  for (auto& slot : kept) {
    void* memory = slot.exchange(nullptr);
    if (!memory) continue;
    const auto block = load<Block>(memory);
    if (least <= block.bytes && block.bytes <= most) return block;
    if (void* other = slot.exchange(memory)) keep(other);
  }
  return {};
}

// Gives a mapped block more pages without copying it. Returns false if the system cannot.
bool extend_in_place(Block& block, size_t bytes) {
  bytes = whole_huge_pages(bytes);
  void* place = remap_pages(block.memory, block.bytes, bytes);
  if (place) block.memory = place, block.bytes = bytes;
  return place;
}

}  // namespace

Block allocate_block(size_t bytes, bool zeroed) {
  if (bytes < kHugePage) {
    void* memory = operator new(bytes, kCacheLine);
    return {zeroed ? std::memset(memory, 0, bytes) : memory, bytes, bytes};
  }
  if (!zeroed) {
    if (const Block block = take_kept(bytes, 2 * bytes); block.memory) return block;
    if (Block larger = take_kept(bytes, 4 * bytes); larger.memory) {
      larger.ready = std::min(larger.ready, whole_huge_pages(2 * bytes));
      trim_block(larger, larger.ready);
      return larger;
    }
    Block smaller = take_kept(bytes / 2, bytes);
    bytes += bytes / 4;  // costs nothing until touched, and fits a later, larger batch
    if (smaller.memory && extend_in_place(smaller, bytes)) return smaller;
    free_block(smaller, true);
  }
  bytes = whole_huge_pages(bytes);
  return {map_pages(bytes), bytes, 0};
}

Block grow_block(Block block, size_t used, size_t bytes) {
  if (is_mapped(block) && extend_in_place(block, bytes)) return block;
  Block larger = allocate_block(bytes, false);
  prepare_block(larger, used);
  if (used) std::memcpy(larger.memory, block.memory, used);
  free_block(block, false);
  return larger;
}

void prepare_block(Block& block, size_t bytes) {
  if (bytes <= block.ready) return;
  fault_in(block.memory, block.bytes, block.ready);
  block.ready = whole_huge_pages(bytes);
}

void fill_block(Block& block, size_t bytes) {
  while (block.ready < bytes) prepare_block(block, block.ready + 1);
}

void trim_block(Block block, size_t used) {
  used = whole_huge_pages(used);
  if (is_mapped(block) && used < block.bytes)
    madvise(static_cast<u8*>(block.memory) + used, block.bytes - used, MADV_DONTNEED);
}

void move_pages(u8* from, u8* to, size_t size) {
  for (size_t at = 0; at < size; at += kHugePage) {
    std::memcpy(to + at, from + at, std::min(kHugePage, size - at));
    if (size > kLargestHeldTwice && size - at >= kHugePage) trim_block({from + at, kHugePage}, 0);
  }
}

void free_block(Block block, bool keep_for_reuse) {
  if (!is_mapped(block)) {
    operator delete(block.memory, kCacheLine);
  } else if (keep_for_reuse && block.bytes <= kLargestKept) {
    store(block.memory, block);
    keep(block.memory);
  } else {
    munmap(block.memory, block.bytes);
  }
}

}  // namespace streamtok
