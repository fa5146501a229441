// Finds the best pairs of symbols in the cells, and where each starts.
#pragma once

#include <functional>

#include "train/cells.h"
#include "train/pair_queue.h"
#include "train/team.h"

namespace streamtok::train {

// Fills the queue from the cells. Each token must have one cell, and the queue must be empty.
struct Indexer {
  const Cells& cells;
  PairQueue& pairs;
  std::vector<bool>& in_use;  // gains each id that stands in a cell; its size is that of the ids
  std::function<bool(u32 left, u32 right)> may_join;

  // Counts pairs in a full table for each of `lanes` stretches of the cells, which are read in
  // order. It stops taking pairs once they have more than `most_places`.
  void by_table(Team& team, size_t lanes, size_t most_places) const;
  size_t table_bytes() const;

  // Counts pairs for any number of ids, by grouping the cells by symbol, then by the next symbol.
  void by_groups() const;
};

}  // namespace streamtok::train
