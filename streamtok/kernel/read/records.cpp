#include "read/records.h"

#include <string.h>

namespace streamtok::read {
namespace {

ST_INLINE bool is_space(u8 byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
ST_INLINE bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

ST_INLINE bool is_blank(const u8* start, const u8* stop) {
  while (stop > start && is_space(stop[-1])) --stop;
  return stop == start;
}

// Numbers the lines of positions that only grow.
class LineCounter {
 public:
  explicit LineCounter(const u8* data) : counted_(data) {}

  size_t line_of(const u8* at) {
    line_ += count(counted_, at - counted_, is('\n'));
    counted_ = at;
    return line_;
  }

 private:
  const u8* counted_;
  size_t line_ = 0;
};

// Returns, for each bit, the parity of those up to it.
ST_INLINE u64 running_parity(u64 bits) {
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Returns the end of the string, object or array that opens at `at`, or null if it has none.
const u8* end_of_value(const u8* at, const u8* end) {
  const bool is_string = *at == '"';
  u64 first_escaped = 0, was_inside = 0;
  size_t depth = 0;
  for (u64 opening = 1; at < end; at += 64, opening = 0) {
    const u64 escaped = escaped_bytes(mask<64>(at, is('\\')), first_escaped);
    const u64 present = bits_below(end - at);
    const u64 quotes = mask<64>(at, is('"')) & ~escaped & present;
    if (is_string) {
      if (quotes & ~opening) return at + first_bit(quotes & ~opening) + 1;
      continue;
    }
    if (was_inside && !quotes) continue;
    const u64 inside = running_parity(quotes) ^ was_inside;
    was_inside = -(inside >> 63);
    const auto is_bracket = [](Bytes b) { return ((b | 0x20) == '{') | ((b | 0x20) == '}'); };
    for (u64 found = mask<64>(at, is_bracket) & ~inside & present; found; found &= found - 1) {
      const u8* bracket = at + first_bit(found);
      depth += (*bracket | 0x20) == '{' ? 1 : -1;
      if (!depth) return bracket + 1;
    }
  }
  return nullptr;
}

// Returns the end of a number, a word or a stray byte, or null if it may go on.
const u8* end_of_word(const u8* at, const u8* end) {
  constexpr string_view kStops = ",[]{\"";
  while (++at < end)
    if (is_space(*at) || kStops.find(*at) != kStops.npos) return at;
  return nullptr;
}

}  // namespace

Cut cut_lines(const u8* data, size_t size) {
  Cut cut;
  size_t start = 0, line = 0;
  for (size_t at = 0; at < size; at += 64) {
    u64 ends = mask<64>(data + at, [](Bytes b) { return (b == '\n') | (b == '\r'); });
    for (ends &= bits_below(size - at); ends; ends &= ends - 1) {
      const size_t stop = at + first_bit(ends);
      if (!is_blank(data + start, data + stop)) cut.add(start, stop, line);
      line += !(data[stop] == '\r' && data[stop + 1] == '\n');
      start = stop + 1;
    }
  }
  if (!is_blank(data + start, data + size)) cut.add(start, size, line);
  cut.taken = size;
  return cut;
}

Cut cut_separated(const u8* data, size_t size, string_view separator, bool last) {
  Cut cut;
  LineCounter lines(data);
  while (cut.taken < size) {
    const u8* start = data + cut.taken;
    const void* found = memmem(start, size - cut.taken, separator.data(), separator.size());
    if (!found && !last) break;
    const u8* stop = found ? static_cast<const u8*>(found) : data + size;
    cut.taken = found ? stop - data + separator.size() : size;
    if (is_blank(start, stop)) continue;
    for (const u8* at = start; is_space(*at); ++at)
      if (is_line_end(*at)) start = at + 1;
    for (const u8* at = stop - 1; is_space(*at); --at)
      if (is_line_end(*at)) stop = at;
    cut.add(start - data, stop - data, lines.line_of(start));
  }
  return cut;
}

Cut cut_values(const u8* data, size_t size, bool in_array) {
  Cut cut;
  LineCounter lines(data);
  const u8 *at = data, *end = data + size;
  while (at < end) {
    if (is_space(*at) || *at == ',') {
      ++at;
    } else if (*at == (in_array ? ']' : '[')) {
      in_array = !in_array;
      ++at;
    } else {
      const bool opens = *at == '{' || *at == '[' || *at == '"';
      const u8* stop = opens ? end_of_value(at, end) : end_of_word(at, end);
      if (!stop) break;
      cut.add(at - data, stop - data, lines.line_of(at));
      at = stop;
    }
  }
  cut.taken = at - data;
  cut.in_array = in_array;
  return cut;
}

Column gather(const u8* data, const u32* records, size_t count) {
  Column column;
  if (!count) return column;
  const u32* end = records + count * Cut::kWidth;
  u8* out = column.room(end[-2] - records[0]);
  column.strings.ends.room(count);
  for (; records < end; records += Cut::kWidth) {
    const size_t size = records[1] - records[0];
    // A copy of fixed size takes no branch on the length.
    if (size <= kSlack) {
      std::memcpy(out, data + records[0], kSlack);
    } else {
      std::memcpy(out, data + records[0], size);
    }
    column.end_string(out += size);
  }
  return column;
}

}  // namespace streamtok::read
