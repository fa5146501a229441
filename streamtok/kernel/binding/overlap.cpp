#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "overlap/run_index.h"

namespace streamtok {
namespace {

using overlap::RunIndex;

void add_texts(const InArray<u8>& data, const InArray<int64_t>& starts,
               std::vector<string_view>& texts) {
  for (size_t row = 0; row + 1 < starts.size(); ++row) {
    const size_t start = starts(row), end = starts(row + 1);
    if (start > end || end > data.size())
      throw std::invalid_argument("a text lies outside the data");
    texts.push_back(view_of(data.data() + start, end - start));
  }
}

void make_index(RunIndex* self, const CodeTable& chars, InArray<u32> forms,
                const std::vector<std::pair<InArray<u8>, InArray<int64_t>>>& parts, size_t words,
                size_t least) {
  nb::gil_scoped_release released;
  std::vector<string_view> items;
  std::vector<u32> groups;
  for (u32 part = 0; part < parts.size(); ++part) {
    add_texts(parts[part].first, parts[part].second, items);
    groups.resize(items.size(), part);
  }
  new (self) RunIndex({chars, to_vector(forms)}, items, std::move(groups), words, least);
}

auto search(const RunIndex& self, InArray<u8> data, InArray<int64_t> starts) {
  overlap::Overlaps found;
  {
    nb::gil_scoped_release released;
    std::vector<string_view> texts;
    add_texts(data, starts, texts);
    found = self.search(texts);
  }
  return std::pair(to_numpy(std::move(found.spans)), to_numpy(std::move(found.matches)));
}

}  // namespace

void bind_overlap(nb::module_& module) {
  nb::class_<RunIndex>(module, "RunIndex")
      .def("__init__", make_index)
      .def("item_halves", [](const RunIndex& self) { return to_numpy(self.item_halves()); })
      .def("search", search);
}

}  // namespace streamtok
