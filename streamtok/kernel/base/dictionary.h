// Finds the id of a whole string.
#pragma once

#include "base/hash.h"
#include "base/strings.h"

namespace streamtok {

class Dictionary {
 public:
  explicit Dictionary(Entries entries)
      : entries_(std::move(entries)), slots_(2 * entries_.ids.size() + 1) {
    for (u32 i = 0; i < entries_.ids.size(); ++i) {
      const u64 hash = hash_of(entries_.tokens[i]);
      slots_[locate(entries_.tokens[i], hash)] = {static_cast<u32>(hash), i + 1};
    }
  }

  static u64 hash_of(string_view text) { return hash_bytes(bytes_of(text), text.size()); }
  void prefetch(u64 hash) const { __builtin_prefetch(&slots_[reduce(hash, slots_.size())]); }

  int32_t find(string_view text) const { return find(text, hash_of(text)); }
  int32_t find(string_view text, u64 hash) const {
    const u32 entry = slots_[locate(text, hash)].entry;
    return entry ? entries_.ids[entry - 1] : kNoId;
  }

 private:
  struct Slot {
    u32 tag;
    u32 entry;  // counted from 1; 0 is a free slot
  };

  size_t locate(string_view text, u64 hash) const {
    for (size_t i = reduce(hash, slots_.size());; i = i + 1 < slots_.size() ? i + 1 : 0) {
      const Slot slot = slots_[i];
      if (!slot.entry) return i;
      if (slot.tag == static_cast<u32>(hash) && entries_.tokens[slot.entry - 1] == text) return i;
    }
  }

  Entries entries_;
  std::vector<Slot> slots_;
};

}  // namespace streamtok
