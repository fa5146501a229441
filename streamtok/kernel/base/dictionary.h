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
      if (i + 16 < entries_.ids.size()) prefetch(hash_of(entries_.tokens[i + 16]));
      const u64 hash = hash_of(entries_.tokens[i]);
      Slot& slot = slots_[locate(entries_.tokens[i], hash)];
      has_repeats_ |= slot.entry != 0;
      slot = {static_cast<u32>(hash), i + 1};
    }
  }

  const Entries& entries() const { return entries_; }
  bool has_repeats() const { return has_repeats_; }

  static u64 hash_of(string_view text) { return hash_bytes(bytes_of(text), text.size()); }
  void prefetch(u64 hash) const { __builtin_prefetch(&slots_[reduce(hash, slots_.size())]); }

  int32_t find(string_view text) const { return find(text, hash_of(text)); }
  int32_t find(string_view text, u64 hash) const {
    const u32 entry = slots_[locate(text, hash)].entry;
    return entry ? entries_.ids[entry - 1] : kNoId;
  }

  // Finds a few strings a phase at a time, so that their cache misses overlap.
  static constexpr size_t kAtOnce = 192;
  void find(const string_view* texts, size_t count, int32_t* ids) const {
    u64 hashes[kAtOnce];
    u32 entries[kAtOnce];  // the likeliest, counted from 1
    for (size_t i = 0; i < count; ++i) prefetch(hashes[i] = hash_of(texts[i]));
    for (size_t i = 0; i < count; ++i) {
      entries[i] = slots_[locate(hashes[i], [](u32) { return true; })].entry;
      if (!entries[i]) continue;
      entries_.tokens.prefetch(entries[i] - 1);
      __builtin_prefetch(&entries_.ids[entries[i] - 1]);
    }
    for (size_t i = 0; i < count; ++i)
      if (entries[i]) __builtin_prefetch(entries_.tokens[entries[i] - 1].data());
    for (size_t i = 0; i < count; ++i) {
      const bool is_right = entries[i] && entries_.tokens[entries[i] - 1] == texts[i];
      ids[i] = is_right     ? entries_.ids[entries[i] - 1]
               : entries[i] ? find(texts[i], hashes[i])
                            : kNoId;
    }
  }

 private:
  struct Slot {
    u32 tag;
    u32 entry;  // counted from 1; 0 is a free slot
  };

  // Returns the slot that holds the text, or else the free one where it would go.
  size_t locate(string_view text, u64 hash) const {
    return locate(hash, [&](u32 entry) { return entries_.tokens[entry] == text; });
  }
  template <class IsSought>
  ST_INLINE size_t locate(u64 hash, IsSought is_sought) const {
    for (size_t i = reduce(hash, slots_.size());; i = i + 1 < slots_.size() ? i + 1 : 0) {
      const Slot slot = slots_[i];
      if (!slot.entry) return i;
      if (slot.tag == static_cast<u32>(hash) && is_sought(slot.entry - 1)) return i;
    }
  }

  Entries entries_;
  std::vector<Slot> slots_;
  bool has_repeats_ = false;
};

}  // namespace streamtok
