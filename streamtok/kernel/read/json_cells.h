// Tells which type of column a JSON number or word is sure to fit.
#pragma once

#include <algorithm>
#include <charconv>

#include "read/json_rows.h"
#include "read/json_scalars.h"

namespace streamtok::read {

inline bool is_integer_below(string_view atom, u64 limit) {
  u64 value;
  const char* end = atom.data() + atom.size();
  const auto [stop, error] = std::from_chars(atom.data() + (atom[0] == '-'), end, value);
  return error == std::errc() && stop == end && value < limit && atom != "-0";
}

// Whether a number has a point or an exponent, at most 17 significant digits, and a size far from a
// double's limits.
inline bool is_modest_decimal(string_view atom) {
  if (!is_digit(atom.back()) || atom.size() > 64) return false;
  const size_t exponent = std::min({atom.find('e'), atom.find('E'), atom.size()});
  const size_t point = atom.find('.');
  const bool is_plain = exponent == atom.size();
  if (is_plain ? point == atom.npos : atom.size() - exponent > 3u + !is_digit(atom[exponent + 1]))
    return false;
  size_t first = 0, last = exponent;
  while (first < last && atom[first] < '1') ++first;
  while (first < last && atom[last - 1] < '1') --last;
  return last - first - (first < point && point < last) <= 17;
}

inline bool fits(string_view atom, Takes takes) {
  switch (takes) {
    case Takes::kInteger:
      return is_integer_below(atom, u64{1} << 63);
    case Takes::kDouble:
      return is_modest_decimal(atom) || is_integer_below(atom, u64{1} << 53);
    case Takes::kBoolean:
      return atom == "true" || atom == "false";
    default:
      return false;
  }
}

// Returns a fixed atom that fits the same column types as this one.
inline string_view example_of(string_view atom) {
  if (is_integer_below(atom, u64{1} << 53)) return "0";
  if (fits(atom, Takes::kInteger)) return "9007199254740992";
  return is_modest_decimal(atom) ? "0.5" : atom;
}

}  // namespace streamtok::read
