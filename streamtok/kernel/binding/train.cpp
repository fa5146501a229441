// Training: counting words, merging pairs and Unigram's lattice.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <stdexcept>

#include "binding/arrays.h"
#include "train/lattice.h"
#include "train/merger.h"
#include "train/word_table.h"

namespace streamtok {
namespace {

using namespace train;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

// The fields of `trainers.words.Words`.
template <class Symbol>
using InWords = std::tuple<InArray<Symbol>, InArray<int64_t>, InArray<uint64_t>>;

void check_starts(const InArray<int64_t>& starts, size_t rows, size_t symbols) {
  const int64_t* at = starts.data();
  if (starts.size() != rows + 1 || at[0] < 0 || !std::is_sorted(at, at + rows + 1) ||
      static_cast<size_t>(at[rows]) > symbols) {
    throw std::invalid_argument("the starts do not fit the data");
  }
}

template <class Symbol>
Packed<Symbol> view(const InWords<Symbol>& words) {
  const auto& [symbols, starts, counts] = words;
  check_starts(starts, counts.size(), symbols.size());
  return {symbols.data(), starts.data(), counts.data(), counts.size()};
}

nb::tuple to_python(WordList words) {
  return nb::make_tuple(to_numpy(std::move(words.data)), to_numpy(std::move(words.starts)),
                        to_numpy(std::move(words.counts)));
}

template <class Work>
auto unlocked(Work work) {
  nb::gil_scoped_release release;
  return work();
}

void bind_counting(nb::module_& module) {
  module.def("unite", [](const InWords<uint8_t>& a, const InWords<uint8_t>& b) {
    return to_python(unlocked([&] { return unite(view(a), view(b)); }));
  });

  nb::class_<WordTable>(module, "WordTable")
      .def(nb::init<size_t>())
      .def("__len__", &WordTable::size)
      .def("full", &WordTable::full)
      .def(
          "add",
          [](WordTable& table, const InWords<uint8_t>& given) {
            const auto words = view(given);
            for (size_t i = 0; i < words.size; ++i) table.add(word_at(words, i), words.counts[i]);
          },
          Unlocked())
      .def(
          "drain",
          [](WordTable& table, size_t block_bytes, const nb::callable& sink) {
            table.drain_sorted(block_bytes, [&](WordList block) {
              nb::gil_scoped_acquire lock;
              sink(to_python(std::move(block)));
            });
          },
          Unlocked());
}

void bind_merger(nb::module_& module) {
  nb::class_<Merger>(module, "Merger")
      .def("__init__",
           [](Merger* self, const InArray<uint32_t>& lengths, uint64_t longest, size_t capacity,
              size_t pair_limit) {
             new (self) Merger(to_vector(lengths), longest, capacity, pair_limit);
           })
      .def(
          "add", [](Merger& merger, const InWords<uint32_t>& words) { merger.add(view(words)); },
          Unlocked())
      .def(
          "take",
          [](Merger& merger) -> std::optional<std::tuple<uint32_t, uint32_t, uint64_t>> {
            const auto choice = merger.take();
            if (!choice) return std::nullopt;
            return std::tuple(choice->left, choice->right, choice->count);
          },
          Unlocked())
      .def("merge", &Merger::merge, Unlocked());
}

void bind_lattice(nb::module_& module) {
  nb::class_<Lattice>(module, "Lattice")
      .def("__init__",
           [](Lattice* self, const InWords<uint32_t>& pieces, const InArray<double>& scores) {
             unlocked([&] { new (self) Lattice(view(pieces), to_vector(scores)); });
           })
      .def("expected_counts",
           [](const Lattice& lattice, const InWords<uint32_t>& words) {
             return to_numpy(unlocked([&] { return lattice.expected_counts(view(words)); }));
           })
      .def("best_paths", [](const Lattice& lattice, const InWords<uint32_t>& words, bool split) {
        auto paths = unlocked([&] { return lattice.best_paths(view(words), split); });
        return nb::make_tuple(to_numpy(std::move(paths.pieces)), to_numpy(std::move(paths.starts)),
                              to_numpy(std::move(paths.scores)));
      });
}

}  // namespace

void bind_train(nb::module_& module) {
  bind_counting(module);
  bind_merger(module);
  bind_lattice(module);
}

}  // namespace streamtok
