// Converts strings to and from Python, and declares the binding of vocabularies.
#pragma once

#include <nanobind/nanobind.h>

#include "base/types.h"

namespace streamtok {

inline string_view utf8_of(nanobind::handle text) {
  Py_ssize_t size;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!bytes) throw nanobind::python_error();
  return {bytes, static_cast<size_t>(size)};
}

inline nanobind::str str_of(string_view text) { return nanobind::str(text.data(), text.size()); }

void bind_vocabulary(nanobind::module_& module);

}  // namespace streamtok
