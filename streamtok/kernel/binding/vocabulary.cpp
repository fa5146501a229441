// Binds vocabularies and merges as flat tables, from Python's objects or straight from JSON.
#include "binding/vocabulary.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include "base/utf8.h"
#include "binding/arrays.h"
#include "models/model_json.h"

namespace streamtok {
namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

string_view text_of(const InArray<u8>& bytes) { return view_of(bytes.data(), bytes.size()); }

Entries entries_of(nb::iterable tokens, InArray<int32_t> ids) {
  Entries entries{{}, to_vector(ids)};
  for (const nb::handle token : tokens) {
    // `utf8_of` would leave a copy in each string.
    const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsUTF8String(token.ptr()));
    if (!bytes.is_valid()) throw nb::python_error();
    entries.tokens.push_back(string_view(bytes.c_str(), bytes.size()));
  }
  if (entries.tokens.size() != ids.size()) throw std::invalid_argument("expected an id a token");
  return entries;
}

nb::list tokens_of(const Entries& entries) {
  nb::list tokens;
  for (size_t i = 0; i < entries.tokens.size(); ++i) tokens.append(str_of(entries.tokens[i]));
  return tokens;
}

// Returns each token's first and last code points, and how many it has.
OutArray<u32> outlines_of(const Entries& entries) {
  std::vector<u32> outlines(3 * entries.tokens.size());
  for (size_t i = 0; i < entries.tokens.size(); ++i) {
    const u8 *start = bytes_of(entries.tokens[i]), *end = start + entries.tokens[i].size();
    if (start == end) continue;
    outlines[3 * i] = utf8::decode(start).code;
    outlines[3 * i + 1] = utf8::decode_checked_before(start, end).code;
    outlines[3 * i + 2] = utf8::count(start, end - start);
  }
  return to_numpy(std::move(outlines));
}

// Turns each character into one byte. The last of `bytes` serves all later code points.
Entries as_bytes(const Entries& entries, const InArray<u8>& bytes) {
  if (!bytes.size()) throw std::invalid_argument("expected a byte for each code point");
  Entries result{{}, entries.ids};
  std::string token;
  for (size_t i = 0; i < entries.tokens.size(); ++i) {
    const string_view text = entries.tokens[i];
    if (token.size() < text.size()) token.resize(text.size());
    size_t size = 0;
    for (size_t at = 0; at < text.size();) {
      const utf8::Char c = utf8::decode(bytes_of(text) + at);
      token[size++] = bytes.data()[std::min<size_t>(c.code, bytes.size() - 1)];
      at += c.size;
    }
    result.tokens.push_back({token.data(), size});
  }
  return result;
}

template <class Sequence>
bool add_halves(MergeIds& merges, const Sequence& halves) {
  if (halves.size() != 2) return false;
  const string_view left = utf8_of(halves[0]);
  return merges.add(left, utf8_of(halves[1]));
}

bool add_merge(MergeIds& merges, nb::handle merge) {
  if (nb::isinstance<nb::str>(merge)) return merges.add(utf8_of(merge));
  if (nb::isinstance<nb::list>(merge)) return add_halves(merges, nb::borrow<nb::list>(merge));
  return nb::isinstance<nb::tuple>(merge) && add_halves(merges, nb::borrow<nb::tuple>(merge));
}

std::optional<OutArray<int32_t>> resolve_merges(const Dictionary& vocabulary, nb::list merges,
                                                size_t prefix_bytes) try {
  MergeIds found(vocabulary, prefix_bytes);
  for (const nb::handle merge : merges)
    if (!add_merge(found, merge)) return std::nullopt;
  auto ids = found.finish();
  if (!ids) return std::nullopt;
  return to_numpy(std::move(*ids));
} catch (const nb::python_error&) {
  return std::nullopt;  // something is not a string, or has a lone surrogate
}

template <class Work>
auto unlocked(Work work) {
  nb::gil_scoped_release released;
  return work();
}

std::optional<Dictionary> indexed(std::optional<Entries> entries) {
  if (!entries) return std::nullopt;
  return Dictionary(std::move(*entries));
}

void bind_json(nb::module_& module) {
  module.def(
      "find_model_tables", [](const InArray<u8>& json) { return find_model_tables(text_of(json)); },
      Unlocked());
  module.def(
      "read_vocab", [](const InArray<u8>& json) { return indexed(read_vocab(text_of(json))); },
      Unlocked());
  module.def("read_pieces", [](InArray<u8> json) -> nb::object {
    std::vector<double> scores;
    auto pieces = unlocked([&] { return indexed(read_pieces(text_of(json), scores)); });
    if (!pieces) return nb::none();
    return nb::make_tuple(std::move(*pieces), to_numpy(std::move(scores)));
  });
  module.def("read_merges",
             [](InArray<u8> json, const Dictionary& vocabulary,
                size_t prefix_bytes) -> std::optional<OutArray<int32_t>> {
               auto ids =
                   unlocked([&] { return read_merges(text_of(json), vocabulary, prefix_bytes); });
               if (!ids) return std::nullopt;
               return to_numpy(std::move(*ids));
             });
}

}  // namespace

void bind_vocabulary(nb::module_& module) {
  nb::class_<Entries>(module, "Entries")
      .def("__init__", [](Entries* self, nb::iterable tokens,
                          InArray<int32_t> ids) { new (self) Entries(entries_of(tokens, ids)); })
      .def("tokens", &tokens_of)
      .def("token",
           [](const Entries& self, size_t place) {
             if (place >= self.tokens.size()) throw nb::index_error();
             return str_of(self.tokens[place]);
           })
      .def("ids", [](const Entries& self) { return to_numpy(self.ids); })
      .def("outlines", &outlines_of)
      .def("as_bytes", &as_bytes, Unlocked());
  nb::class_<Dictionary>(module, "Dictionary")
      .def(nb::init<Entries>())
      .def_prop_ro("entries", &Dictionary::entries)
      .def_prop_ro("has_repeats", &Dictionary::has_repeats)
      .def("find", [](const Dictionary& self, nb::bytes token) {
        return self.find({token.c_str(), token.size()});
      });
  module.def("resolve_merges", &resolve_merges);
  bind_json(module);
}

}  // namespace streamtok
