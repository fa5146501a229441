// Finds the tokens that a text starts with: a double array over bytes.
#pragma once

#include "base/strings.h"

namespace streamtok {

class Trie {
 public:
  using Node = u32;
  static constexpr Node kRoot = 0;

  explicit Trie(const Entries& entries);

  // Follows one byte. On failure `node` is spoilt.
  ST_INLINE bool step(Node& node, u8 byte) const {
    const Node parent = node;
    node = units_[parent].base + byte;
    return units_[node].parent == parent;
  }
  ST_INLINE int32_t id(Node node) const { return units_[node].id; }

  bool walk(Node& node, string_view text) const {
    for (const u8 byte : text)
      if (!step(node, byte)) return false;
    return true;
  }

  struct Match {
    int32_t id = kNoId;
    const u8* end = nullptr;
  };

  // Returns the longest token that is the path to `node` and then one or more bytes from `at`.
  ST_INLINE Match longest(Node node, const u8* at, const u8* end) const {
    Match match;
    while (at < end && step(node, *at++)) match = id(node) == kNoId ? match : Match{id(node), at};
    return match;
  }

 private:
  static constexpr Node kFree = ~0u;
  struct Unit {
    u32 base = 0;
    Node parent = kFree;
    int32_t id = kNoId;
  };

  u32 find_base(const std::vector<u8>& labels, size_t& first_free);

  std::vector<Unit> units_;
};

}  // namespace streamtok
