// Makes Python lists of tokens: the columns of an `Encoding`, and the rows of a batch.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "binding/encoded.h"
#include "binding/int_lists.h"
#include "trim.h"

namespace streamtok {
namespace {

// Returns a new reference to a list that the cycle collector does not walk.
PyObject* untracked(nb::object list) {
  PyObject_GC_UnTrack(list.ptr());
  return list.release().ptr();
}

// Returns a new reference to the list [start, end].
PyObject* pair_list(Span span) {
  nb::object pair = new_list(2);
  NB_LIST_SET_ITEM(pair.ptr(), 0, shared_int(span.start));
  NB_LIST_SET_ITEM(pair.ptr(), 1, shared_int(span.end));
  return untracked(std::move(pair));
}

// The next free place of a new list.
struct Cursor {
  PyObject* list;
  size_t at;

  template <class T, class Make>
  void put_each(const T* values, size_t count, Make make) {
    PyObject* const items = list;
    const size_t first = std::exchange(at, at + count);
    for (size_t i = 0; i < count; ++i) NB_LIST_SET_ITEM(items, first + i, make(values[i]));
  }
  void repeat(nb::handle value, size_t count) {
    for (; count; --count) NB_LIST_SET_ITEM(list, at++, value.inc_ref().ptr());
  }
};

// The leading and trailing blanks of each id. The last row serves all higher ids. An id that stands
// for several strings has -1 leading blanks.
struct BlanksOfIds {
  std::vector<Blanks> rows;

  bool is_varied(u32 id) const { return rows[std::min<size_t>(id, rows.size() - 1)].leading < 0; }
};

// Makes an encoding's columns as lists, by a layout of processors/layout.py. A row is a tuple of
// one `Encoded`, or two. `values` has one for each item: that of a special token or, in a mask, of
// all of a text's tokens too.
class Lister {
 public:
  using Trims = std::vector<std::pair<bool, bool>>;  // `add_prefix_space` and `spares_first`
  // The side of a pair that an item shows, or none for a special token.
  using Item = std::pair<std::optional<size_t>, Trims>;
  // A value, the length to reach, and whether it goes on the left.
  using Padding = std::optional<std::tuple<nb::object, size_t, bool>>;

  explicit Lister(std::vector<Item> items) : items_(std::move(items)) {}

  size_t length(nb::tuple row) const {
    size_t length = 0;
    for (const Item& item : items_) length += item.first ? side(row, item).kept() : 1;
    return length;
  }

  nb::object ids(nb::tuple values, nb::tuple row, const Padding& padding) const {
    return numbers(row, values, padding, &Run::ids);
  }
  nb::object words(nb::tuple values, nb::tuple row, const Padding& padding) const {
    return numbers(row, values, padding, &Run::words);
  }
  nb::object mask(nb::tuple values, nb::tuple row, const Padding& padding) const {
    return fill(row, values, padding, [&](Cursor& out, const Encoded& text, size_t item) {
      out.repeat(NB_TUPLE_GET_ITEM(values.ptr(), item), text.kept());
    });
  }

  // Returns the offsets, trimmed if there are `blanks`. Gives None if a token needs its spelling.
  template <PyObject* (*make_pair)(Span)>
  nb::object offsets(nb::tuple values, nb::tuple row, const Padding& padding,
                     const BlanksOfIds* blanks) const {
    bool is_right = true;
    nb::object list =
        fill(row, values, padding, [&](Cursor& out, const Encoded& text, size_t item) {
          const size_t count = text.kept();
          const Span* spans = text.first_kept(text.run->spans);
          std::vector<Span> trimmed;
          if (blanks) {
            const int32_t* ids = text.first_kept(text.run->ids);
            is_right &=
                std::none_of(ids, ids + count, [&](u32 id) { return blanks->is_varied(id); });
            trimmed.assign(spans, spans + count);
            spans = trimmed.data();
            const int64_t first = 0;
            for (const auto& [add_prefix_space, spares_first] : items_[item].second)
              trim_spans(trimmed.data(), count, {blanks->rows.data(), blanks->rows.size(), ids},
                         &first, spares_first && count, add_prefix_space);
          }
          out.put_each(spans, count, [](Span span) { return make_pair(span); });
        });
    return is_right ? list : nb::none();
  }

  // As `offsets`, with a list for each pair, and hidden from the cycle collector as in `to_lists`.
  nb::object offset_lists(nb::tuple values, nb::tuple row, const Padding& padding,
                          const BlanksOfIds* blanks) const {
    nb::object list = offsets<pair_list>(values, row, padding, blanks);
    if (list.is_none()) return list;
    for (size_t at = 0, size = nb::len(list); at < size; ++at)
      if (PyTuple_CheckExact(NB_LIST_GET_ITEM(list.ptr(), at)))  // a special token or padding
        PyList_SetItem(list.ptr(), at, pair_list({0, 0}));
    return nb::steal(untracked(std::move(list)));
  }

 private:
  static const Encoded& side(const nb::tuple& row, const Item& item) {
    if (*item.first >= row.size()) throw std::invalid_argument("the layout is for a pair");
    return nb::cast<const Encoded&>(nb::handle(NB_TUPLE_GET_ITEM(row.ptr(), *item.first)));
  }

  nb::object numbers(const nb::tuple& row, const nb::tuple& values, const Padding& padding,
                     std::vector<int32_t> Run::* column) const {
    return fill(row, values, padding, [&](Cursor& out, const Encoded& text, size_t) {
      out.put_each(text.first_kept((*text.run).*column), text.kept(),
                   [](int32_t value) { return shared_int(value); });
    });
  }

  // Returns a padded list of the layout's values, in which `put_text` writes each text's part.
  template <class PutText>
  nb::object fill(const nb::tuple& row, const nb::tuple& values, const Padding& padding,
                  PutText put_text) const {
    if (values.size() != items_.size()) throw std::invalid_argument("expected a value an item");
    const size_t used = length(row), size = std::max(used, padding ? std::get<1>(*padding) : 0);
    nb::object list = new_list(size);
    const bool pads_left = padding && std::get<2>(*padding);
    if (padding)
      Cursor{list.ptr(), pads_left ? 0 : used}.repeat(std::get<0>(*padding), size - used);
    Cursor out{list.ptr(), pads_left ? size - used : 0};
    for (size_t item = 0; item < items_.size(); ++item)
      if (items_[item].first)
        put_text(out, side(row, items_[item]), item);
      else
        out.repeat(NB_TUPLE_GET_ITEM(values.ptr(), item), 1);
    return list;
  }

  const std::vector<Item> items_;
};

// Keeps the cycle collector from running. It would start after every few hundred new lists.
struct CollectorPause {
  ~CollectorPause() {
    if (was_enabled) PyGC_Enable();
  }
  const bool was_enabled = PyGC_Disable();
};

// Returns a list for each row, as engine/lists.py describes. With `are_pairs`, an item is two
// values.
nb::object to_lists(InArray<int32_t> values, InArray<int64_t> starts, bool are_pairs) {
  const int64_t *first = starts.data(), *last = first + starts.size();
  if (first == last || *first < 0 || !std::is_sorted(first, last) ||
      static_cast<size_t>(last[-1]) > values.size() >> are_pairs)
    throw std::invalid_argument("the row starts do not fit the values");
  const auto* spans = reinterpret_cast<const Span*>(values.data());
  const CollectorPause pause;
  return list_of(first, starts.size() - 1, [&](const int64_t& start) {
    const size_t count = (&start)[1] - start;
    return untracked(are_pairs
                         ? list_of(spans + start, count, [](Span span) { return pair_list(span); })
                         : int_list(values.data() + start, count));
  });
}

}  // namespace

void bind_lists(nb::module_& module) {
  using Table = nb::ndarray<const int32_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;
  nb::class_<BlanksOfIds>(module, "BlanksOfIds")
      .def("__init__", [](BlanksOfIds* self, Table table) {
        if (!table.size()) throw std::invalid_argument("the table needs a row");
        const auto* rows = reinterpret_cast<const Blanks*>(table.data());
        new (self) BlanksOfIds{{rows, rows + table.shape(0)}};
      });
  module.def("to_lists", &to_lists);
  const auto optional = nb::arg().none();
  nb::class_<Lister>(module, "Lister")
      .def(nb::init<std::vector<Lister::Item>>())
      .def("length", &Lister::length)
      .def("ids", &Lister::ids, nb::arg(), nb::arg(), optional)
      .def("words", &Lister::words, nb::arg(), nb::arg(), optional)
      .def("mask", &Lister::mask, nb::arg(), nb::arg(), optional)
      .def("offsets", &Lister::offsets<new_pair>, nb::arg(), nb::arg(), optional, optional)
      .def("offset_lists", &Lister::offset_lists, nb::arg(), nb::arg(), optional, optional);
}

}  // namespace streamtok
