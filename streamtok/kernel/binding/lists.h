// Python lists, filled in place.
#pragma once

#include <nanobind/nanobind.h>

#include "base/types.h"

namespace streamtok {

// A new reference. Making and freeing an int for each token would cost more than finding the
// token, so each number below the size of any usual vocabulary is made once. Needs the GIL.
ST_INLINE PyObject* shared_int(int32_t value) {
  static PyObject* made[1 << 19];
  if (ST_UNLIKELY(static_cast<u32>(value) >= std::size(made)))
    return nanobind::int_(value).release().ptr();
  PyObject*& number = made[value];
  if (ST_UNLIKELY(!number)) number = nanobind::int_(value).release().ptr();
  Py_INCREF(number);
  return number;
}

// The items of `before`, the new references `make(0)` to `make(count - 1)`, and those of `after`.
template <class Make>
nanobind::object list_of(const nanobind::tuple& before, size_t count, Make make,
                         const nanobind::tuple& after) {
  nanobind::object list = nanobind::steal(PyList_New(before.size() + count + after.size()));
  if (!list) throw nanobind::python_error();
  PyObject* const items = list.ptr();
  size_t at = 0;
  for (nanobind::handle item : before) NB_LIST_SET_ITEM(items, at++, item.inc_ref().ptr());
  for (size_t i = 0; i < count; ++i) NB_LIST_SET_ITEM(items, at++, make(i));
  for (nanobind::handle item : after) NB_LIST_SET_ITEM(items, at++, item.inc_ref().ptr());
  return list;
}

}  // namespace streamtok
