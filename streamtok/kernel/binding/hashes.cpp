// Hashes each row of a column of bytes.
#include "binding/arrays.h"
#include "xxhash.h"

namespace streamtok {
namespace {

// Returns the 64-bit words of each row's hash, the lowest first.
template <auto hash>
OutArray<u64> hash_rows(InArray<u8> data, InArray<int64_t> starts) {
  constexpr size_t kWords = sizeof(hash(nullptr, 0)) / sizeof(u64);
  if (!starts.size()) throw std::invalid_argument("expected the end of the last row");
  std::vector<u64> words;
  {
    nb::gil_scoped_release released;
    const size_t rows = starts.size() - 1;
    words.resize(kWords * rows);
    for (size_t row = 0; row < rows; ++row) {
      const size_t start = starts.data()[row], stop = starts.data()[row + 1];
      if (start > stop || stop > data.size())
        throw std::invalid_argument("a row lies outside the data");
      store(&words[kWords * row], hash(data.data() + start, stop - start));
    }
  }
  return to_numpy(std::move(words));
}

}  // namespace

void bind_hashes(nb::module_& module) {
  module.def("xxh64", &hash_rows<xxh64>);
  module.def("xxh128", &hash_rows<xxh128>);
}

}  // namespace streamtok
