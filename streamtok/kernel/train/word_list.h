// Words with their counts, packed end to end.
#pragma once

#include <vector>

#include "base/types.h"

namespace streamtok::train {

// Word i is the symbols from starts[i] to starts[i + 1], and was seen counts[i] times.
template <class Symbol>
struct Packed {
  const Symbol* symbols;
  const int64_t* starts;
  const u64* counts;
  size_t size;

  const Symbol* begin(size_t i) const { return symbols + starts[i]; }
  size_t length(size_t i) const { return static_cast<size_t>(starts[i + 1] - starts[i]); }
};

inline string_view word_at(const Packed<u8>& words, size_t i) {
  return view_of(words.begin(i), words.length(i));
}

// The owning form of Packed<u8>.
struct WordList {
  std::vector<u8> data;
  std::vector<int64_t> starts{0};
  std::vector<u64> counts;

  void push(string_view word, u64 count) {
    data.insert(data.end(), bytes_of(word), bytes_of(word) + word.size());
    starts.push_back(static_cast<int64_t>(data.size()));
    counts.push_back(count);
  }

  void clear() { data.clear(), starts.resize(1), counts.clear(); }

  Packed<u8> packed() const { return {data.data(), starts.data(), counts.data(), counts.size()}; }
  size_t bytes() const { return data.size() + counts.size() * (sizeof(int64_t) + sizeof(u64)); }
};

// Joins two lists that are in byte order into one, adding the counts of words that both have.
inline WordList unite(const Packed<u8>& a, const Packed<u8>& b) {
  WordList out;
  out.data.reserve(a.starts[a.size] - a.starts[0] + b.starts[b.size] - b.starts[0]);
  out.starts.reserve(a.size + b.size + 1);
  out.counts.reserve(a.size + b.size);
  for (size_t i = 0, j = 0; i < a.size || j < b.size;) {
    const int order = i == a.size ? 1 : j == b.size ? -1 : word_at(a, i).compare(word_at(b, j));
    const auto word = order <= 0 ? word_at(a, i) : word_at(b, j);
    u64 count = 0;
    if (order <= 0) count += a.counts[i++];
    if (order >= 0) count += b.counts[j++];
    out.push(word, count);
  }
  return out;
}

}  // namespace streamtok::train
