// Finds the tokens of the chunks that the memo lacks, by running the steps and the model.
#pragma once

#include "encode/memo.h"
#include "models/model.h"
#include "steps/flow.h"

namespace streamtok {

struct Options {
  Unit unit = Unit::kNone;
  bool words = false;      // number the words
  bool spellings = false;  // report token strings that the id does not determine
  bool skip_special = false;
  bool exact_offsets = false;
  bool whole_segments = false;  // no cuts and no chunk memo; for some words and spellings
  size_t memo_bytes = 0;
  bool words_span_cuts = false;  // every cut lies within a word, and not between two
};

struct Spelling {
  size_t token;
  std::string text;
};

struct Columns {
  Buffer<int32_t> ids;
  Buffer<Span> spans;
  Buffer<int32_t> words;
  std::vector<Spelling> spellings;

  void clear() { ids.clear(), spans.clear(), words.clear(), spellings.clear(); }
};

class Resolver : Sink {
 public:
  struct Chunk {
    size_t first, count;  // its tokens
    u32 length, words;
  };

  Resolver(const Program& program, const Model& model, const Options& options, Memo& memo);

  void clear();
  // Runs a chunk through the steps, and queues its words for the model. Returns the chunk's number.
  // Throws TextError, maybe for an earlier chunk. Unless it is a whole segment, the text lasts
  // until `finish`, and 32 bytes past its end can be read.
  u32 add(const u8* text, size_t size, u8 place, int64_t row);
  // Encodes the queued words, which completes the tokens of all chunks added so far.
  void finish();

  // Complete after `finish`. Spans and words count from the start of their chunk.
  Buffer<Chunk> chunks;
  Columns tokens;

  ST_INLINE Memo::Tokens tokens_of(u32 number) const {
    const Chunk& chunk = chunks[number];
    const auto from = [&](const auto& column) {
      return column.size() ? column.data() + chunk.first : column.data();
    };
    return {from(tokens.ids),   from(tokens.spans),
            from(tokens.words), static_cast<u32>(chunk.count),
            chunk.length,       chunk.words - (options_.words_span_cuts && chunk.words)};
  }

 private:
  // A word or an added token that waits for `finish`.
  struct Waiting {
    int64_t row;
    const u8* bytes;     // until `finish`, null if it had to be copied
    const Piece* piece;  // of a long word, which has nothing in `spans_` and so cannot wait
    u32 start, size;     // in `text_` if copied
    u32 spans;           // in `spans_`
    u32 chunk, number;
    u32 first, count;  // in `found_`
    int32_t added_id;
    bool use_memo;
  };

  // A waiting word that the memo's front lacks.
  struct Sought {
    Memo::Query query;
    u32 word;
  };

  void take(const Piece& piece) override { take_token(kNoId, piece); }
  void take_token(int32_t id, const Piece& piece) override;
  bool is_valid(const u8* text, size_t size) const;
  void take_long(Waiting& word, const Piece& piece);
  void recall();
  void unpack(const Answer& answer, Waiting& word);
  void remember(const Memo::Query& query, const Waiting& word);
  void write(const Waiting& word);

  const Model& model_;
  const Options options_;
  const Isa isa_;
  Memo& memo_;
  Flow flow_;
  std::unique_ptr<Runner> runner_;
  int64_t row_ = 0;
  string_view lasting_;  // the chunk, if words can be read where they lie in it
  size_t waiting_bytes_ = 0;
  Buffer<Waiting> waiting_;
  Buffer<u8> text_;
  Buffer<Span> spans_;
  Buffer<Sought> sought_;
  Buffer<Word> new_words_;
  Buffer<u32> new_places_;
  Buffer<Token> found_;
};

}  // namespace streamtok
