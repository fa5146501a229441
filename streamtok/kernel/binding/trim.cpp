#include "trim.h"

#include <algorithm>
#include <functional>

#include "binding/arrays.h"
#include "binding/blanks.h"

namespace streamtok {
namespace {

template <class T>
using Pairs = nb::ndarray<T, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

void trim(Pairs<int32_t> offsets, InArray<int32_t> codes, Pairs<const int32_t> table,
          InArray<int64_t> firsts, bool add_prefix_space) {
  const int64_t count = codes.size(), *first = firsts.data(), *end = first + firsts.size();
  if (offsets.shape(0) != codes.size() || !table.size() ||
      std::adjacent_find(first, end, std::greater_equal<>()) != end ||
      (first != end && (*first < 0 || end[-1] >= count)))
    throw std::invalid_argument("the codes or the first tokens do not fit the offsets");
  nb::gil_scoped_release unlocked;
  trim_spans(reinterpret_cast<Span*>(offsets.data()), count,
             {reinterpret_cast<const Blanks*>(table.data()), table.shape(0), codes.data()}, first,
             firsts.size(), add_prefix_space);
}

}  // namespace

void bind_trim(nb::module_& module) {
  nb::class_<BlanksOfIds>(module, "BlanksOfIds")
      .def("__init__", [](BlanksOfIds* self, Pairs<const int32_t> table) {
        if (!table.size()) throw std::invalid_argument("the table needs a row");
        const auto* rows = reinterpret_cast<const Blanks*>(table.data());
        new (self) BlanksOfIds{{rows, rows + table.shape(0)}};
      });
  module.def("trim", &trim, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace streamtok
