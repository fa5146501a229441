// Binds training: counting words, merging pairs and Unigram's lattice.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <stdexcept>

#include "binding/arrays.h"
#include "train/chunk_counter.h"
#include "train/last_merges.h"
#include "train/lattice.h"
#include "train/merger.h"
#include "train/word_table.h"

namespace streamtok {
namespace {

using namespace train;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

// The fields of `trainers.words.Words`.
template <class Symbol>
using InWords = std::tuple<InArray<Symbol>, InArray<int64_t>, InArray<u64>>;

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

// Lets the kernel, which has released the GIL, call a Python function.
ChunkCounter::Spill locking(const nb::callable& function) {
  return [&function] {
    nb::gil_scoped_acquire lock;
    function();
  };
}

void bind_chunk_counter(nb::module_& module) {
  nb::class_<ChunkCounter>(module, "ChunkCounter")
      .def(nb::init<const Program&, WordTable&, size_t>(), nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>())
      .def(
          "count",
          [](ChunkCounter& counter, const InArray<u8>& data, const InArray<int64_t>& starts,
             const InArray<u64>& times, const nb::callable& spill) {
            check_starts(starts, times.size(), data.size());
            counter.count(data.data(), starts.data(), times.data(), times.size(), locking(spill));
          },
          Unlocked())
      .def(
          "flush",
          [](ChunkCounter& counter, const nb::callable& spill) { counter.flush(locking(spill)); },
          Unlocked());
}

void bind_word_table(nb::module_& module) {
  module.def("unite", [](const InWords<u8>& a, const InWords<u8>& b) {
    return to_python(unlocked([&] { return unite(view(a), view(b)); }));
  });

  nb::class_<WordTable>(module, "WordTable")
      .def(nb::init<size_t>())
      .def("__len__", &WordTable::size)
      .def("full", &WordTable::full)
      .def(
          "add", [](WordTable& table, const InWords<u8>& words) { table.add(view(words)); },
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
  module.def("last_merges", [](const InWords<u32>& tokens, const InArray<u32>& merges) {
    return to_numpy(
        unlocked([&] { return last_merges(view(tokens), merges.data(), merges.size() / 3); }));
  });

  nb::class_<Merger>(module, "Merger")
      .def("__init__",
           [](Merger* self, const InArray<u32>& lengths, u64 longest, size_t capacity,
              size_t pair_limit, size_t threads, size_t grain) {
             new (self) Merger(to_vector(lengths), longest, capacity, {pair_limit, threads, grain});
           })
      .def(
          "add", [](Merger& merger, const InWords<u32>& words) { merger.add(view(words)); },
          Unlocked())
      .def(
          "add_bytes",
          [](Merger& merger, const InWords<u8>& words, const InArray<u32>& ids) {
            if (ids.size() != 256) throw std::invalid_argument("each byte needs an id");
            merger.add(view(words), ids.data());
          },
          Unlocked())
      .def(
          "take",
          [](Merger& merger) -> std::optional<std::tuple<u32, u32, u64>> {
            const auto choice = merger.take();
            if (!choice) return std::nullopt;
            return std::tuple(choice->left(), choice->right(), choice->count);
          },
          Unlocked())
      .def("merge", &Merger::merge, Unlocked());
}

void bind_lattice(nb::module_& module) {
  nb::class_<Lattice>(module, "Lattice")
      .def("__init__",
           [](Lattice* self, const InArray<u32>& prefixes, const InArray<u32>& lengths,
              const InArray<double>& scores) {
             if (prefixes.size() != scores.size() || lengths.size() != scores.size()) {
               throw std::invalid_argument("each piece needs a prefix, a length and a score");
             }
             new (self) Lattice(prefixes.data(), lengths.data(), to_vector(scores));
           })
      .def("expected_counts",
           [](const Lattice& lattice, const InWords<u32>& words) {
             return to_numpy(unlocked([&] { return lattice.expected_counts(view(words)); }));
           })
      .def("best_paths", [](const Lattice& lattice, const InWords<u32>& words) {
        auto paths = unlocked([&] { return lattice.best_paths(view(words)); });
        return nb::make_tuple(to_numpy(std::move(paths.pieces)), to_numpy(std::move(paths.starts)));
      });
}

}  // namespace

void bind_train(nb::module_& module) {
  bind_word_table(module);
  bind_chunk_counter(module);
  bind_merger(module);
  bind_lattice(module);
}

}  // namespace streamtok
