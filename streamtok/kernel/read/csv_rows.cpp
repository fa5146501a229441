#include "read/csv_rows.h"

#include "base/utf8.h"
#include "read/valid_utf8.h"

namespace streamtok::read {
namespace {

constexpr size_t kLongValue = 16 << 20;
// As in corpus/formats/csv_rows.py.
constexpr size_t kMostLinesTaken = 100'000, kUnsizedBlanks = 16 << 20;

ST_INLINE bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

// Whether Python's `str.isspace` holds for the character.
bool is_space(u32 code) {
  if (code < 0x80) return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20);
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

ST_INLINE bool is_blank(const u8* at, const u8* end) {
  while (at < end) {
    const utf8::Char c = utf8::decode_checked(at, end);
    if (!c.size || !is_space(c.code)) return false;
    at += c.size;
  }
  return true;
}

// Returns the number of characters, where each byte that is part of none counts as one.
size_t count_damaged(const u8* at, const u8* end) {
  size_t characters = 0;
  for (; at < end; ++characters) at += std::max(1u, utf8::decode_checked(at, end).size);
  return characters;
}

// Calls `visit` with each line of a quoted value and whether it is the last, until that is false.
template <class Visit>
bool all_lines(string_view quoted, Visit visit) {
  for (;;) {
    const size_t stop = std::find_if(quoted.begin(), quoted.end(), is_line_end) - quoted.begin();
    if (stop == quoted.size()) return visit(quoted, true);
    if (!visit(quoted.substr(0, stop), false)) return false;
    quoted.remove_prefix(stop + 1 + (quoted.substr(stop, 2) == "\r\n"));
  }
}

// Whether the byte at that place is a comma within a number, as in 27,485.
bool parts_thousands(string_view line, size_t at) {
  const auto is_digit = [&](size_t i) {
    return i < line.size() && line[i] >= '0' && line[i] <= '9';
  };
  return line[at] == ',' && is_digit(at - 1) && is_digit(at + 1) && is_digit(at + 2) &&
         is_digit(at + 3);
}

bool is_blank_line(string_view line, char separator) {
  return is_blank(bytes_of(line), bytes_of(line) + line.size()) &&
         line.find(separator) == line.npos;
}

}  // namespace

CsvParser::CsvParser(CsvDialect dialect, std::vector<int> targets, CsvHeader header, size_t line,
                     size_t block_size, size_t limit)
    : dialect_(dialect),
      targets_(std::move(targets)),
      header_(std::move(header)),
      sorted_names_(header_.names),
      block_size_(block_size),
      limit_(limit),
      line_(line),
      quotes_meant_(dialect.quotes_meant) {
  for (const int target : targets_)
    if (target >= int(block_.columns.size())) block_.columns.resize(target + 1);
  std::sort(sorted_names_.begin(), sorted_names_.end());
  for (const u8 byte : string_view(" \t\"\xEF\xBF")) edges_name_[byte] = true;
  for (const std::string& name : sorted_names_) {
    if (name.empty()) continue;
    for (const u8 byte : {name.front(), name.back()})
      edges_name_[byte] = edges_name_[byte >= 'a' && byte <= 'z' ? byte - 32 : byte] = true;
    longest_name_ = std::max(longest_name_, name.size());
  }
}

template <class Test>
ST_INLINE const u8* CsvParser::copy_until(const u8* at, const u8* end, Test stops) {
  constexpr size_t kWidth = 32, kStride = 1024;
  while (at < end) {
    const u8* pause = at + std::min<size_t>(end - at, kStride);
    u8* out = column_->room(pause - at);
    u64 found = 0;
    for (; at < pause && !found; at += kWidth, out += kWidth) {
      std::memcpy(out, at, kWidth);
      found = mask<kWidth>(at, stops);
    }
    const u8* stop = found ? std::min(at - kWidth + first_bit(found), pause) : pause;
    column_->bytes.commit(out - (at - stop));
    at = stop;
    if (stop < pause) break;
  }
  return at;
}

ST_INLINE void CsvParser::start_value() {
  const int target = row_.values < targets_.size() ? targets_[row_.values] : -1;
  column_ = target < 0 ? &unwanted_ : &block_.columns[target];
  column_->room(0);
  state_ = State::kValue;
}

ST_INLINE string_view CsvParser::value() const {
  const size_t start = column_->strings.last_end();
  return view_of(column_->bytes.data() + start, column_->bytes.size() - start);
}

ST_INLINE void CsvParser::end_value() {
  const string_view text = value();
  const u8 *at = bytes_of(text), *end = at + text.size();
  if (state_ == State::kAfterQuote) count_lines(text);
  if (text.empty() || utf8::is_ascii(at, text.size())) {
    row_.characters += text.size();
  } else if (valid_utf8(at, text.size())) {
    row_.characters += count(at, text.size(), [](Bytes b) { return (b & 0xC0) != 0x80; });
  } else {
    row_.characters += count_damaged(at, end);
    row_.invalid |= column_ != &unwanted_;
  }
  row_.filled = row_.filled || !is_blank(at, end);
  row_.overfull |= row_.values >= targets_.size() && !text.empty();
  row_.bytes += text.size();
  if (row_.names == row_.values && (text.empty() || (edges_name_[*at] & edges_name_[end[-1]])))
    note_if_name(text);
  ++row_.values;
  if (column_ == &unwanted_) {
    unwanted_.bytes.clear();
  } else {
    column_->end_string(end);
  }
}

// Adds the value to `row_names_` if it is one of the header's names.
void CsvParser::note_if_name(string_view text) {
  const auto is_padding = [](char c) { return c == ' ' || c == '\t' || c == '"'; };
  if (text.substr(0, 3) == "\xEF\xBB\xBF") text.remove_prefix(3);
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  if (text.size() > longest_name_ || row_.names == targets_.size()) return;
  std::string name(text);
  for (char& c : name) c += c >= 'A' && c <= 'Z' ? 32 : 0;
  if (!std::binary_search(sorted_names_.begin(), sorted_names_.end(), name)) return;
  row_names_.resize(row_.names++);
  row_names_.push_back(std::move(name));
}

// Judges a row whose values are all names, as `_header_fault` in corpus/formats/csv_rows.py does.
CsvFault CsvParser::header_fault() {
  const bool is_lone = targets_.size() == 1;
  if (!is_lone && row_names_ == header_.names) return CsvFault::kHeader;
  std::sort(row_names_.begin(), row_names_.end());
  if (header_.given || row_names_ != sorted_names_) return CsvFault::kNone;
  return is_lone ? CsvFault::kLoneName : CsvFault::kReordered;
}

ST_INLINE void CsvParser::take_delimiter(u8 byte) {
  end_value();
  if (byte == dialect_.separator) return start_value();
  state_ = byte == '\r' ? State::kAfterCr : State::kRow;
  end_row(CsvFault::kNone);
}

size_t CsvParser::feed(const u8* data, size_t size) {
  const u8 *at = data, *end = data + size;
  const u8 separator = dialect_.separator;
  while (at < end && !full()) {
    switch (state_) {
      case State::kAfterCr:
        at += *at == '\n';
        state_ = State::kRow;
        break;
      case State::kRow:
        if (is_line_end(*at)) {
          ++line_;
          if (*at++ == '\r') state_ = State::kAfterCr;
          break;
        }
        row_.line = line_;
        start_value();
        [[fallthrough]];
      case State::kValue:
        if (*at == '"' && dialect_.quoted) {
          ++at;
          row_.quoted = true;
          state_ = State::kQuoted;
          break;
        }
        if (*at == ' ' && dialect_.spaced) {
          ++at;
          break;
        }
        state_ = State::kPlain;
        [[fallthrough]];
      case State::kPlain:
        at = copy_until(at, end,
                        [=](Bytes b) { return (b == separator) | (b == '\n') | (b == '\r'); });
        if (at < end) take_delimiter(*at++);
        break;
      case State::kQuoted:
        while ((at = copy_until(at, end, is('"'))) + 1 < end && at[1] == '"') {
          column_->bytes.push_back('"');
          at += 2;
        }
        if (at < end) ++at, state_ = State::kAfterQuote;
        break;
      case State::kAfterQuote:
        if (*at == '"') {
          *column_->room(1) = *at++;
          column_->bytes.extend(1);
          state_ = State::kQuoted;
        } else if (*at == separator || is_line_end(*at)) {
          take_delimiter(*at++);
        } else {
          const size_t first_line = line_;
          count_lines(value());
          note_taken_lines(value(), first_line, true);
          state_ = State::kBadLine;
        }
        break;
      case State::kBadLine:
        at = std::find_if(at, end, is_line_end);
        if (at == end) break;
        state_ = *at++ == '\r' ? State::kAfterCr : State::kRow;
        end_row(CsvFault::kAfterQuote);
        break;
      case State::kStopped:
        break;
    }
  }
  if (row_.line && row_.bytes + value().size() > limit_) end_row(CsvFault::kTooLong);
  return at - data;
}

void CsvParser::finish() {
  if (state_ == State::kQuoted) {
    const string_view text = value();
    const size_t first_line = line_;
    count_lines(text);
    note_taken_lines(text, first_line, false);
    line_ -= !text.empty() && is_line_end(text.back());
    end_row(CsvFault::kOpenQuote);
  } else if (state_ == State::kBadLine) {
    end_row(CsvFault::kAfterQuote);
  } else if (row_.line) {
    take_delimiter('\n');
  }
  state_ = State::kStopped;
}

// Moves on by the line ends in a quoted value, and notes whether its lines look like rows.
void CsvParser::count_lines(string_view quoted) {
  const u8* at = bytes_of(quoted);
  size_t ends = count(at, quoted.size(), is('\n'));
  for (size_t cr = 0; (cr = quoted.find('\r', cr)) != quoted.npos;)
    ends += ++cr == quoted.size() || quoted[cr] != '\n';
  if (ends && !quotes_meant_) {
    row_.doubles_quotes |= quoted.find('"') != quoted.npos;
    row_.values_if_rows = values_if_rows(quoted);
    if (row_.values_if_rows) note_taken_lines(quoted, line_, true);
  }
  line_ += ends;
}

// Returns how many values this row has if each line of the value is a whole row, or else 0.
// `_holds_rows` in corpus/formats/csv_rows.py defines that.
size_t CsvParser::values_if_rows(string_view quoted) const {
  const char separator = dialect_.separator;
  const size_t width = targets_.size();
  const bool is_tab = separator == '\t', in_prose = !is_tab && !dialect_.spaced;
  if (width == 1 && !is_tab) return 0;
  size_t lines = 0, indented = 0, listed = 0, values = 0;
  bool like_prose = !is_tab && (quoted.back() == separator || is_line_end(quoted.back()));
  const bool whole = all_lines(quoted, [&](string_view line, bool is_last) {
    if (lines && !is_last && is_blank_line(line, separator)) return true;
    values = lines ? 1 : row_.values + 1;
    for (size_t at = 0; (at = line.find(separator, at)) != line.npos;) {
      like_prose |= parts_thousands(line, at);
      const bool is_prose = line.substr(++at, 1) == " " && in_prose;
      like_prose |= is_prose;
      values += !is_prose;
    }
    listed += lines && !line.empty() && line.back() == separator;
    indented += lines++ && !line.empty() && line[0] == separator;
    return is_last ? values <= width : values == width;
  });
  const bool like_code = (width == 2 && indented == lines - 1) || (!is_tab && listed == lines - 1);
  if (!whole || like_code || (like_prose && lines < 3)) return 0;
  return row_.values + 1 + width - values;
}

// Notes the lines that a value takes in after `line`, in which it opens, but for blank ones.
void CsvParser::note_taken_lines(string_view quoted, size_t line, bool is_closed) {
  const size_t first = line;
  taken_.clear();
  all_lines(quoted, [&](string_view text, bool is_last) {
    if (line > first && ((is_last && is_closed) || !is_blank_line(text, dialect_.separator)))
      taken_.push_back(line);
    return ++line, taken_.size() <= kMostLinesTaken;
  });
}

void CsvParser::leave_out(CsvFault fault, size_t line, size_t other_line) {
  const u64 facts[] = {u64(fault), block_.rows++, line, other_line, row_.values};
  block_.left_out.append(facts, std::size(facts));
}

void CsvParser::end_row(CsvFault fault) {
  if (row_.bytes > limit_) fault = CsvFault::kTooLong;
  bool takes_lines = fault == CsvFault::kAfterQuote || fault == CsvFault::kOpenQuote;
  if (fault == CsvFault::kNone) {
    const size_t size = row_.characters + row_.values;
    if (row_.filled || (row_.values == 1 && !row_.bytes) || (blank_size_ += size) > kUnsizedBlanks)
      block_.size += size;
    quotes_meant_ |= row_.doubles_quotes;
    takes_lines = !quotes_meant_ && row_.values_if_rows == row_.values;
    const bool fits = row_.values >= targets_.size() && !row_.overfull;
    if (takes_lines) {
      fault = fits ? CsvFault::kJoined : CsvFault::kCount;
    } else if (!row_.filled && !(row_.quoted && fits)) {
      fault = CsvFault::kBlank;
    } else if (!fits || row_.invalid) {
      fault = fits ? CsvFault::kEncoding : CsvFault::kCount;
    } else if (row_.names == targets_.size()) {
      fault = header_fault();
    }
  }
  if (fault == CsvFault::kNone) {
    block_.lines.push_back(row_.line);
    ++block_.rows;
  } else {
    if (takes_lines && taken_.size() > kMostLinesTaken)
      fault = CsvFault::kTakesTooMany, takes_lines = false;
    const bool is_blank_line = fault == CsvFault::kBlank && row_.values == 1 && !row_.quoted;
    if (!is_blank_line && fault != CsvFault::kHeader) leave_out(fault, row_.line, line_);
    if (takes_lines)
      for (const size_t line : taken_) leave_out(CsvFault::kTaken, line, row_.line);
    const size_t written = std::min(row_.values + 1, targets_.size());
    for (size_t i = 0; i < written; ++i)
      if (targets_[i] >= 0) block_.columns[targets_[i]].truncate(block_.lines.size());
    unwanted_.bytes.clear();
  }
  if (fault == CsvFault::kTooLong) state_ = State::kStopped;
  ++line_;
  row_ = {};
}

CsvBlock CsvParser::take() {
  CsvBlock next;
  next.columns.resize(block_.columns.size());
  if (state_ != State::kStopped) {
    for (size_t i = 0; i < next.columns.size(); ++i) {
      const size_t size = std::min(block_.columns[i].bytes.size(), kLongValue);
      next.columns[i].room(size + size / 8);
      next.columns[i].strings.ends.room(block_.lines.size());
    }
  }
  unwanted_ = {};
  return std::exchange(block_, std::move(next));
}

}  // namespace streamtok::read
