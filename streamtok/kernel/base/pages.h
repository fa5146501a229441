// Gets memory from the operating system, in whichever size of page is cheaper there.
//
// A huge page is usually ten times cheaper to fault in than its 512 small ones. But the system may
// have to compact memory to find one, and a virtual machine that returns free memory to its host
// must fetch all of it again, while small pages are still at hand. So faults are timed, and after a
// slow one the process takes small pages for a while.
#pragma once

#include "base/types.h"

namespace streamtok {

constexpr size_t kHugePage = 2 << 20;

constexpr size_t whole_huge_pages(size_t bytes) { return bytes + -bytes % kHugePage; }

// Maps `bytes` of zeros, a multiple of kHugePage, which take no memory until they are touched.
void* map_pages(size_t bytes);
// Moves a mapping's pages to the start of a larger one. Returns null if the system cannot.
void* remap_pages(void* mapping, size_t bytes, size_t new_bytes);
// Faults in the kHugePage bytes from `offset`, and sets the page size for the rest of the mapping.
void fault_in(void* mapping, size_t bytes, size_t offset);

}  // namespace streamtok
