#include "models/mergers.h"

namespace streamtok {
namespace {

constexpr u32 kNoRank = MergeTable::kNoRank;

// Joins the node at `position` and the next. Returns where the next one was.
ST_INLINE u32 join(Node* nodes, u32 position, u32 product) {
  Node& left = nodes[position];
  const u32 gone = left.next;
  left.id = product;
  left.next = nodes[gone].next;
  nodes[left.next].previous = position;
  return gone;
}

ST_INLINE u32 rank_at(const MergeTable& table, const Node* nodes, u32 position) {
  return table.rank(nodes[position].id, nodes[nodes[position].next].id);
}

// Returns the smallest of 16 keys.
ST_INLINE u32 smallest(const u32* keys) {
  using Four = int32_t __attribute__((vector_size(16)));
  const auto least = [](Four a, Four b) { return a < b ? a : b; };
  Four four = least(least(load<Four>(keys), load<Four>(keys + 4)),
                    least(load<Four>(keys + 8), load<Four>(keys + 12)));
  four = least(four, Four{four[2], four[3], four[0], four[1]});
  return least(four, Four{four[1], four[0], four[3], four[2]})[0];
}

}  // namespace

void link_ring(Node* nodes, u32 size, u32 end) {
  for (u32 i = 0; i < size; ++i) nodes[i].previous = i - 1, nodes[i].next = i + 1;
  nodes[size] = {MergeTable::kNoSymbol, size - 1, 0, end};
  nodes[0].previous = size;
}

void read_ring(const Node* nodes, u32 size, Word& word, Buffer<Token>& tokens) {
  word.first = tokens.size();
  for (u32 at = 0; at < size; at = nodes[at].next)
    tokens.push_back(
        {static_cast<int32_t>(nodes[at].id), nodes[at].start, nodes[nodes[at].next].start});
  word.count = tokens.size() - word.first;
}

void merge_by_scanning(const MergeTable& table, Node* nodes, u32 size, u32 fewest) {
  constexpr u32 kPositionBits = 8, kNoKey = kNoRank << kPositionBits;
  const auto key_at = [&](u32 at) { return rank_at(table, nodes, at) << kPositionBits | at; };
  volatile u32 keys[kMostScanned + 1];  // or vector loads would wait for the stores of single keys
  for (u32 at = 0; at < size; ++at) keys[at] = key_at(at);
  for (u32 left = size; left > fewest; --left) {
    u32 best = kNoKey;
    for (u32 at = 0; at < size; ++at) best = std::min(best, u32{keys[at]});
    if (best == kNoKey) return;
    const u32 position = best % (1 << kPositionBits);
    keys[join(nodes, position, table.product(best >> kPositionBits))] = kNoKey;
    for (const u32 at : {nodes[position].previous, position}) keys[at] = key_at(at);
  }
}

// Sets a position's rank, and updates the tree above it. A key is a rank and then its place among
// 16 siblings, so the smallest also says where it is.
void TreeMerger::set(u32 position, u32 rank) {
  for (const size_t level : levels_) {
    u32* siblings = &keys_[level + (position & ~15u)];
    const u32 key = rank << 4 | (position & 15);
    if (std::exchange(siblings[position & 15], key) == key) return;
    rank = smallest(siblings) >> 4;
    position >>= 4;
  }
}

void TreeMerger::merge(const MergeTable& table, Node* nodes, u32 size) {
  keys_.clear();
  levels_.clear();
  for (size_t count = size + 1;; count = (count + 15) / 16) {
    const size_t below = levels_.empty() ? 0 : levels_.back(), padded = (count + 15) / 16 * 16;
    levels_.push_back(keys_.size());
    u32* keys = keys_.extend(padded);
    for (u32 i = 0; i < padded; ++i) {
      const u32 rank = i >= count            ? kNoRank
                       : levels_.size() == 1 ? rank_at(table, nodes, i)
                                             : smallest(&keys_[below + i * 16]) >> 4;
      keys[i] = rank << 4 | (i & 15);
    }
    if (count == 1) break;
  }
  for (u32 rank; (rank = keys_[levels_.back()] >> 4) != kNoRank;) {
    u32 position = 0;
    for (size_t level = levels_.size() - 1; level--;)
      position = position * 16 + (smallest(&keys_[levels_[level] + position * 16]) & 15);
    set(join(nodes, position, table.product(rank)), kNoRank);
    for (const u32 at : {nodes[position].previous, position}) set(at, rank_at(table, nodes, at));
  }
}

void QueueMerger::merge(const MergeTable& table, Node* nodes, u32 size, double dropout,
                        const std::vector<u32>& product_ranks) {
  const bool has_ties = !product_ranks.empty();
  const auto key_of = [&](u32 rank) -> u64 {
    return has_ties ? product_ranks.at(table.product(rank)) : rank;
  };
  const auto push = [&](u64 entry) {
    queue_.push_back(entry);
    std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
  };
  const auto offer = [&](u32 position) {
    const u32 rank = rank_at(table, nodes, position);
    if (rank != kNoRank) push(key_of(rank) << 32 | position);
  };
  skipped_.clear();
  for (u32 position = 0; position < size; ++position) offer(position);
  std::bernoulli_distribution is_dropped(dropout);
  while (!queue_.empty()) {
    std::pop_heap(queue_.begin(), queue_.end(), std::greater<>());
    const u64 entry = queue_.back();
    queue_.pop_back();
    if (dropout && is_dropped(random_)) {
      skipped_.push_back(entry);
      continue;
    }
    std::for_each(skipped_.begin(), skipped_.end(), push);
    skipped_.clear();

    const u32 position = entry, key = entry >> 32, rank = rank_at(table, nodes, position);
    if (rank == kNoRank) continue;
    const u32 product = table.product(rank);
    if (has_ties ? key_of(rank) != key : table.product(key) != product) continue;
    nodes[join(nodes, position, product)].id = MergeTable::kNoSymbol;
    offer(nodes[position].previous);
    offer(position);
  }
}

}  // namespace streamtok
