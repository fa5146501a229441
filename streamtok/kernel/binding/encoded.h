// A text and its tokens, which stay in the kernel until a list of them is asked for.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "encode/resolver.h"

namespace streamtok {

// The tokens of some neighbouring texts. They share it, so one text keeps little else alive.
struct Run {
  std::vector<size_t> starts;  // of each text's tokens, and their end
  std::vector<int32_t> ids, words;
  std::vector<Span> spans;
  std::vector<Spelling> spellings;
};

struct Encoded {
  nanobind::object text;
  std::shared_ptr<const Run> run;
  size_t index;
  size_t skipped = 0, most = SIZE_MAX;  // the tokens that truncation keeps

  size_t size() const { return run->starts[index + 1] - run->starts[index]; }
  size_t kept() const { return std::min(size() - skipped, most); }

  template <class T>
  bool has(const std::vector<T>& column) const {
    return column.size() == run->ids.size();
  }
  template <class T>
  const T* first_kept(const std::vector<T>& column) const {
    if (!has(column)) throw std::invalid_argument("that column was not requested");
    return column.data() + run->starts[index] + skipped;
  }
};

}  // namespace streamtok
