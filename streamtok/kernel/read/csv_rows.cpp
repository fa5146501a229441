#include "read/csv_rows.h"

#include "base/utf8.h"
#include "read/valid_utf8.h"

namespace streamtok::read {
namespace {

// Past this size a value gets all the room that it may need, so that it is never copied again.
constexpr size_t kLongValue = 16 << 20;

ST_INLINE bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

// As Python's `str.isspace`.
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

// Each byte that is part of no character counts as one.
size_t count_damaged(const u8* at, const u8* end) {
  size_t characters = 0;
  for (; at < end; ++characters) at += std::max(1u, utf8::decode_checked(at, end).size);
  return characters;
}

}  // namespace

CsvParser::CsvParser(CsvDialect dialect, std::vector<int> targets, size_t line, size_t block_size,
                     size_t limit)
    : dialect_(dialect),
      targets_(std::move(targets)),
      block_size_(block_size),
      limit_(limit),
      line_(line) {
  for (const int target : targets_)
    if (target >= int(block_.columns.size())) block_.columns.resize(target + 1);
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
  ++row_.values;
  if (column_ == &unwanted_) {
    unwanted_.bytes.clear();
  } else {
    column_->end_string(end);
  }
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
          count_lines(value());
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
  if (row_.line) {
    const size_t held = value().size();
    if (row_.bytes + held > limit_) {
      end_row(CsvFault::kTooLong);
    } else if (held > kLongValue) {
      column_->room(limit_ - held + kLongValue);
    }
  }
  return at - data;
}

void CsvParser::finish() {
  if (state_ == State::kQuoted) {
    const string_view text = value();
    count_lines(text);
    line_ -= !text.empty() && is_line_end(text.back());
    end_row(CsvFault::kOpenQuote);
  } else if (state_ == State::kBadLine) {
    end_row(CsvFault::kAfterQuote);
  } else if (row_.line) {
    take_delimiter('\n');
  }
  state_ = State::kStopped;
}

void CsvParser::count_lines(string_view quoted) {
  const u8* at = bytes_of(quoted);
  size_t ends = count(at, quoted.size(), is('\n'));
  for (size_t cr = 0; (cr = quoted.find('\r', cr)) != quoted.npos;)
    ends += ++cr == quoted.size() || quoted[cr] != '\n';
  line_ += ends;
  if (!ends || doubles_quotes_) return;
  row_.doubles_quotes |= quoted.find('"') != quoted.npos;
  row_.values_if_rows = values_if_rows(quoted);
}

// How many values this row has if each line of the value is a whole row, or else 0.
size_t CsvParser::values_if_rows(string_view quoted) const {
  const char separator = dialect_.separator;
  const bool in_prose = separator != '\t' && !dialect_.spaced;
  if ((targets_.size() == 1 && separator != '\t') || quoted.back() == separator) return 0;
  size_t values = row_.values + 1;
  bool starts_line = false;
  for (size_t i = 0; i < quoted.size(); ++i) {
    if (is_line_end(quoted[i])) {
      if (!starts_line && values != targets_.size()) return 0;
      values = 1;
    } else if (quoted[i] == separator) {
      if ((starts_line && targets_.size() == 2) || (in_prose && quoted.substr(i + 1, 1) == " "))
        return 0;
      ++values;
    }
    starts_line = is_line_end(quoted[i]);
  }
  return starts_line || values > targets_.size() ? 0 : row_.values + 1 + targets_.size() - values;
}

void CsvParser::end_row(CsvFault fault) {
  if (row_.bytes > limit_) fault = CsvFault::kTooLong;
  const bool is_parsed = fault == CsvFault::kNone;
  doubles_quotes_ |= is_parsed && row_.doubles_quotes;
  const bool holds_rows = is_parsed && !doubles_quotes_ && row_.values_if_rows == row_.values;
  const bool is_row = !is_parsed || row_.filled || (row_.values == 1 && !row_.bytes);
  if (is_parsed && is_row) {
    block_.size += row_.characters + row_.values;
    if (row_.invalid) fault = CsvFault::kEncoding;
    if (row_.values < targets_.size() || row_.overfull) fault = CsvFault::kCount;
  }
  if (is_row && (fault != CsvFault::kNone || holds_rows))
    block_.odd_rows.push_back({fault, block_.rows, row_.line, line_, row_.values, holds_rows});
  if (is_row && fault == CsvFault::kNone) {
    block_.lines.push_back(row_.line);
  } else {
    const size_t written = std::min(row_.values + 1, targets_.size());
    for (size_t i = 0; i < written; ++i)
      if (targets_[i] >= 0) block_.columns[targets_[i]].truncate(block_.lines.size());
    unwanted_.bytes.clear();
  }
  if (fault == CsvFault::kTooLong) state_ = State::kStopped;
  block_.rows += is_row;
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
