// Reads the large tables of a tokenizer.json, without an object for each token.
//
// Each function gives up, with an empty result, on whatever is not plain. A general JSON parser
// then reads the file, and says what is wrong with it if anything is.
#pragma once

#include <array>
#include <optional>

#include "base/buffer.h"
#include "base/dictionary.h"

namespace streamtok {

// Returns where the values of "vocab" and "merges" in "model" start and end; 0 and 0 if one is
// absent. This checks no syntax, so each part of the text must still be parsed.
std::optional<std::array<size_t, 4>> find_model_tables(string_view json);

// Reads `{"token": id, ...}`.
std::optional<Entries> read_vocab(string_view json);

// Reads `[["piece", score], ...]`, where a piece's id is its place.
std::optional<Entries> read_pieces(string_view json, std::vector<double>& scores);

// Reads `["left right", ...]` or `[["left", "right"], ...]` as a left, right and product id each.
std::optional<std::vector<int32_t>> read_merges(string_view json, const Dictionary& vocabulary,
                                                size_t prefix_bytes);

// Finds the ids of merges, whose right sides lose `prefix_bytes` in the product.
class MergeIds {
 public:
  MergeIds(const Dictionary& vocabulary, size_t prefix_bytes)
      : vocabulary_(vocabulary), prefix_bytes_(prefix_bytes) {}

  // Adds a merge, or returns false if it is not plain. The second form takes "left right".
  bool add(string_view left, string_view right);
  bool add(string_view both);

  // Returns the left, right and product of each merge, unless the vocabulary lacks one of them.
  std::optional<std::vector<int32_t>> finish();

  void reserve(size_t merges) { ids_.reserve(3 * merges); }

 private:
  void find_waiting();

  const Dictionary& vocabulary_;
  const size_t prefix_bytes_;
  Buffer<char> text_;  // the tokens that wait to be found, end to end
  Buffer<size_t> ends_;
  std::vector<int32_t> ids_;
};

}  // namespace streamtok
