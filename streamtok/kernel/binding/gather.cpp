// Copies runs of tokens into output rows. pipeline/encode/arrangement.py says which.
#include "base/buffer.h"
#include "binding/arrays.h"

namespace streamtok {
namespace {

// Returns the runs that start at `origins`, end to end. Origins count items of `width` bytes,
// through `values` and then through `extra`.
OutArray<u8> gather(InArray<u8> values, InArray<u8> extra, size_t width, InArray<int64_t> origins,
                    InArray<int64_t> lengths) {
  if (!width || origins.size() != lengths.size())
    throw std::invalid_argument("expected a length for each origin");
  Buffer<u8> out;
  {
    nb::gil_scoped_release released;
    const size_t count = values.size() / width, all = count + extra.size() / width;
    size_t total = 0;
    for (size_t run = 0; run < lengths.size(); ++run) {
      const size_t origin = origins(run), length = lengths(run), end = origin < count ? count : all;
      if (length && (origin > end || length > end - origin))
        throw std::invalid_argument("a run lies outside the values");
      total += length;
    }
    out.room(total * width);
    for (size_t run = 0; run < lengths.size(); ++run)
      if (const size_t origin = origins(run); lengths(run))
        out.append(origin < count ? values.data() + origin * width
                                  : extra.data() + (origin - count) * width,
                   lengths(run) * width);
  }
  return to_numpy(std::move(out));
}

}  // namespace

void bind_gather(nb::module_& module) { module.def("gather", &gather); }

}  // namespace streamtok
