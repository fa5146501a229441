// Remembers the tokens of chunks and words, within a fixed bound. Belongs to one thread.
//
// Records lie end to end, in the order that they came, and an index finds them. A small table of
// recent answers stands in front of both.
#pragma once

#include "encode/memo_front.h"
#include "encode/memo_index.h"

namespace streamtok {

class Memo {
 public:
  using Entry = MemoFront::Entry;

  // A look-up behind the front takes three calls: `ask`, `locate` and `read`. Each starts the load
  // that the next one needs, so a caller makes each for many texts in turn.
  struct Query {
    Key key;
    u64 hash;
    const u8* text;
    u32 size, record;
  };

  // What to remember. Each column that the memo keeps can be read four tokens past its end.
  struct Tokens {
    const int32_t* ids;
    const Span* spans;
    const int32_t* words;
    u32 count, length;
    u32 advance;  // of the number of the word
  };

  // Takes at most `max_bytes`, which is under 256 MiB.
  Memo(size_t max_bytes, int32_t largest_id, bool has_spans, bool has_words);

  // Starts a look-up. The text has at most Key::kLongest bytes, and 16 from its start can be read.
  ST_INLINE Query ask(const u8* text, u32 size, u8 flags) const {
    const Key key = Key::of(text, size, flags);
    const u64 hash = hash_of(key);
    index_.prefetch(hash);
    return {key, hash, text, size, 0};
  }
  // Finds the likeliest record. Returns false if the memo surely lacks the text.
  ST_INLINE bool locate(Query& query) const {
    query.record = index_.find(query.hash);
    if (!query.record) return false;
    const u32* record = &records_[query.record * kUnit];
    __builtin_prefetch(record);
    __builtin_prefetch(record + (query.size > Key::kShort ? 20 : 7));
    return true;
  }
  // Gives the located record's answer, and returns true, if the record is the text's.
  ST_INLINE bool read(const Query& query, Answer& answer) {
    const u32* record = &records_[query.record * kUnit];
    const auto entry = load<Entry>(record);
    if (ST_UNLIKELY(!(entry.key == query.key))) return false;
    if (query.size <= Key::kShort)
      front[entry.key] = entry;
    else if (std::memcmp(record + kEntryCells, query.text, query.size))
      return false;
    answer = entry.answer;
    return true;
  }

  // Returns a far answer's packed tokens, which a byte for the word of each follows. They are valid
  // until the next insert, and both can be read eight tokens past their end.
  ST_INLINE const u32* far_tokens(const Answer& answer) const {
    return &records_[answer.far_place()];
  }

  ST_INLINE const u32* far_tokens_if_any(const Answer& answer) const {
    return &records_[answer.far_place() & -u32{answer.is_far()}];
  }

  // Starts the loads that `insert` needs.
  ST_INLINE void prefetch(const Query& query) {
    index_.prefetch(query.hash);
    __builtin_prefetch(&front[query.key]);
  }
  // Remembers a text's tokens and gives their answer. Returns false if it declines them.
  bool insert(const Query& query, const Tokens& tokens, Answer& answer);

  // Grows ahead of this much text, which saves growing in small steps.
  void expect(size_t text_bytes);

  // Starts afresh if the memo has been full for long. No far answer may be in use.
  void forget_if_stale();

  const Packing far_packing;
  MemoFront front;

 private:
  // A record is an entry, then the text if it is long, then the tokens if they are far.
  static constexpr u32 kUnit = 4, kEntryCells = sizeof(Entry) / sizeof(u32);
  size_t record_cells(size_t text_size, const Answer& answer) const;

  static ST_INLINE u64 hash_of(const Key& key) { return hash_words(key.words[0], key.words[1]); }
  bool pack_near(const Tokens& tokens, Answer& answer) const;
  bool pack_far(const Tokens& tokens, u32* out) const;
  void grow(size_t entries);

  const bool has_spans_, has_words_;
  const size_t max_front_, max_cells_;
  MemoIndex index_;
  Buffer<u32> records_;
  size_t entries_ = 0, declined_ = 0;
};

}  // namespace streamtok
