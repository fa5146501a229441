// Binds the writer of Parquet data pages.
#include "binding/arrays.h"
#include "parquet_page.h"

void streamtok::bind_parquet(nb::module_& module) {
  module.def("page",
             [](InArray<int32_t> values, InArray<int64_t> lengths, bool pairs, bool continued) {
               std::vector<uint8_t> page;
               {
                 nb::gil_scoped_release unlocked;
                 page = parquet_page(values.data(), values.size(), lengths.data(), lengths.size(),
                                     pairs, continued);
               }
               return to_numpy(std::move(page));
             });
}
