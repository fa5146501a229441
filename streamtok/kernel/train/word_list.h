// Words with their counts, packed end to end.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace streamtok::train {

// Word i is the symbols from starts[i] to starts[i + 1], and was seen counts[i] times.
template <class Symbol>
struct Packed {
  const Symbol* symbols;
  const int64_t* starts;
  const uint64_t* counts;
  size_t size;

  const Symbol* begin(size_t i) const { return symbols + starts[i]; }
  size_t length(size_t i) const { return static_cast<size_t>(starts[i + 1] - starts[i]); }
};

inline std::string_view word_at(const Packed<uint8_t>& words, size_t i) {
  return {reinterpret_cast<const char*>(words.begin(i)), words.length(i)};
}

// The owning form of Packed<uint8_t>.
struct WordList {
  std::vector<uint8_t> data;
  std::vector<int64_t> starts{0};
  std::vector<uint64_t> counts;

  void push(std::string_view word, uint64_t count) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(word.data());
    data.insert(data.end(), bytes, bytes + word.size());
    starts.push_back(static_cast<int64_t>(data.size()));
    counts.push_back(count);
  }

  size_t bytes() const { return data.size() + counts.size() * (sizeof(int64_t) + sizeof(uint64_t)); }
};

// Joins two lists that are in byte order into one, adding the counts of words that both have.
inline WordList unite(const Packed<uint8_t>& a, const Packed<uint8_t>& b) {
  WordList out;
  out.data.reserve(a.starts[a.size] - a.starts[0] + b.starts[b.size] - b.starts[0]);
  out.starts.reserve(a.size + b.size + 1);
  out.counts.reserve(a.size + b.size);
  for (size_t i = 0, j = 0; i < a.size || j < b.size;) {
    const int order = i == a.size ? 1 : j == b.size ? -1 : word_at(a, i).compare(word_at(b, j));
    const auto word = order <= 0 ? word_at(a, i) : word_at(b, j);
    uint64_t count = 0;
    if (order <= 0) count += a.counts[i++];
    if (order >= 0) count += b.counts[j++];
    out.push(word, count);
  }
  return out;
}

}  // namespace streamtok::train
