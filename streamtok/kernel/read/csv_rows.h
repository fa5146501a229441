// Reads delimited text into columns, exactly as corpus/formats/csv_rows.py does with Python's
// `csv`.
//
// Only a parse tells where a row ends, so the one pass also copies the values.
#pragma once

#include <array>
#include <string>

#include "read/column.h"

namespace streamtok::read {

struct CsvDialect {
  u8 separator;
  bool quoted;
  bool spaced;        // whether spaces after a separator belong to it
  bool quotes_meant;  // whether they may enclose lines that each look like a row
};

// Why a row is not in the columns. corpus/formats/csv_rows.py describes each.
enum class CsvFault {
  kNone,
  kAfterQuote,
  kOpenQuote,
  kCount,
  kEncoding,
  kTooLong,
  kJoined,
  kTaken,
  kTakesTooMany,
  kBlank,
  kHeader,
  kLoneName,
  kReordered,
};

// The header's names, as `as_name` in corpus/formats/csv_rows.py gives them.
struct CsvHeader {
  std::vector<std::string> names;
  bool given;  // whether the user gave them
};

struct CsvBlock {
  std::vector<Column> columns;
  Buffer<u64> lines;  // of the good rows
  // For each other row: its fault, its index in the block, its line, another line (its last, or
  // that of the row which took it in) and its number of values.
  Buffer<u64> left_out;
  size_t rows = 0;  // those left out included
  size_t size = 0;  // in characters, and one more for each value
};

class CsvParser {
 public:
  // `targets` has a column or -1 for each name in the header. `line` is the next line's number.
  CsvParser(CsvDialect dialect, std::vector<int> targets, CsvHeader header, size_t line,
            size_t block_size, size_t limit);

  // Parses bytes, and returns how many it took: all, unless the block is full first.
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
  void note_if_name(string_view text);
  CsvFault header_fault();
  void take_delimiter(u8 byte);
  void count_lines(string_view quoted);
  size_t values_if_rows(string_view quoted) const;
  void note_taken_lines(string_view quoted, size_t line, bool is_closed);
  void leave_out(CsvFault fault, size_t line, size_t other_line);
  void end_row(CsvFault fault);

  const CsvDialect dialect_;
  const std::vector<int> targets_;
  const CsvHeader header_;
  std::vector<std::string> sorted_names_, row_names_;  // the row's values, as far as they are names
  std::array<bool, 256> edges_name_{};  // whether a name can start or end with a byte
  size_t longest_name_ = 0;
  const size_t block_size_, limit_;
  State state_ = State::kRow;
  size_t line_;
  bool quotes_meant_;  // as the dialect says, or a value of several lines that doubles its quotes
  size_t blank_size_ = 0;      // of all rows so far whose values are blank
  std::vector<size_t> taken_;  // the later lines of the row's last value of several lines
  CsvBlock block_;
  Column unwanted_;
  Column* column_ = &unwanted_;

  struct Row {
    size_t line = 0, values = 0, characters = 0, bytes = 0;
    bool filled = false, overfull = false, invalid = false, quoted = false, doubles_quotes = false;
    size_t values_if_rows = 0, names = 0;
  } row_;
};

}  // namespace streamtok::read
