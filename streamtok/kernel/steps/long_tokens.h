// Finds where long tokens start, in time linear in the text, however they overlap themselves.
//
// Walking a trie from every byte would read a token's length each time. Instead the text is read
// once, backwards, by Aho and Corasick's automaton of the reversed tokens. Its state at a byte
// knows the longest token that starts there.
#pragma once

#include <vector>

#include "base/trie.h"

namespace streamtok {

class LongTokens {
 public:
  // Takes the entries that are longer than `short_bytes`.
  LongTokens(const Entries& entries, size_t short_bytes);

  // The answers for a stretch of one text.
  struct Window {
    const u8* start = nullptr;
    std::vector<Trie::Node> states;
  };

  // Returns the longest token that starts at `at`. For one window, `at` must not go back and `end`
  // must not change.
  Trie::Match longest(const u8* at, const u8* end, Window& window) const;

 private:
  struct State {
    Trie::Node fallback = Trie::kRoot;  // its longest proper suffix that is a state
    int32_t id = kNoId;                 // its longest suffix that is a token
    u32 size = 0;                       // of that token
  };

  explicit LongTokens(const Entries& reversed);
  Trie::Node next(Trie::Node state, u8 byte) const;

  Trie trie_;
  std::vector<State> states_;
  size_t reach_ = 0;  // the size of the longest token
};

}  // namespace streamtok
