#include "steps/long_tokens.h"

#include <algorithm>

namespace streamtok {
namespace {

Entries reversed_long(const Entries& entries, size_t short_bytes) {
  Entries found;
  for (size_t i = 0; i < entries.ids.size(); ++i) {
    const string_view token = entries.tokens[i];
    if (token.size() <= short_bytes) continue;
    found.tokens.push_back(std::string(token.rbegin(), token.rend()));
    found.ids.push_back(entries.ids[i]);
  }
  return found;
}

}  // namespace

LongTokens::LongTokens(const Entries& entries, size_t short_bytes)
    : LongTokens(reversed_long(entries, short_bytes)) {}

// Builds the automaton. A state's fallback is shorter than it is, so all tokens are followed a byte
// at a time.
LongTokens::LongTokens(const Entries& reversed) : trie_(reversed), states_(1) {
  struct Walk {
    string_view token;
    Trie::Node node;
  };
  std::vector<Walk> walks;
  for (size_t i = 0; i < reversed.ids.size(); ++i)
    walks.push_back({reversed.tokens[i], Trie::kRoot});
  while (!walks.empty()) {
    const u32 size = ++reach_;
    for (auto& [token, node] : walks) {
      const u8 byte = token[size - 1];
      const Trie::Node fallback = size == 1 ? Trie::kRoot : next(states_[node].fallback, byte);
      trie_.step(node, byte);
      if (node >= states_.size()) states_.resize(node + 1);
      const State& shorter = states_[fallback];
      states_[node] = trie_.id(node) == kNoId ? State{fallback, shorter.id, shorter.size}
                                              : State{fallback, trie_.id(node), size};
    }
    const auto is_done = [&](const Walk& walk) { return walk.token.size() == size; };
    walks.erase(std::remove_if(walks.begin(), walks.end(), is_done), walks.end());
  }
}

Trie::Node LongTokens::next(Trie::Node state, u8 byte) const {
  for (;; state = states_[state].fallback) {
    if (Trie::Node node = state; trie_.step(node, byte)) return node;
    if (state == Trie::kRoot) return state;
  }
}

// Finds the match, filling a new window if need be. A window is as long as the longest token, and
// reading starts as far again past its end.
Trie::Match LongTokens::longest(const u8* at, const u8* end, Window& window) const {
  if (!reach_) return {};
  if (!window.start || at >= window.start + window.states.size()) {
    const size_t left = end - at;
    window.start = at;
    window.states.resize(std::min(reach_, left));
    Trie::Node state = Trie::kRoot;
    for (size_t i = std::min(2 * reach_, left); i--;) {
      state = next(state, at[i]);
      if (i < reach_) window.states[i] = state;
    }
  }
  const State& state = states_[window.states[at - window.start]];
  return {state.id, at + state.size};
}

}  // namespace streamtok
