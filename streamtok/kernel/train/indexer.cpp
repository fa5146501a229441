#include "train/indexer.h"

#include <algorithm>

#include "train/neighbours.h"

namespace streamtok::train {
namespace {

constexpr u32 kAhead = 24;

// A pair's entry in a table, in the first pass over the cells and in the second.
struct Entry {
  union {
    u64 count;
    u32* cursor;
  };
  u32 size;
};

}  // namespace

size_t Indexer::table_bytes() const {
  return (in_use.size() + 1) * (in_use.size() + 1) * sizeof(Entry);
}

void Indexer::by_table(Team& team, size_t lanes, size_t most_places) const {
  const u32 ids = static_cast<u32>(in_use.size()), width = ids + 1;  // the last stands for the gap
  std::vector<Buffer<Entry>> tables(lanes);
  const auto each_pair = [&](size_t lane, auto visit) {
    const auto border = [&](size_t at) {
      return static_cast<u32>(1 + (cells.size() - 1) * u64{at} / lanes);
    };
    Entry* const table = tables[lane].data();
    cells.each_stretch(
        border(lane), border(lane + 1), [=, &cells = cells](u32 from, u32 to, u64 weight) {
          size_t left = std::min(cells[from - 1], ids);
          for (u32 cell = from; cell < to; ++cell) {
            const size_t right = std::min(cells[cell], ids);
            visit(table[std::exchange(left, right) * width + right], cell - 1, weight);
          }
        });
  };
  team.run(lanes, [&](size_t lane) {
    tables[lane] = Buffer<Entry>::zeros(size_t{width} * width);
    each_pair(lane, [](Entry& entry, u32, u64 weight) { entry.count += weight, ++entry.size; });
  });

  // No more pairs than this can be tracked, and the one after them is the floor.
  const size_t wanted = pairs.limit() / 2 + 1;
  std::vector<Rank> ranks;
  const auto is_better = [](const Rank& a, const Rank& b) { return b < a; };
  const auto keep_best = [&] {
    if (ranks.size() <= wanted) return;
    std::nth_element(ranks.begin(), ranks.begin() + wanted, ranks.end(), is_better);
    ranks.resize(wanted);
  };
  for (u32 left = 0; left < ids; ++left) {
    for (u32 right = 0; right < width; ++right) {
      u64 count = 0;
      for (auto& table : tables) count += table[size_t{left} * width + right].count;
      if (count) in_use[left] = true;
      if (count && right < ids && may_join(left, right)) {
        ranks.push_back({count, pair_key(left, right)});
      }
    }
    if (ranks.size() > 2 * wanted) keep_best();
  }
  keep_best();
  std::sort(ranks.begin(), ranks.end(), is_better);

  for (auto& table : tables) {
    for (Entry& entry : table) entry.cursor = nullptr;
  }
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (pairs.listed() > most_places || i + 1 == wanted) {
      pairs.set_floor(ranks[i]);
      break;
    }
    const size_t at = size_t{ranks[i].left()} * width + ranks[i].right();
    u32 size = 0;
    for (auto& table : tables) size += table[at].size;
    u32* cursor = pairs.track(ranks[i], size);
    for (auto& table : tables) table[at].cursor = std::exchange(cursor, cursor + table[at].size);
  }
  team.run(lanes, [&](size_t lane) {
    each_pair(lane, [](Entry& entry, u32 cell, u64) {
      if (entry.cursor) *entry.cursor++ = cell;
    });
  });
}

void Indexer::by_groups() const {
  const auto each_token = [this](auto visit) {
    for (u32 cell = 1; cell < cells.size(); ++cell) {
      if (cells[cell] != Cells::kGap) visit(cells[cell], cell);
    }
  };
  std::vector<Places> groups(in_use.size());
  each_token([&](u32 id, u32) { ++groups[id].size; });
  for (Places& group : groups) {
    if (group.size > 0) group.cells.reset(new u32[std::exchange(group.size, 0)]);
  }
  each_token([&](u32 id, u32 cell) { groups[id].cells[groups[id].size++] = cell; });

  Neighbours followers;
  followers.resize(groups.size());
  for (u32 id = 0; id < groups.size(); ++id) {
    const Places group = std::move(groups[id]);
    if (group.size > 0) in_use[id] = true;
    const auto each_follower = [&](auto visit) {
      for (u32 i = 0; i < group.size; ++i) {
        if (i + kAhead < group.size) cells.prefetch(group.cells[i + kAhead] + 1);
        visit(cells[group.cells[i] + 1], group.cells[i]);
      }
    };
    each_follower([&](u32 next, u32 cell) { followers.note(next, cells.weight(cell)); });
    for (u32 next : followers.seen()) {
      auto& [count, cursor, size] = followers[next];
      if (may_join(id, next)) cursor = pairs.track({count, pair_key(id, next)}, size);
    }
    each_follower([&](u32 next, u32 cell) { followers.list(next, cell); });
    followers.reset();
    pairs.trim();
  }
}

}  // namespace streamtok::train
