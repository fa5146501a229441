// Makes Python's ints, and lists of them, from arrays of numbers. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>

#include "base/types.h"

namespace streamtok {

// Making and freeing an int for each token would cost more than finding the token, so each number
// below the size of any usual vocabulary is made once.
constexpr u32 kSharedInts = 1 << 19;
inline PyObject* shared_ints[kSharedInts];

// Returns a new reference to an int.
ST_INLINE PyObject* shared_int(int32_t value) {
  if (ST_UNLIKELY(static_cast<u32>(value) >= kSharedInts))
    return nanobind::int_(value).release().ptr();
  PyObject*& number = shared_ints[value];
  if (ST_UNLIKELY(!number)) number = nanobind::int_(value).release().ptr();
  Py_INCREF(number);
  return number;
}

// Starts loading the first ints of a list, whose cache misses would otherwise hardly overlap.
ST_INLINE void prefetch_ints(const int32_t* values, size_t count) {
  for (size_t i = 0; i < std::min<size_t>(count, 64); ++i)
    __builtin_prefetch(shared_ints[static_cast<u32>(values[i]) % kSharedInts]);
}

// Returns a new reference to the tuple (start, end).
inline PyObject* new_pair(Span span) {
  nanobind::object pair = nanobind::steal(PyTuple_New(2));
  if (!pair) throw nanobind::python_error();
  NB_TUPLE_SET_ITEM(pair.ptr(), 0, shared_int(span.start));
  NB_TUPLE_SET_ITEM(pair.ptr(), 1, shared_int(span.end));
  PyObject_GC_UnTrack(pair.ptr());  // as the collector would, on seeing only ints
  return pair.release().ptr();
}

// Returns a list of `size` items, which the caller must all set.
inline nanobind::object new_list(size_t size) {
  nanobind::object list = nanobind::steal(PyList_New(size));
  if (!list) throw nanobind::python_error();
  return list;
}

// Returns a list of the new references that `make` gives for the values.
template <class T, class Make>
ST_INLINE nanobind::object list_of(const T* values, size_t count, Make make) {
  nanobind::object list = new_list(count);
  PyObject* const items = list.ptr();
  for (size_t i = 0; i < count; ++i) NB_LIST_SET_ITEM(items, i, make(values[i]));
  return list;
}

inline nanobind::object int_list(const int32_t* values, size_t count) {
  prefetch_ints(values, count);
  return list_of(values, count, [](int32_t value) { return shared_int(value); });
}

}  // namespace streamtok
