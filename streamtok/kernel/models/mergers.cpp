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

ST_INLINE MergeTable::Probe probe_at(const MergeTable& table, const Node* nodes, u32 position) {
  return table.probe(nodes[position].id, nodes[nodes[position].next].id);
}

// The compiler's vector types become AVX2, SSE2 or NEON, as the calling function allows.
ST_INLINE u32 smallest(const u32* keys, u32 blocks) {
  using Eight = int32_t __attribute__((vector_size(32)));
  using Four = int32_t __attribute__((vector_size(16)));
  // Keys are not aligned, and Clang does not heed an alias that says so.
  const auto read_block = [&](Eight& smaller) {
    Eight low, high;
    std::memcpy(&low, keys, sizeof low);
    std::memcpy(&high, keys + 8, sizeof high);
    smaller = low < high ? low : high;
    keys += 16;
  };
  Eight eight, next;
  read_block(eight);
  while (--blocks) {
    read_block(next);
    eight = next < eight ? next : eight;
  }
  const auto least = [](Four a, Four b) { return a < b ? a : b; };
  Four four = least(Four{eight[0], eight[1], eight[2], eight[3]},
                    Four{eight[4], eight[5], eight[6], eight[7]});
  four = least(four, Four{four[2], four[3], four[0], four[1]});
  return least(four, Four{four[1], four[0], four[3], four[2]})[0];
}

}  // namespace

void BatchMerger::add(const MergeTable& table, const Node* nodes, u32 first, u32 size) {
  const u32 first_key = keys_.size();
  add(first, size);
  Update* updates = updates_.extend(size - 1);
  for (u32 at = 0; at + 1 < size; ++at) {
    updates[at] = {table.probe(nodes[first + at].id, nodes[first + at + 1].id), first_key + at, at};
    __builtin_prefetch(updates[at].probe.slot);
  }
}

// Words of one length stay together, so that the loop over their blocks is predictable.
void BatchMerger::sort_words() {
  u32 starts[kLongest / kBlock + 3] = {};
  for (const ShortWord& word : words_) ++starts[word.blocks + 1];
  for (size_t i = 1; i < std::size(starts); ++i) starts[i] += starts[i - 1];
  ShortWord* sorted = sorted_.reset(words_.size());
  for (const ShortWord& word : words_) sorted[starts[word.blocks]++] = word;
}

void BatchMerger::rounds(const MergeTable& table, Node* all_nodes) {
  ShortWord *words = sorted_.begin(), *end = sorted_.end();
  Update* update = updates_.room(2 * sorted_.size());
  Update* const updates = updates_.begin();
  u32* keys = keys_.data();
  while (words < end) {
    for (const Update* done = updates; done < update; ++done)
      keys[done->key] = key(done->probe.rank(), done->position);

    ShortWord* live = words;
    for (const ShortWord* word = words; word < end; ++word) {
      const u32 best = smallest(keys + word->keys, word->blocks);
      *live = *word;
      live->best = best;
      table.prefetch_product(best >> 8);
      live += best < key(kNoRank, 0);
    }
    end = live;

    update = updates;
    for (const ShortWord* word = words; word < end; ++word) {
      Node* nodes = all_nodes + word->nodes;
      const u32 position = word->best & 0xFF, first_key = word->keys;
      keys[first_key + join(nodes, position, table.product(word->best >> 8))] = kNoKey;
      for (const u32 at : {nodes[position].previous, position}) {
        *update = {probe_at(table, nodes, at), first_key + at, at};
        __builtin_prefetch(update++->probe.slot);
      }
    }
  }
}

void BatchMerger::rounds_avx2(const MergeTable& table, Node* nodes) { rounds(table, nodes); }

void BatchMerger::merge(const MergeTable& table, Node* nodes, Isa isa) {
  sort_words();
  if (isa == Isa::kAvx2)
    rounds_avx2(table, nodes);
  else
    rounds(table, nodes);
  words_.clear();
  keys_.clear();
  updates_.clear();
}

// A key is a rank and then its place among 16 siblings, so the smallest also says where it is.
void TreeMerger::set(u32 position, u32 rank) {
  for (const size_t level : levels_) {
    u32* siblings = &keys_[level + (position & ~15u)];
    const u32 key = rank << 4 | (position & 15);
    if (std::exchange(siblings[position & 15], key) == key) return;
    rank = smallest(siblings, 1) >> 4;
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
                       : levels_.size() == 1 ? probe_at(table, nodes, i).rank()
                                             : smallest(&keys_[below + i * 16], 1) >> 4;
      keys[i] = rank << 4 | (i & 15);
    }
    if (count == 1) break;
  }
  for (u32 rank; (rank = keys_[levels_.back()] >> 4) != kNoRank;) {
    u32 position = 0;
    for (size_t level = levels_.size() - 1; level--;)
      position = position * 16 + (smallest(&keys_[levels_[level] + position * 16], 1) & 15);
    set(join(nodes, position, table.product(rank)), kNoRank);
    for (const u32 at : {nodes[position].previous, position})
      set(at, probe_at(table, nodes, at).rank());
  }
}

void QueueMerger::merge(const MergeTable& table, Node* nodes, u32 size, double dropout) {
  const auto push = [&](u64 entry) {
    queue_.push_back(entry);
    std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
  };
  const auto offer = [&](u32 position) {
    const u64 rank = probe_at(table, nodes, position).rank();
    if (rank != kNoRank) push(rank << 32 | position);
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

    const u32 position = entry, product = table.product(entry >> 32);
    const u32 rank = probe_at(table, nodes, position).rank();
    if (rank == kNoRank || table.product(rank) != product) continue;
    nodes[join(nodes, position, product)].id = MergeTable::kNoSymbol;
    offer(nodes[position].previous);
    offer(position);
  }
}

}  // namespace streamtok
