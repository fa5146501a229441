#include "read/json_rows.h"

#include <memory>
#include <unordered_map>

#include "read/json_cells.h"
#include "read/valid_utf8.h"
#include "vector/unescape_avx512.h"

namespace streamtok::read {
namespace {

constexpr int kDeepest = 64;
constexpr size_t kMostKeysKept = 1 << 16;  // of an object, to speed up the next row

// A place in a row: it may hold a column's value, and members that do.
struct Place {
  struct Key {
    std::string written;
    Bytes first_bytes{};
    Place* place = nullptr;
  };

  int column = -1;
  const u8* seen_in = nullptr;  // the end of the last row that had it
  std::unordered_map<std::string, std::unique_ptr<Place>> members;
  std::vector<Key> last_keys;  // rows mostly repeat the keys of the row before, in order
};

ST_INLINE void put(u8*& out, string_view text) {
  std::memcpy(out, text.data(), text.size());
  out += text.size();
}

// Parses rows into columns. Each function returns the end of what it read, or null to leave the
// row.
class Parser {
 public:
  Parser(const JsonRequest& request, std::vector<Column>& columns)
      : request_(request), columns_(columns) {
    columns.resize(request.fields.size() + request.with_rest);
    for (size_t i = 0; i < request.fields.size(); ++i) {
      columns[i].has_lists = request.fields[i].is_list;
      for (const auto& path : request.fields[i].paths) {
        Place* place = &root_;
        for (const std::string& key : path) {
          auto& member = place->members[key];
          if (!member) member = std::make_unique<Place>();
          place = member.get();
        }
        place->column = i;
      }
    }
  }

  bool add_row(const u8* at, const u8* end) {
    end_ = end;
    hashes_.clear();
    at = skip_space(at);
    if (*at != '{') return false;
    if (request_.with_rest) {
      u8* out = json_room(columns_.back(), at);
      if ((at = object<true>(at, out, &root_, 0))) columns_.back().end_string(out);
    } else {
      at = object<false>(at, nowhere_, &root_, 0);
    }
    if (!at || skip_space(at) != end) {
      for (Column& column : columns_) column.truncate(rows_);
      return false;
    }
    for (Column& column : columns_)
      if (column.rows().size() == rows_) column.rows().add_null();
    ++rows_;
    return true;
  }

  const u8* left_in_place = nullptr;

 private:
  ST_INLINE const u8* skip_space(const u8* at) const {
    while (*at <= ' ' && at < end_ && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
      ++at;
    return at;
  }

  // Writing adds at most a space to each comma and colon.
  u8* json_room(Column& column, const u8* at) const { return column.room(2 * (end_ - at)); }

  template <bool kWrite>
  ST_INLINE const u8* value(const u8* at, u8*& out, int depth) {
    if (*at == '"') return read_string<kWrite ? Copy::kJson : Copy::kNothing>(at, out);
    if (*at == '{') return nested_object<kWrite>(at, out, nullptr, depth + 1);
    if (*at == '[') return list<kWrite>(at, out, depth + 1);
    const u8* end = read_atom(at);
    if (kWrite && end) put(out, view_of(at, end - at));
    return end;
  }

  // Calls `item` at each item between the brackets.
  template <class Item>
  ST_INLINE const u8* items(const u8* at, u8 closing, Item item) {
    at = skip_space(at + 1);
    if (*at == closing) return at + 1;
    for (size_t index = 0;; ++index) {
      if (!(at = item(at, index))) return nullptr;
      at = skip_space(at);
      if (*at != ',') return *at == closing ? at + 1 : nullptr;
      at = skip_space(at + 1);
    }
  }

  template <bool kWrite>
  __attribute__((noinline)) const u8* list(const u8* at, u8*& out, int depth) {
    if (depth > kDeepest) return nullptr;
    if (kWrite) *out++ = '[';
    at = items(at, ']', [&](const u8* item, size_t index) {
      if (kWrite && index) put(out, ", ");
      bool spaced;
      const u8* end = is_digit(*item) || *item == '-' ? read_decimals(item, spaced) : nullptr;
      if (!end) return value<kWrite>(item, out, depth);
      if (kWrite) out = write_decimals(item, end, spaced, out);
      return end;
    });
    if (kWrite) *out++ = ']';
    return at;
  }

  static ST_INLINE u8* write_decimals(const u8* at, const u8* end, bool spaced, u8* out) {
    if (spaced) return std::memcpy(out, at, 64), out + (end - at);
    for (; at < end; ++at) {
      out[0] = *at, out[1] = ' ';
      out += (*at != ' ') + (*at == ',');
    }
    return out;
  }

  template <bool kWrite>
  __attribute__((noinline)) const u8* nested_object(const u8* at, u8*& out, Place* place,
                                                    int depth) {
    return depth > kDeepest ? nullptr : object<kWrite>(at, out, place, depth);
  }

  template <bool kWrite>
  ST_INLINE const u8* object(const u8* at, u8*& out, Place* place, int depth) {
    const size_t first_hash = hashes_.size();
    if (kWrite) *out++ = '{';
    at = items(at, '}', [&](const u8* key, size_t index) __attribute__((always_inline)) {
      return member<kWrite>(key, out, place, index, hashes_.size() > first_hash, depth);
    });
    if (!kWrite || !at) return at;
    *out++ = '}';
    return repeats_a_key(first_hash) ? nullptr : at;
  }

  template <bool kWrite>
  ST_INLINE const u8* member(const u8* key, u8*& out, Place* parent, size_t index, bool follows,
                             int depth) {
    if (*key != '"') return nullptr;
    Place* place = nullptr;
    const u8* at = parent ? find(key, *parent, index, place) : skip_string(key);
    if (!at || *(at = skip_space(at)) != ':') return nullptr;
    at = skip_space(at + 1);
    if (place && std::exchange(place->seen_in, end_) == end_) return nullptr;
    const bool descends = place && !place->members.empty() && *at == '{';
    if (place && place->column >= 0) {
      if (descends && !nested_object<false>(at, nowhere_, place, depth + 1)) return nullptr;
      return cell(at, place->column, depth);
    }
    if (kWrite) {
      if (follows) put(out, ", ");
      const u8* written = out;
      read_string<Copy::kJson>(key, out);
      hashes_.push_back(std::hash<string_view>()(view_of(written, out - written)));
      put(out, ": ");
    }
    return descends ? nested_object<kWrite>(at, out, place, depth + 1)
                    : value<kWrite>(at, out, depth);
  }

  ST_INLINE const u8* skip_string(const u8* at) {
    return read_string<Copy::kNothing>(at, nowhere_);
  }

  // Whether the keys from `first` on hold a repeat. It also forgets them.
  ST_INLINE bool repeats_a_key(size_t first) {
    const auto begin = hashes_.begin() + first, end = hashes_.end();
    bool repeats = false;
    if (end - begin <= 24) {
      for (auto one = begin; one < end; ++one)
        for (auto other = begin; other < one; ++other) repeats |= *one == *other;
    } else {
      std::sort(begin, end);
      repeats = std::adjacent_find(begin, end) != end;
    }
    hashes_.erase(begin, end);
    return repeats;
  }

  ST_INLINE const u8* find(const u8* at, Place& parent, size_t index, Place*& place) {
    index = std::min(index, kMostKeysKept);
    if (index == parent.last_keys.size()) parent.last_keys.emplace_back();
    Place::Key& key = parent.last_keys[index];
    const size_t size = key.written.size();
    const u64 differing = mask<16>(at, [&](Bytes b) { return b != key.first_bytes; });
    const bool same = size <= 16 ? size && !(differing & bits_below(size))
                                 : size <= size_t(end_ - at) && view_of(at, size) == key.written;
    if (!same && !look_up(at, parent, key)) return nullptr;
    place = key.place;
    return at + key.written.size();
  }

  __attribute__((noinline)) bool look_up(const u8* at, const Place& parent, Place::Key& key) {
    const u8* end = skip_string(at);
    if (!end) return false;
    key.written = view_of(at, end - at);
    key.first_bytes = load<Bytes>(at);
    name_.resize(end - at + kSlack);
    u8* out = reinterpret_cast<u8*>(name_.data());
    read_string<Copy::kText>(at, out);
    name_.resize(out - bytes_of(name_));
    const auto found = parent.members.find(folded_name());
    key.place = found == parent.members.end() ? nullptr : found->second.get();
    return true;
  }

  const std::string& folded_name() {
    const auto is_ascii = [](u8 byte) { return byte < 0x80; };
    if (name_.empty()) return name_;
    if (std::all_of(name_.begin(), name_.end(), is_ascii) && name_[0] > ' ' && name_.back() > ' ') {
      for (char& letter : name_) letter |= letter >= 'A' && letter <= 'Z' ? 0x20 : 0;
      return name_;
    }
    if (folded_.size() > kMostKeysKept) folded_.clear();
    const auto [entry, is_new] = folded_.try_emplace(name_);
    if (is_new) entry->second = request_.fold(name_);
    return entry->second;
  }

  ST_INLINE const u8* cell(const u8* at, int index, int depth) {
    Column& column = columns_[index];
    const Takes takes = request_.fields[index].takes;
    if (column.rows().size() > rows_) return nullptr;
    if (takes != Takes::kText || *at != '"') return other_cell(at, column, takes, depth);
    if (!request_.in_place || index) return text(at, column);
    left_in_place = at;
    return column.add(""), skip_string(at);
  }

  ST_INLINE const u8* text(const u8* at, Column& column) {
    u8* out = column.room(end_ - at);
#ifdef ST_HAS_AVX2
    // The rest, which is mostly the closing quote alone, is read as if a string opened before it.
    if (isa_ == Isa::kAvx512) at = unescape_avx512(at + 1, out) - 1;
#endif
    at = read_string<Copy::kText>(at, out);
    column.end_string(out);
    return at;
  }

  __attribute__((noinline)) const u8* other_cell(const u8* at, Column& column, Takes takes,
                                                 int depth) {
    if (takes == Takes::kPresence)
      return column.add(""), *at == '"' ? skip_string(at) : read_word(at, "null");
    if (takes == Takes::kExample) return example(at, column, depth);
    if (takes == Takes::kDropped)
      return column.rows().add_null(), value<false>(at, nowhere_, depth);
    if (*at == 'n') return column.rows().add_null(), read_word(at, "null");
    if (takes == Takes::kAnything) {
      if (*at == '"') return text(at, column);
      u8* out = json_room(column, at);
      at = value<true>(at, out, depth);
      return column.end_string(out), at;
    }
    if (!column.has_lists) return scalar(at, column, takes);
    if (*at != '[') return nullptr;
    at = items(at, ']', [&](const u8* item, size_t) { return scalar(item, column, takes); });
    column.lists.ends.push_back(column.strings.size());
    return at;
  }

  const u8* scalar(const u8* at, Column& column, Takes takes) {
    if (*at == 'n') return column.strings.add_null(), read_word(at, "null");
    if (*at == '"') return takes == Takes::kString ? text(at, column) : nullptr;
    const u8* end = read_atom(at);
    if (!end || !fits(view_of(at, end - at), takes)) return nullptr;
    return column.add(view_of(at, end - at)), end;
  }

  const u8* example(const u8* at, Column& column, int depth) {
    string_view last;
    std::string json;
    const auto add = [&](const u8* item, size_t index) {
      const u8* end = value<false>(item, nowhere_, depth);
      if (!end) return end;
      const bool nests = *item == '[' || *item == '{';
      const string_view one = *item == '"' ? "\"\""
                              : nests      ? "{}"
                                           : example_of(view_of(item, end - item));
      if (std::exchange(last, one) != one) json.append(index ? "," : "").append(one);
      return end;
    };
    const u8* end = *at == '[' ? items(at, ']', add) : add(at, 0);
    column.add(*at == '[' ? '[' + json + ']' : json);
    return end;
  }

  const JsonRequest& request_;
  std::vector<Column>& columns_;
  [[maybe_unused]] const Isa isa_ = best_isa();
  Place root_;
  size_t rows_ = 0;
  const u8* end_ = nullptr;     // of the row
  u8* nowhere_ = nullptr;       // stands in where nothing is written
  std::vector<size_t> hashes_;  // of the keys written to the objects that are open
  std::string name_;
  std::unordered_map<std::string, std::string> folded_;
};

}  // namespace

JsonRows read_json(u8* data, const u32* records, size_t count, const JsonRequest& request) {
  JsonRows rows;
  Parser parser(request, rows.columns);
  if (!count) return rows;
  const size_t size = records[(count - 1) * Cut::kWidth + 1] - records[0];
  const bool all_valid = valid_utf8(data + records[0], size);
  // Pages that are never written cost nothing, and a buffer that grows is copied.
  if (!request.in_place) rows.columns.front().room(size);
  if (request.with_rest) rows.columns.back().room(size);
  for (Column& column : rows.columns) column.rows().ends.room(count);
  for (size_t i = 0; i < count; ++i, records += Cut::kWidth) {
    const u8 *start = data + records[0], *stop = data + records[1];
    if (!(all_valid || valid_utf8(start, stop - start)) || !parser.add_row(start, stop))
      rows.left.push_back(i);
  }
  if (parser.left_in_place && rows.left.empty()) {
    u8* const start = data + (parser.left_in_place - data);
    u8* out = start;
    read_string<Copy::kTextInPlace>(start, out);
    rows.in_place = view_of(start, out - start);
  }
  return rows;
}

}  // namespace streamtok::read
