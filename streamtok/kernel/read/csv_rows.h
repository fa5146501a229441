// Reads delimited text into columns, exactly as corpus/csv_rows.py does with Python's `csv`.
//
// Only a parse tells where a row ends, so the one pass also copies the values.
#pragma once

#include "read/column.h"

namespace streamtok::read {

struct CsvDialect {
  u8 separator;
  bool quoted;
  bool spaced;  // whether spaces after a separator belong to it
};

enum class CsvFault {
  kNone,
  kAfterQuote,
  kOpenQuote,
  kCount,
  kEncoding,
  kTooLong,
};

// A row that is bad, or that seems to be several rows within stray quotes.
struct CsvOddRow {
  CsvFault fault;
  size_t index;  // among the block's rows, bad ones included
  size_t line, last_line, values;
  bool holds_rows;
};

struct CsvBlock {
  std::vector<Column> columns;
  Buffer<u64> lines;  // of the good rows
  std::vector<CsvOddRow> odd_rows;
  size_t rows = 0;  // bad ones included
  size_t size = 0;  // in characters, and one more for each value
};

class CsvParser {
 public:
  // `targets` has a column or -1 for each name in the header. `line` is the next line's number.
  CsvParser(CsvDialect dialect, std::vector<int> targets, size_t line, size_t block_size,
            size_t limit);

  // Returns how many bytes it took: all, unless the block is full first.
  size_t feed(const u8* data, size_t size);
  void finish();
  bool full() const { return block_.size >= block_size_ || state_ == State::kStopped; }
  CsvBlock take();

 private:
  enum class State { kRow, kAfterCr, kValue, kPlain, kQuoted, kAfterQuote, kBadLine, kStopped };

  template <class Test>
  const u8* copy_until(const u8* at, const u8* end, Test stops);
  void start_value();
  string_view value() const;
  void end_value();
  void take_delimiter(u8 byte);
  void count_lines(string_view quoted);
  size_t values_if_rows(string_view quoted) const;
  void end_row(CsvFault fault);

  const CsvDialect dialect_;
  const std::vector<int> targets_;
  const size_t block_size_, limit_;
  State state_ = State::kRow;
  size_t line_;
  bool doubles_quotes_ = false;  // then the file's quotes are meant
  CsvBlock block_;
  Column unwanted_;
  Column* column_ = &unwanted_;

  struct Row {
    size_t line = 0, values = 0, characters = 0, bytes = 0;
    bool filled = false, overfull = false, invalid = false, doubles_quotes = false;
    size_t values_if_rows = 0;
  } row_;
};

}  // namespace streamtok::read
