// Declares the models, which turn words into tokens.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/buffer.h"
#include "base/code_table.h"
#include "base/strings.h"
#include "vector/isa.h"

namespace streamtok {

struct Token {
  int32_t id;
  u32 start, end;  // bytes of its word
};

struct Word {
  const u8* bytes;  // never empty; 32 bytes past the end can be read
  u32 size;
  u32 first, count;  // its tokens, once encoded
  int64_t row;

  string_view text() const { return view_of(bytes, size); }
};

// One thread's scratch memory for a model. It takes many words at a time, so that the cache
// misses of one can overlap those of the others.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void encode(Word* words, size_t count, Buffer<Token>& tokens) = 0;
};

// A model's tables. They are immutable, and shared between threads.
class Model {
 public:
  virtual ~Model() = default;
  virtual std::unique_ptr<Runner> runner(bool exact_offsets, Isa isa) const = 0;

  int32_t largest_id = 0;
  bool is_random = false;       // its answers must not be remembered
  u32 longest_kept = ~0u;       // longer texts seldom come twice, and are not worth remembering
  u32 longest_word_kept = ~0u;  // the same for the words of a chunk that has several
  int32_t varied_id = kNoId;    // a token whose string is the text that it covers
};

// The token for what is not in the vocabulary. Without one, such text raises `error`.
struct Unknown {
  int32_t id = kNoId;
  std::string error;

  int32_t id_for(const Word& word) const {
    if (id == kNoId) throw TextError(error, word.row);
    return id;
  }
};

using ByteIds = std::array<int32_t, 256>;  // kNoId for a byte that has no token

// Whether every byte of the text has a token.
inline bool covers(const ByteIds& ids, string_view text) {
  return std::all_of(text.begin(), text.end(), [&](u8 byte) { return ids[byte] != kNoId; });
}

// Returns a runner that calls `encode(word, tokens)` for one word at a time.
template <class Encode>
std::unique_ptr<Runner> word_by_word(Encode encode) {
  struct WordRunner final : Runner {
    Encode encode_word;
    explicit WordRunner(Encode encode) : encode_word(std::move(encode)) {}

    void encode(Word* words, size_t count, Buffer<Token>& tokens) override {
      for (Word* word = words; word < words + count; ++word) {
        word->first = tokens.size();
        encode_word(*word, tokens);
        word->count = tokens.size() - word->first;
      }
    }
  };
  return std::make_unique<WordRunner>(std::move(encode));
}

struct BpeSpec {
  std::vector<int32_t> merges;  // left, right, product; in order of rank
  // With `chars` a word starts as characters, each 1 + its id there, and `bytes` is the fallback.
  // Without, it starts as `bytes`.
  std::optional<CodeTable> chars;
  ByteIds bytes;
  Entries vocabulary;  // with `chars`, needed only for affixes and `ignore_merges`
  std::string prefix, suffix;
  std::optional<Unknown> unknown;  // without it, unknown characters are dropped
  bool fuse_unknown = false;
  bool ignore_merges = false;
  bool replay_queue = false;  // two different merges at one place can have the same product
  double dropout = 0;
  // Where merges share ranks: by id, the rank of those that make it. It needs `replay_queue`.
  std::vector<u32> product_ranks;
};

using ModelPtr = std::unique_ptr<Model>;

ModelPtr bpe_model(BpeSpec spec);
ModelPtr wordlevel_model(Entries vocabulary, Unknown unknown);
ModelPtr wordpiece_model(const Entries& vocabulary, Unknown unknown, const std::string& prefix,
                         size_t max_chars);
ModelPtr unigram_model(const Entries& pieces, std::vector<double> scores, Unknown unknown,
                       const ByteIds& fallback, bool float32_sums);

}  // namespace streamtok
