// Counts the words of texts. Most chunks of a text have been seen before, so chunks are counted
// first, and each distinct one goes through the normalizer and the pre-tokenizer only once.
#pragma once

#include <functional>
#include <vector>

#include "train/word_table.h"
#include "words.h"

namespace streamtok::train {

class ChunkCounter {
 public:
  // Called to empty the table of words when it is full.
  using Spill = std::function<void()>;

  // The program and the table must outlive the counter. `limit` bounds the chunks held back.
  ChunkCounter(const Program& program, WordTable& words, size_t limit);

  // Row i lies between starts[i] and starts[i + 1], and counts if valid[i].
  // Throws TextError for a bad row before anything is counted.
  void count(const u8* data, const int64_t* starts, const bool* valid, size_t rows,
             const Spill& spill);

  // Adds the words of the chunks that were held back.
  void flush(const Spill& spill);

 private:
  void count_chunk(string_view chunk, u8 place, const Spill& spill);
  void flush(u8 place, const Spill& spill);

  const Program& program_;
  WordTable& words_;
  WordSplitter splitter_;
  std::vector<WordTable> chunks_;  // by place
};

}  // namespace streamtok::train
