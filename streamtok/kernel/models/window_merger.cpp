#include "models/window_merger.h"

namespace streamtok {

// Merges the window, unless it equals the last, as most do in a long run of one character.
void WindowMerger::merge_symbols(const MergeTable& table) {
  const u32 size = symbols_.size();
  const auto has_id = [](const Token& symbol, int32_t id) { return symbol.id == id; };
  if (std::equal(symbols_.begin(), symbols_.end(), merged_.begin(), merged_.end(), has_id)) return;
  merged_.clear();
  Node* nodes = nodes_.reset(size + 1);
  for (u32 i = 0; i < size; ++i) nodes[i].id = symbols_[i].id, nodes[i].start = i;
  link_ring(nodes, size, size);
  tree_.merge(table, nodes, size);
  for (const Token& symbol : symbols_) merged_.push_back(symbol.id);
}

bool WindowMerger::merge_window(const MergeTable& table, size_t margin, Buffer<Token>& tokens) {
  const u32 size = symbols_.size();
  if (!size) return true;
  const Token* symbols = symbols_.data();
  merge_symbols(table);
  const Node* nodes = nodes_.data();
  if (anchor_size_ && nodes[0].next != anchor_size_) return false;

  u32 stop = size;
  if (margin) {
    while (stop + margin > size && stop) stop = nodes[stop].previous;
    if (stop) stop = nodes[stop].previous;
    if (stop) anchor_size_ = nodes[stop].next - stop;
  }
  for (u32 at = 0; at < stop; at = nodes[at].next) {
    Token token{static_cast<int32_t>(nodes[at].id), ~0u, 0};
    for (u32 i = at; i < nodes[at].next; ++i) {
      token.start = std::min(token.start, symbols[i].start);
      token.end = std::max(token.end, symbols[i].end);
    }
    tokens.push_back(token);
  }
  if (stop) symbols_.commit(std::copy(symbols + stop, symbols + size, symbols_.begin()));
  full_size_ = std::max(kMarginsInWindow * margin_, 2 * symbols_.size());
  return true;
}

}  // namespace streamtok
