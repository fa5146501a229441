// Binds the encoder: building a program and a model from the compiler's tables, and encoding rows.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "binding/vocabulary.h"
#include "encode/encoder.h"
#include "encode/superwords.h"

namespace streamtok {
namespace {

using namespace nb::literals;

Strings strings_of(const InArray<u8>& bytes, const InArray<int64_t>& starts) {
  Strings strings;
  const string_view all = view_of(bytes.data(), bytes.size());
  for (size_t i = 1; i < starts.size(); ++i)
    strings.push_back(all.substr(starts(i - 1), starts(i) - starts(i - 1)));
  return strings;
}

ByteIds byte_ids_of(const InArray<int32_t>& ids) {
  if (ids.size() != 256) throw std::invalid_argument("expected an id for each byte");
  ByteIds result;
  std::copy_n(ids.data(), 256, result.begin());
  return result;
}

void bind_tables(nb::module_& module) {
  nb::class_<CodeTable>(module, "CodeTable")
      .def("__init__", [](CodeTable* self, InArray<u32> edges, InArray<u32> values) {
        new (self) CodeTable(to_vector(edges), to_vector(values));
      });
  nb::class_<Strings>(module, "Strings")
      .def("__init__", [](Strings* self, InArray<u8> bytes, InArray<int64_t> starts) {
        new (self) Strings(strings_of(bytes, starts));
      });
  nb::class_<Automaton>(module, "Automaton")
      .def("__init__", [](Automaton* self, const CodeTable& classes, InArray<u32> moves,
                          InArray<u32> start, InArray<u8> symbols) {
        new (self) Automaton(classes, to_vector(moves), to_vector(start), to_vector(symbols));
      });
  nb::class_<Unknown>(module, "Unknown").def(nb::init<int32_t, std::string>());
}

// Returns a method for Program that adds the step which `make` builds.
template <class... Args>
auto step_adder(StepPtr (*make)(Args...)) {
  return [make](Program& self, Args... args) { self.steps.push_back(make(std::move(args)...)); };
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "Program")
      .def("__init__", [](Program* self, u8 places) { new (self) Program(best_isa(), places); })
      .def_rw("cuts_lie_in_words", &Program::cuts_lie_in_words)
      .def("add_map", step_adder(map_step))
      .def("add_byte_map", step_adder(byte_map_step))
      .def("add_replace", step_adder(replace_step))
      .def("add_strip", step_adder(strip_step))
      .def("add_prefix", step_adder(prefix_step))
      .def("add_split", step_adder(split_step))
      .def("add_fixed_length", step_adder(fixed_length_step))
      .def("add_scripts", step_adder(script_step))
      .def("add_unicode",
           [](Program& self, const CodeTable& table, const Strings& parts, InArray<u32> triples) {
             self.steps.push_back(unicode_step(table, parts, to_vector(triples)));
           })
      .def("add_precompiled",
           [](Program& self, InArray<u32> units, std::string replacements, const CodeTable& kinds) {
             self.steps.push_back(precompiled_step(to_vector(units), replacements, kinds));
           })
      .def("add_tokens",
           [](Program& self, const Entries& entries, InArray<u8> options, const CodeTable& kinds,
              bool outer) {
             AddedTokens tokens(entries, to_vector(options), kinds, self.isa);
             if (outer)
               self.outer_tokens.push_back(std::move(tokens));
             else
               self.steps.push_back(added_step(std::move(tokens)));
           })
      .def("set_cuts", [](Program& self, InArray<u8> after, InArray<u8> before, string_view blanks,
                          std::array<string_view, 3> triples, InArray<u8> start) {
        if (std::min({after.size(), before.size(), start.size()}) <= CutTable::kAstral)
          throw std::invalid_argument("the cut tables are too short");
        self.cuts.emplace(after.data(), before.data(), blanks, triples, start.data(), self.isa);
      });
}

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_rw("largest_id", &Model::largest_id)
      .def_ro("is_random", &Model::is_random);
  module.def("wordlevel", &wordlevel_model, nb::call_guard<nb::gil_scoped_release>());
  module.def("wordpiece", &wordpiece_model, nb::call_guard<nb::gil_scoped_release>());
  module.def("unigram", [](const Entries& pieces, InArray<double> scores, Unknown unknown,
                           InArray<int32_t> fallback, bool float32_sums) {
    nb::gil_scoped_release released;
    return unigram_model(pieces, to_vector(scores), unknown, byte_ids_of(fallback), float32_sums);
  });
  module.def(
      "bpe",
      [](InArray<int32_t> merges, std::optional<CodeTable> chars, InArray<int32_t> bytes,
         const Entries& vocabulary, std::string prefix, std::string suffix,
         std::optional<Unknown> unknown, bool fuse_unknown, bool ignore_merges, bool replay_queue,
         double dropout, InArray<u32> product_ranks) {
        nb::gil_scoped_release released;
        return bpe_model({to_vector(merges), std::move(chars), byte_ids_of(bytes), vocabulary,
                          prefix, suffix, unknown, fuse_unknown, ignore_merges, replay_queue,
                          dropout, to_vector(product_ranks)});
      },
      "merges"_a, "chars"_a.none(), "bytes"_a, "vocabulary"_a, "prefix"_a, "suffix"_a,
      "unknown"_a.none(), "fuse_unknown"_a, "ignore_merges"_a, "replay_queue"_a, "dropout"_a,
      "product_ranks"_a);
  module.def("superwords", [](ModelPtr early, InArray<int32_t> late, InArray<bool> ends_word) {
    WordEnds ends;
    if (ends_word.size() != ends.size())
      throw std::invalid_argument("expected a flag for each byte");
    std::copy_n(ends_word.data(), ends.size(), ends.begin());
    nb::gil_scoped_release released;
    return superword_model(std::move(early), to_vector(late), ends);
  });
}

nb::dict dict_of(const std::vector<Spelling>& spellings) {
  nb::dict result;
  for (const Spelling& spelling : spellings)
    result[nb::int_(spelling.token)] = str_of(spelling.text);
  return result;
}

// Encodes a batch, and returns its row starts, ids, offsets, words and spellings.
nb::tuple encode_rows(Encoder& encoder, InArray<u8> data, InArray<int64_t> starts,
                      std::optional<InArray<bool>> valid, std::vector<int32_t> prefix,
                      std::vector<int32_t> suffix, nb::object drain) {
  const int64_t *first = starts.data(), *last = first + starts.size();
  if (first == last || *first < 0 || static_cast<size_t>(last[-1]) > data.size() ||
      !std::is_sorted(first, last) || (valid && valid->size() + 1 != starts.size()))
    throw std::invalid_argument("the row offsets do not fit the text buffer");
  Output out;
  if (!drain.is_none())
    out.drain = [&](const Buffer<Span>& spans) {
      nb::gil_scoped_acquire acquired;
      drain(nb::bytes(spans.data(), spans.size() * sizeof(Span)));
    };
  {
    nb::gil_scoped_release released;
    encoder.encode(
        {data.data(), data.size(), first, valid ? valid->data() : nullptr, starts.size() - 1},
        {std::move(prefix), std::move(suffix)}, out);
  }
  auto* spans = new Buffer<Span>(std::move(out.spans));
  nb::capsule owner(spans, [](void* p) noexcept { delete static_cast<Buffer<Span>*>(p); });
  return nb::make_tuple(to_numpy(std::move(out.row_starts)), to_numpy(std::move(out.ids)),
                        OutArray<int32_t>(spans->data(), {2 * spans->size()}, owner),
                        to_numpy(std::move(out.words)), dict_of(out.spellings));
}

void bind_encoder(nb::module_& module) {
  static PyObject* const text_error = PyErr_NewException("streamtok.TextError", nullptr, nullptr);
  module.attr("TextError") = nb::handle(text_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const TextError& error) {
      PyErr_SetObject(text_error, nb::make_tuple(error.what(), error.row).ptr());
    }
  });
  nb::class_<Encoder>(module, "Encoder")
      .def(
          "__init__",
          [](Encoder* self, const Program& program, const Model& model,
             std::optional<string_view> offsets, bool words, bool spellings, bool skip_special,
             bool exact_offsets, bool whole_segments, size_t memo_bytes) {
            const Unit unit = !offsets            ? Unit::kNone
                              : offsets == "char" ? Unit::kChar
                                                  : Unit::kByte;
            new (self) Encoder(
                program, model,
                {unit, words, spellings, skip_special, exact_offsets, whole_segments, memo_bytes});
          },
          "program"_a, "model"_a, "offsets"_a.none(), "words"_a, "spellings"_a, "skip_special"_a,
          "exact_offsets"_a, "whole_segments"_a, "memo_bytes"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("expect", &Encoder::expect)
      .def("rows", &encode_rows, "data"_a, "starts"_a, "valid"_a.none(), "prefix"_a, "suffix"_a,
           "drain"_a.none());
}

}  // namespace

void bind_encode(nb::module_& module) {
  bind_vocabulary(module);
  bind_tables(module);
  bind_program(module);
  bind_models(module);
  bind_encoder(module);
}

}  // namespace streamtok
