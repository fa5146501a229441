// Runs chunks through a program's steps, on one thread.
#pragma once

#include "program.h"

namespace streamtok {

enum class Unit { kNone, kChar, kByte };

class Flow {
 public:
  // The words reach `sink` with spans in `unit`, counted from the start of their chunk.
  Flow(const Program& program, Unit unit, Sink& sink);
  Flow(const Flow&) = delete;

  // Runs a chunk of valid UTF-8 through the steps, and returns its length in the unit. Throws
  // TextError.
  size_t run(const u8* chunk, size_t size, u8 place);

  Context context;

 private:
  size_t fill_spans(const u8* chunk, size_t size);
  size_t fill_runs(const u8* chunk, size_t size);

  Unit unit_;
  std::vector<std::unique_ptr<Station>> stations_;
  Sink* first_;
  Buffer<Span> spans_;
  SpanRuns runs_;
};

}  // namespace streamtok
