// Lays answers end to end as columns, and counts offsets and words from the start of each row.
#pragma once

#include <functional>

#include "encode/resolver.h"

namespace streamtok {

// An event between two chunks, such as the end of a row or an added token.
struct Mark {
  enum Kind { kRowStart, kRowEnd, kNullRow, kAddedToken, kSeek, kWordEnd };

  Kind kind;
  u32 before;  // the answer that follows it
  int32_t id;
  int32_t length;  // of an added token, or how far to seek
  string_view text;
};

struct Output : Columns {
  Buffer<int64_t> row_starts;
  // If set, it takes the spans from time to time, and `spans` holds only the later ones.
  std::function<void(const Buffer<Span>&)> drain;
};

// The ids around every row that is not null.
struct Frame {
  std::vector<int32_t> prefix, suffix;
};

class Writer {
 public:
  Writer(const Options& options, Isa isa, const Memo& memo, const Resolver& resolver,
         const Frame& frame, Output& out)
      : options_(options), isa_(isa), memo_(memo), resolver_(resolver), frame_(frame), out_(out) {
    out_.row_starts.push_back(0);
  }

  void write(Buffer<Answer>& answers, Buffer<Mark>& marks);

 private:
  void write_answers(const Answer* answer, const Answer* end);
  ST_INLINE void write_as_asked(const Answer* answer, const Answer* end);
  ST_AVX2 void write_avx2(const Answer* answer, const Answer* end);
  template <bool kSpans, bool kWords>
  ST_INLINE void write_columns(const Answer* answer, const Answer* end);
  void write_fresh(u32 number);
  void write_mark(const Mark& mark);
  void write_token(int32_t id, Span span, int32_t word);

  const Options& options_;
  const Isa isa_;
  const Memo& memo_;
  const Resolver& resolver_;
  const Frame& frame_;
  Output& out_;
  int32_t offset_ = 0, word_ = 0;
  size_t marked_ = 0;    // the count of tokens at the last mark
  size_t spelling_ = 0;  // the resolver's next
};

}  // namespace streamtok
