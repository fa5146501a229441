// Passes NumPy arrays in and out of the kernel, without copies.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <utility>
#include <vector>

namespace streamtok {

namespace nb = nanobind;

template <class T>
using InArray = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
using OutArray = nb::ndarray<nb::numpy, T, nb::ndim<1>>;

template <class T>
std::vector<T> to_vector(const InArray<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Hands a container's memory to NumPy, which frees it with the last view.
template <class Container>
auto to_numpy(Container values) {
  auto* held = new Container(std::move(values));
  nb::capsule owner(held, [](void* p) noexcept { delete static_cast<Container*>(p); });
  return OutArray<typename Container::value_type>(held->data(), {held->size()}, owner);
}

void bind_encode(nb::module_& module);
void bind_decode(nb::module_& module);
void bind_train(nb::module_& module);
void bind_parquet(nb::module_& module);
void bind_trim(nb::module_& module);
void bind_texts(nb::module_& module);
void bind_lists(nb::module_& module);
void bind_gather(nb::module_& module);
void bind_read(nb::module_& module);
void bind_overlap(nb::module_& module);
void bind_hashes(nb::module_& module);

}  // namespace streamtok
