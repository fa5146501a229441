// Merges a long word a window at a time, so that the memory needed stays in the cache.
//
// Tokens are what merging gives for their symbols if and only if each two neighbours are what it
// gives for theirs. For merges between two boundaries keep their order whatever lies outside, so
// the first merge to cross a boundary would also do so among the two tokens beside it.
//
// Each window therefore starts with the *anchor*, a token from well before the end of the last
// window. If the anchor comes out again, each two neighbours were made together in one window. If
// not, the word starts over with wider windows, and at worst with one.
#pragma once

#include "models/mergers.h"
#include "models/model.h"

namespace streamtok {

class WindowMerger {
 public:
  static constexpr size_t kLongWord = 8 << 10;  // in bytes; a shorter one fits the cache anyway

  // Appends a word's tokens. The table must be the same in every call. `each_symbol(add)` calls
  // `add(Token)` for the word's symbols, and may be asked to do so again.
  template <class EachSymbol>
  void merge(const MergeTable& table, Buffer<Token>& tokens, EachSymbol each_symbol) {
    const size_t first = tokens.size();
    for (margin_ = kFirstMargin;; margin_ *= kMarginsInWindow) {
      tokens.commit(tokens.begin() + first);
      symbols_.clear();
      anchor_size_ = 0;
      full_size_ = kMarginsInWindow * margin_;
      bool holds = true;
      each_symbol([&](Token symbol) {
        if (!holds) return;
        symbols_.push_back(symbol);
        if (symbols_.size() == full_size_) holds = merge_window(table, margin_, tokens);
      });
      if (holds && merge_window(table, 0, tokens)) return;
    }
  }

 private:
  static constexpr size_t kFirstMargin = 128, kMarginsInWindow = 32;

  // Adds the tokens before the next anchor, which ends at least `margin` symbols before the window
  // does. With no margin it adds all. Returns whether the present anchor came out again.
  bool merge_window(const MergeTable& table, size_t margin, Buffer<Token>& tokens);
  void merge_symbols(const MergeTable& table);

  Buffer<Token> symbols_;
  Buffer<int32_t> merged_;  // the symbols that `nodes_` were made from
  Buffer<Node> nodes_;
  TreeMerger tree_;
  size_t margin_ = 0, full_size_ = 0;
  u32 anchor_size_ = 0;  // in symbols; 0 until a token has been added
};

}  // namespace streamtok
