// Defines the Python module. No Python type appears outside this folder.
#include "binding/arrays.h"
#include "vector/isa.h"

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);  // cached tokenizers live until the process ends
  using streamtok::Isa;
  nanobind::enum_<Isa>(module, "Isa")
      .value("PORTABLE", Isa::kPortable)
      .value("NEON", Isa::kNeon)
      .value("AVX2", Isa::kAvx2)
      .value("AVX512", Isa::kAvx512);
  module.def("best_isa", &streamtok::best_isa);
  module.def("limit_isa", [](Isa limit) { return streamtok::isa_limit.exchange(limit); });
  auto encode = module.def_submodule("encode");
  auto decode = module.def_submodule("decode");
  auto train = module.def_submodule("train");
  auto parquet = module.def_submodule("parquet");
  auto read = module.def_submodule("read");
  auto overlap = module.def_submodule("overlap");
  auto hashes = module.def_submodule("hashes");
  streamtok::bind_encode(encode);
  streamtok::bind_trim(encode);
  streamtok::bind_texts(encode);
  streamtok::bind_lists(encode);
  streamtok::bind_gather(encode);
  streamtok::bind_decode(decode);
  streamtok::bind_train(train);
  streamtok::bind_parquet(parquet);
  streamtok::bind_read(read);
  streamtok::bind_overlap(overlap);
  streamtok::bind_hashes(hashes);
}
