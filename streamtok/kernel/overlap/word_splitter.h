// Splits text into normalized words, and hashes each. pipeline/decontaminate/words.py defines them.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "base/code_table.h"

namespace streamtok::overlap {

// A word's hash, whose lowest bit says whether it counts as a whole word or as half of one.
using Word = u64;

ST_INLINE size_t halves_of(Word word) { return 1 + (word & 1); }

struct ByteSpan {
  int64_t start, end;
};

class WordSplitter {
 public:
  // A value of `chars` is a character's kind in three bits. The bits above are 0, or the place in
  // `forms` of the code points that it is replaced by, which end with a 0.
  WordSplitter(CodeTable chars, std::vector<u32> forms);

  // Appends the words of a text. Bytes that are not UTF-8 part words.
  void split(string_view text, Buffer<Word>& words) const;
  // Also appends where each word is in the text.
  void split(string_view text, Buffer<Word>& words, Buffer<ByteSpan>& spans) const;

 private:
  enum Kind : u32 { kGap, kLetter, kIdeograph, kUnspaced, kIgnored };

  template <bool kSpans>
  void run(string_view text, Buffer<Word>& words, Buffer<ByteSpan>* spans) const;

  CodeTable chars_;
  std::vector<u32> forms_;
  size_t longest_form_ = 1;
  u64 ascii_codes_[128], ascii_factors_[128];  // both 0 for a gap
};

}  // namespace streamtok::overlap
