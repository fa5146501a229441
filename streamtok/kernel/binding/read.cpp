// Binds the readers of lines, JSON and CSV.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding/arrays.h"
#include "read/csv_rows.h"
#include "read/json_fault.h"
#include "read/json_rows.h"

namespace streamtok {
namespace {

using namespace read;
using Padded = nb::ndarray<u8, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Field = std::tuple<std::vector<std::vector<std::string>>, Takes, bool>;

template <class Function>
auto unlocked(Function function) {
  nb::gil_scoped_release released;
  return function();
}

// Returns the size of the data, without the zero and other slack that follow it.
size_t size_of(const Padded& data) {
  if (data.size() < kSlack || data.size() > (3u << 29) - (1 << 26) || data(data.size() - kSlack))
    throw nb::value_error("the data is too long, or not padded");
  return data.size() - kSlack;
}

size_t count_of(const InArray<u32>& records, const Padded& data) {
  const size_t count = records.size() / Cut::kWidth;
  if (count && records((count - 1) * Cut::kWidth + 1) > size_of(data))
    throw nb::value_error("the records are not those of the data");
  return count;
}

nb::tuple to_python(Level& level) {
  nb::object nulls = nb::none();
  if (!level.nulls.empty()) nulls = nb::cast(to_numpy(std::move(level.nulls)));
  return nb::make_tuple(to_numpy(std::move(level.ends)), nulls);
}

nb::tuple to_python(Column& column) {
  column.room(0);
  const nb::object lists = column.has_lists ? nb::object(to_python(column.lists)) : nb::none();
  return nb::make_tuple(to_numpy(std::move(column.bytes)), to_python(column.strings), lists);
}

nb::list to_python(std::vector<Column>& columns) {
  nb::list list;
  for (Column& column : columns) list.append(to_python(column));
  return list;
}

nb::tuple to_python(Cut cut) {
  cut.records.room(0);
  return nb::make_tuple(to_numpy(std::move(cut.records)), cut.taken, cut.in_array);
}

void bind_records(nb::module_& module) {
  module.attr("SLACK") = kSlack;
  module.def("allocate", [](size_t size) {
    Buffer<u8> buffer;
    buffer.extend(size);
    return to_numpy(std::move(buffer));
  });
  module.def("move", [](Padded from, Padded to, size_t size) {
    if (size > from.size() || size > to.size()) throw nb::value_error("too many bytes to move");
    unlocked([&] { move_pages(from.data(), to.data(), size); });
  });
  module.def("count_lines", [](Padded data) {
    const size_t size = size_of(data);
    return unlocked([&] { return count(data.data(), size, is('\n')); });
  });
  module.def("cut_lines", [](Padded data) {
    const size_t size = size_of(data);
    return to_python(unlocked([&] { return cut_lines(data.data(), size); }));
  });
  module.def("cut_separated", [](Padded data, nb::bytes separator, bool last) {
    const size_t size = size_of(data);
    const string_view text(separator.c_str(), separator.size());
    if (text.empty()) throw nb::value_error("the separator is empty");
    return to_python(unlocked([&] { return cut_separated(data.data(), size, text, last); }));
  });
  module.def("cut_values", [](Padded data, bool in_array) {
    const size_t size = size_of(data);
    return to_python(unlocked([&] { return cut_values(data.data(), size, in_array); }));
  });
  module.def("gather", [](Padded data, InArray<u32> records) {
    const size_t count = count_of(records, data);
    Column column = unlocked([&] { return gather(data.data(), records.data(), count); });
    return to_python(column);
  });
}

void bind_json(nb::module_& module) {
  nb::enum_<Takes>(module, "Takes")
      .value("TEXT", Takes::kText)
      .value("ANYTHING", Takes::kAnything)
      .value("STRING", Takes::kString)
      .value("INTEGER", Takes::kInteger)
      .value("DOUBLE", Takes::kDouble)
      .value("BOOLEAN", Takes::kBoolean)
      .value("NULL", Takes::kNull)
      .value("PRESENCE", Takes::kPresence)
      .value("EXAMPLE", Takes::kExample)
      .value("DROPPED", Takes::kDropped);
  module.def("json_fault", [](Padded data, size_t start, size_t stop) {
    if (start > stop || stop > size_of(data)) throw nb::value_error("not a record of the data");
    const u8* fault = unlocked([&] { return json_fault(data.data() + start, data.data() + stop); });
    return fault ? nb::cast(fault - data.data() - start) : nb::none();
  });
  module.def("read_json", [](Padded data, InArray<u32> records, std::vector<Field> fields,
                             bool with_rest, bool in_place, nb::callable fold) {
    const size_t count = count_of(records, data);
    if (fields.empty() || (in_place && count != 1)) throw nb::value_error("a wrong request");
    JsonRequest request{{}, with_rest, in_place, [&](const std::string& key) {
                          nb::gil_scoped_acquire locked;
                          return nb::cast<std::string>(fold(key));
                        }};
    for (auto& [paths, takes, is_list] : fields) request.fields.push_back({paths, takes, is_list});
    JsonRows rows =
        unlocked([&] { return read_json(data.data(), records.data(), count, request); });
    nb::object span = nb::none();
    if (const u8* text = bytes_of(rows.in_place))
      span = nb::make_tuple(text - data.data(), text - data.data() + rows.in_place.size());
    return nb::make_tuple(to_python(rows.columns), rows.left, span);
  });
}

void bind_csv(nb::module_& module) {
  nb::class_<CsvParser>(module, "CsvParser")
      .def("__init__",
           [](CsvParser* self, u8 separator, bool quoted, bool spaced, bool quotes_meant,
              std::vector<int> targets, const std::vector<nb::bytes>& names, bool given,
              size_t line, size_t block_size, size_t limit) {
             CsvHeader header{{}, given};
             for (const nb::bytes& name : names)
               header.names.emplace_back(name.c_str(), name.size());
             new (self) CsvParser({separator, quoted, spaced, quotes_meant}, std::move(targets),
                                  std::move(header), line, block_size, limit);
           })
      .def("feed",
           [](CsvParser& self, Padded data) {
             const size_t size = size_of(data);
             return unlocked([&] { return self.feed(data.data(), size); });
           })
      .def("finish", &CsvParser::finish)
      .def("full", &CsvParser::full)
      .def("take", [](CsvParser& self) {
        CsvBlock block = self.take();
        block.left_out.room(0);
        block.lines.room(0);
        return nb::make_tuple(to_python(block.columns), to_numpy(std::move(block.lines)),
                              to_numpy(std::move(block.left_out)), block.rows, block.size);
      });
}

}  // namespace

void bind_read(nb::module_& module) {
  bind_records(module);
  bind_json(module);
  bind_csv(module);
}

}  // namespace streamtok
