// Binds the decoder: building it from Python's tables, and decoding arrays and lists of ids.
#include "decode.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <limits>
#include <optional>

#include "binding/arrays.h"
#include "binding/task_pool.h"

namespace streamtok {
namespace {

using decode::Decoder;
using decode::Edit;
using Edits = std::vector<Edit>;

void construct(Decoder* self, const InArray<uint8_t>& kinds,
               const std::vector<std::vector<nb::bytes>>& lists,
               const std::array<uint8_t, 4>& list_of_place, Edits first_run_edits, Edits run_edits,
               bool repair_utf8, Edits row_edits) {
  std::vector<std::vector<std::string_view>> views;
  for (const auto& list : lists) {
    auto& view = views.emplace_back();
    for (const nb::bytes& token : list) view.emplace_back(token.c_str(), token.size());
  }
  new (self) Decoder({to_vector(kinds), std::move(views), list_of_place, std::move(first_run_edits),
                      std::move(run_edits), repair_utf8, std::move(row_edits)});
}

template <class Id>
nb::tuple decode_rows(const Decoder& decoder, const InArray<Id>& ids,
                      const InArray<int64_t>& starts, bool skip_special) {
  decode::Rows rows;
  {
    nb::gil_scoped_release released;
    rows = decoder.decode(ids.data(), ids.size(), to_vector(starts), skip_special);
  }
  return nb::make_tuple(to_numpy(std::move(rows.text)), to_numpy(std::move(rows.starts)));
}

// Holds the ids of some neighbouring rows, and then their decoded text.
struct Task {
  std::vector<int64_t> ids, starts{0};
  decode::Rows rows;

  // Adds a row, or returns false. Only a list of plain ints is taken, since reading those runs no
  // code that could change it.
  bool add(nb::handle row) {
    if (!PyList_CheckExact(row.ptr())) return false;
    const size_t count = NB_LIST_GET_SIZE(row.ptr()), first = ids.size();
    ids.resize(first + count);
    for (size_t i = 0; i < count; ++i) {
      PyObject* item = NB_LIST_GET_ITEM(row.ptr(), i);
      if (!PyLong_CheckExact(item)) return false;
      int overflow;  // which also gives -1
      const int64_t id = ids[first + i] = PyLong_AsLongAndOverflow(item, &overflow);
      if (id < 0 || id > std::numeric_limits<uint32_t>::max()) return false;
    }
    starts.push_back(ids.size());
    return true;
  }

  void decode(const Decoder& decoder, bool skip_special) {
    const std::vector<int64_t> taken = std::move(ids);
    rows = decoder.decode(taken.data(), taken.size(), starts, skip_special);
  }

  nb::str text(size_t row) const {
    const int64_t start = rows.starts[row];
    return nb::str(rows.text.from(start).data(), rows.starts[row + 1] - start);
  }
};

// Returns a row's text, or None unless the row is a list of unsigned 32-bit ints.
nb::object decode_list(const Decoder& decoder, nb::handle row, bool skip_special) {
  constexpr size_t kWorthReleasing = 4096;  // below this many ids, handing over the GIL costs more
  Task task;
  if (!task.add(row)) return nb::none();
  {
    std::optional<nb::gil_scoped_release> released;
    if (task.ids.size() >= kWorthReleasing) released.emplace();
    task.decode(decoder, skip_special);
  }
  return task.text(0);
}

// Returns the text of each row, or None unless all are lists of unsigned 32-bit ints.
nb::object decode_lists(const Decoder& decoder, nb::tuple rows, bool skip_special, size_t threads) {
  constexpr size_t kTaskIds = 16 << 10;
  std::deque<Task> tasks(1);
  TaskPool<Task*> pool(threads, [&](size_t, Task* task) { task->decode(decoder, skip_special); });
  for (nb::handle row : rows) {
    if (!tasks.back().add(row)) return nb::none();
    if (tasks.back().ids.size() < kTaskIds) continue;
    pool.add(&tasks.back());
    tasks.emplace_back();
  }
  {
    nb::gil_scoped_release released;
    pool.add(&tasks.back());
    pool.finish();
  }
  nb::list texts;
  for (Task& task : tasks) {
    for (size_t row = 0; row + 1 < task.starts.size(); ++row) texts.append(task.text(row));
    task.rows = {};
  }
  return texts;
}

}  // namespace

void bind_decode(nb::module_& module) {
  using namespace nb::literals;
  module.attr("ORDINARY") = int{decode::kOrdinary};
  module.attr("SPECIAL") = int{decode::kSpecial};
  module.attr("BYTE") = int{decode::kByte};

  nb::class_<Edit>(module, "Edit")
      .def_static("replace",
                  [](std::string target, std::string replacement) {
                    return Edit{std::move(target), std::move(replacement)};
                  })
      .def_static("strip", [](std::string target, uint64_t left, uint64_t right) {
        return Edit{std::move(target), "", true, left, right};
      });

  // Ids are never converted: narrowing could turn an unknown id into a known one.
  nb::class_<Decoder>(module, "Decoder")
      .def("__init__", construct, "kinds"_a, "lists"_a, "list_of_place"_a, "first_run_edits"_a,
           "run_edits"_a, "repair_utf8"_a, "row_edits"_a)
      .def("decode_list", decode_list, "row"_a.none(), "skip_special"_a)
      .def("decode_lists", decode_lists)
      .def("decode", decode_rows<int32_t>, "ids"_a.noconvert(), "starts"_a, "skip_special"_a)
      .def("decode", decode_rows<int64_t>, "ids"_a.noconvert(), "starts"_a, "skip_special"_a);
}

}  // namespace streamtok
