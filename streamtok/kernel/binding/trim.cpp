// Binds the trimming of offsets, and the counting of each token's blanks.
#include "trim.h"

#include <algorithm>
#include <functional>

#include "base/strings.h"
#include "base/utf8.h"
#include "binding/arrays.h"
#include "binding/vocabulary.h"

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

// Trims byte offsets in place. The tokens come in runs: `counts[i]` of them from the text number
// `sources[i]`.
void trim_bytes(Pairs<int32_t> offsets, InArray<int32_t> codes, Pairs<const int32_t> table,
                InArray<int64_t> firsts, bool add_prefix_space, InArray<u8> data,
                InArray<int64_t> starts, InArray<int64_t> counts, InArray<int64_t> sources) {
  const auto require = [](bool holds) {
    if (!holds) throw std::invalid_argument("the codes or the runs do not fit the offsets");
  };
  require(offsets.shape(0) == codes.size() && table.size() && counts.size() == sources.size());
  const BlankTable blanks{reinterpret_cast<const Blanks*>(table.data()), table.shape(0),
                          codes.data()};
  nb::gil_scoped_release unlocked;
  const int64_t *first = firsts.data(), *no_first = first + firsts.size();
  for (size_t run = 0, done = 0; run < counts.size(); done += counts(run++)) {
    const size_t count = counts(run), source = sources(run);
    if (!count) continue;
    require(count <= codes.size() - done && starts.size() && source < starts.size() - 1);
    const size_t start = starts(source), end = starts(source + 1);
    require(start <= end && end <= data.size());
    const bool is_first = first != no_first && static_cast<size_t>(*first) == done;
    first += is_first;
    trim_byte_spans(reinterpret_cast<Span*>(offsets.data()), done, done + count, blanks,
                    view_of(data.data() + start, end - start), is_first, add_prefix_space);
  }
}

// Returns how many of the `blanks` each token starts with, and ends with.
OutArray<int32_t> count_blanks(const Entries& entries, nb::str blanks) {
  std::vector<bool> is_blank(0x110000);
  const string_view members = utf8_of(blanks);
  for (size_t at = 0; at < members.size(); at += utf8::decode(bytes_of(members) + at).size)
    is_blank[utf8::decode(bytes_of(members) + at).code] = true;
  std::vector<int32_t> counts(2 * entries.ids.size());
  for (size_t i = 0; i < entries.ids.size(); ++i) {
    const u8 *begin = bytes_of(entries.tokens[i]), *end = begin + entries.tokens[i].size();
    utf8::Char c;
    const auto counts_as_blank = [&](utf8::Char next) {
      return (c = next).size && is_blank[c.code];
    };
    for (const u8* at = begin; at < end && counts_as_blank(utf8::decode_checked(at, end));
         at += c.size)
      ++counts[2 * i];
    for (const u8* at = end; at > begin && counts_as_blank(utf8::decode_checked_before(begin, at));
         at -= c.size)
      ++counts[2 * i + 1];
  }
  return to_numpy(std::move(counts));
}

}  // namespace

void bind_trim(nb::module_& module) {
  module.def("count_blanks", &count_blanks);
  module.def("trim_bytes", &trim_bytes, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("trim", &trim, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace streamtok
