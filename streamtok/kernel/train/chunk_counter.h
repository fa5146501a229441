// Counts the words of texts. Most chunks of a text have been seen before, so chunks are counted
// first, and one pass through the normalizer and the pre-tokenizer serves many sightings.
#pragma once

#include <functional>

#include "train/chunk_cache.h"
#include "train/word_table.h"
#include "words.h"

namespace streamtok::train {

class ChunkCounter {
 public:
  // Called to empty the table of words when it is full.
  using Spill = std::function<void()>;

  // The program and the table must outlive the counter. `limit` bounds the chunks held back.
  ChunkCounter(const Program& program, WordTable& words, size_t limit);

  // Counts the words of some rows. Row i lies between starts[i] and starts[i + 1], and counts
  // times[i] times. Throws TextError for a bad row before anything is counted.
  void count(const u8* data, const int64_t* starts, const u64* times, size_t rows,
             const Spill& spill);

  // Adds the words of the chunks that were held back.
  void flush(const Spill& spill);

 private:
  void split(string_view chunk, u8 place, u64 count, const Spill& spill);
  void add_waiting(const Spill& spill);

  const Program& program_;
  WordTable& words_;
  WordSplitter splitter_;
  ChunkCache chunks_;
  WordList waiting_;  // words enter the table in groups, so that their cache misses overlap
};

}  // namespace streamtok::train
