#include "models/model_json.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace streamtok {
namespace {

// Reads JSON a token at a time. Each method returns false if the text does not go on as it expects.
class JsonCursor {
 public:
  explicit JsonCursor(string_view json) : at_(bytes_of(json)), end_(at_ + json.size()) {}

  // Returns the next byte that is not white space, or 0 at the end.
  ST_INLINE u8 peek() {
    while (at_ < end_ && (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t')) ++at_;
    return at_ < end_ ? *at_ : 0;
  }
  ST_INLINE bool take(u8 byte) { return peek() == byte && ++at_; }
  const u8* position() const { return at_; }
  bool is_done() { return peek(), at_ == end_; }

  // Calls `item` at each member of an object or array.
  template <class Item>
  ST_INLINE bool items(u8 open, u8 close, Item item) {
    if (!take(open)) return false;
    if (take(close)) return true;
    do {
      if (!item()) return false;
    } while (take(','));
    return take(close);
  }

  // Reads a string. `text` lies in `spare` if the string has escapes. It is not checked to be
  // UTF-8.
  ST_INLINE bool string(string_view& text, std::string& spare) {
    if (!take('"')) return false;
    text = plain_run();
    if (at_ < end_ && *at_ == '"') return ++at_;
    for (spare = text; at_ < end_ && *at_ == '\\'; spare += plain_run())
      if (!escape(spare)) return false;
    text = spare;
    return at_ < end_ && *at_++ == '"';
  }

  bool id(int32_t& id) {
    u64 value = 0;
    peek();
    const bool is_plain = whole_part(value) && value <= INT32_MAX;
    id = value;
    return is_plain;
  }

  // Reads a score as text/stage/json_text.py does: its digits as an integer, over a power of ten.
  bool score(double& score) {
    const bool is_negative = take('-');
    u64 value = 0;
    const size_t whole = whole_part(value);
    if (!whole || at_ == end_ || *at_++ != '.') return false;
    const size_t places = digits(value);
    double scale = 1;
    for (size_t i = 0; i < places; ++i) scale *= 10;
    score = (is_negative ? -1 : 1) * (value / scale);
    return places && whole + places <= kMostDigits;
  }

  bool skip_value() {
    for (size_t depth = 0; at_ < end_;) {
      const u8 byte = *at_;
      if (!depth && (byte == ',' || byte == '}' || byte == ']')) return true;
      ++at_;
      if (byte == '"') {
        for (plain_run(); end_ - at_ > 1 && *at_ == '\\'; plain_run()) at_ += 2;
        if (at_ == end_ || *at_++ != '"') return false;
      } else if (byte > ':') {
        depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
      } else {
        while (at_ < end_ && *at_ == ' ') ++at_;
      }
    }
    return false;
  }

 private:
  static constexpr size_t kMostDigits = 19;  // that always fit 64 bits

  // Reads up to a quote, a backslash or a control character.
  ST_INLINE string_view plain_run() {
    constexpr u64 kOnes = 0x0101010101010101;
    const auto below = [](u64 bytes, u8 limit) { return (bytes - limit * kOnes) & ~bytes; };
    const u8* start = at_;
    for (; end_ - at_ >= 8; at_ += 8) {
      const u64 bytes = load<u64>(at_);
      const u64 stops =
          below(bytes ^ '"' * kOnes, 1) | below(bytes ^ '\\' * kOnes, 1) | below(bytes, ' ');
      if (const u64 high = stops & 0x80 * kOnes) {
        at_ += __builtin_ctzll(high) / 8;
        return view_of(start, at_ - start);
      }
    }
    while (at_ < end_ && *at_ != '"' && *at_ != '\\' && *at_ >= ' ') ++at_;
    return view_of(start, at_ - start);
  }

  bool escape(std::string& out) {
    constexpr string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    if (end_ - at_ < 2) return false;
    if (const size_t known = kLetters.find(at_[1]); known != kLetters.npos) {
      out += kMeanings[known];
      return at_ += 2;
    }
    u32 code, low;
    if (!code_unit(code) || code >> 10 == 0xDC00 >> 10) return false;
    if (code >> 10 == 0xD800 >> 10) {
      if (!code_unit(low) || low >> 10 != 0xDC00 >> 10) return false;
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    u8 bytes[4];
    out += view_of(bytes, utf8::encode(code, bytes));
    return true;
  }

  bool code_unit(u32& unit) {
    if (end_ - at_ < 6 || at_[0] != '\\' || at_[1] != 'u') return false;
    unit = 0;
    for (int i = 2; i < 6; ++i) {
      const u8 digit = at_[i] - '0', letter = (at_[i] | 0x20) - 'a';
      if (digit > 9 && letter > 5) return false;
      unit = unit << 4 | (digit <= 9 ? digit : 10 + letter);
    }
    return at_ += 6;
  }

  // Appends a run of digits to those of `value`, and returns how many there were.
  ST_INLINE size_t digits(u64& value) {
    const u8* start = at_;
    while (at_ < end_ && *at_ >= '0' && *at_ <= '9') value = 10 * value + (*at_++ - '0');
    return at_ - start;
  }
  ST_INLINE size_t whole_part(u64& value) {
    const u8* start = at_;
    const size_t count = digits(value);
    return count > kMostDigits || (count > 1 && *start == '0') ? 0 : count;
  }

  const u8 *at_, *const end_;
};

bool read_token(JsonCursor& cursor, Entries& entries, std::string& spare) {
  string_view token;
  if (!cursor.string(token, spare) || !utf8::valid(bytes_of(token), token.size())) return false;
  entries.tokens.push_back(token);
  return true;
}

}  // namespace

std::optional<std::array<size_t, 4>> find_model_tables(string_view json) {
  JsonCursor cursor(json);
  std::array<size_t, 4> found{};
  std::string spare;
  string_view key;
  bool has_model = false;
  const auto read_key = [&] { return cursor.string(key, spare) && cursor.take(':'); };
  const auto in_model = [&] {
    if (!read_key()) return false;
    if (key != "vocab" && key != "merges") return cursor.skip_value();
    size_t* span = &found[key == "vocab" ? 0 : 2];
    cursor.peek();
    span[0] = cursor.position() - bytes_of(json);
    if (span[1] || !cursor.skip_value()) return false;
    span[1] = cursor.position() - bytes_of(json);
    return true;
  };
  const auto in_document = [&] {
    if (!read_key()) return false;
    if (key != "model") return cursor.skip_value();
    return !std::exchange(has_model, true) && cursor.items('{', '}', in_model);
  };
  if (!cursor.items('{', '}', in_document)) return std::nullopt;
  return found;
}

std::optional<Entries> read_vocab(string_view json) {
  JsonCursor cursor(json);
  Entries entries;
  std::string spare;
  const auto entry = [&] {
    return read_token(cursor, entries, spare) && cursor.take(':') &&
           cursor.id(entries.ids.emplace_back());
  };
  if (!cursor.items('{', '}', entry) || !cursor.is_done()) return std::nullopt;
  return entries;
}

std::optional<Entries> read_pieces(string_view json, std::vector<double>& scores) {
  JsonCursor cursor(json);
  Entries entries;
  std::string spare;
  const auto entry = [&] {
    entries.ids.push_back(entries.ids.size());
    return cursor.take('[') && read_token(cursor, entries, spare) && cursor.take(',') &&
           cursor.score(scores.emplace_back()) && cursor.take(']');
  };
  if (!cursor.items('[', ']', entry) || !cursor.is_done()) return std::nullopt;
  return entries;
}

// A side that is in the vocabulary is valid UTF-8, so that needs no check.
std::optional<std::vector<int32_t>> read_merges(string_view json, const Dictionary& vocabulary,
                                                size_t prefix_bytes) {
  JsonCursor cursor(json);
  MergeIds merges(vocabulary, prefix_bytes);
  merges.reserve(json.size() / 16);
  std::string spares[2];
  const auto merge = [&] {
    string_view left, right;
    if (!cursor.take('[')) return cursor.string(left, spares[0]) && merges.add(left);
    return cursor.string(left, spares[0]) && cursor.take(',') && cursor.string(right, spares[1]) &&
           cursor.take(']') && merges.add(left, right);
  };
  if (!cursor.items('[', ']', merge) || !cursor.is_done()) return std::nullopt;
  return merges.finish();
}

bool MergeIds::add(string_view left, string_view right) {
  if (right.size() < prefix_bytes_) return false;
  const auto put = [&](string_view text) { text_.append(text.data(), text.size()); };
  put(left), ends_.push_back(text_.size());
  put(right), ends_.push_back(text_.size());
  put(left), put(right.substr(prefix_bytes_)), ends_.push_back(text_.size());
  if (ends_.size() + 3 > Dictionary::kAtOnce) find_waiting();
  return true;
}

bool MergeIds::add(string_view both) {
  const size_t space = both.find(' ');
  if (space == both.npos || space != both.rfind(' ') || both.rfind("#version", 0) == 0)
    return false;
  return add(both.substr(0, space), both.substr(space + 1));
}

void MergeIds::find_waiting() {
  string_view tokens[Dictionary::kAtOnce];
  const size_t count = ends_.size();
  for (size_t i = 0, start = 0; i < count; start = ends_[i++])
    tokens[i] = {text_.data() + start, ends_[i] - start};
  ids_.resize(ids_.size() + count);
  vocabulary_.find(tokens, count, ids_.data() + ids_.size() - count);
  text_.clear(), ends_.clear();
}

std::optional<std::vector<int32_t>> MergeIds::finish() {
  find_waiting();
  if (std::count(ids_.begin(), ids_.end(), kNoId)) return std::nullopt;
  return std::move(ids_);
}

}  // namespace streamtok
