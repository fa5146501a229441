// Finds the words of a text, for training: lists its chunks, and splits each distinct one once.
#pragma once

#include <functional>

#include "steps/flow.h"

namespace streamtok {

// Calls `visit(chunk, place)` for each chunk of a row, leaving out added tokens. The text need
// not be valid. 32 bytes from a chunk's start can be read; the view lasts only for the call.
// Throws TextError for a row that is too long.
template <class Visit>
void for_each_chunk(const Program& program, string_view text, Visit visit) {
  check_row_size(text.size());
  const u8 *row = bytes_of(text), *row_end = row + text.size();
  PaddedEnd padded;
  padded.reset(row_end, row_end);
  const auto on_segment = [&](const u8* start, const u8* end) {
    program.chunks(
        start, end - start, start == row, padded,
        [&](const u8* part, const u32* edges, size_t count, u8 first_place, u8 last_place) {
          for (size_t i = 0; i < count; ++i) {
            const u8 place = (i ? 0 : first_place) | (i + 1 < count ? 0 : last_place);
            visit(view_of(part + edges[i], edges[i + 1] - edges[i]), place);
          }
        });
  };
  program.segments(row, row_end, false, on_segment, [](int32_t, const u8*, const u8*) {});
}

// Runs the normalizer and the pre-tokenizer on chunks. Belongs to one thread.
class WordSplitter : Sink {
 public:
  explicit WordSplitter(const Program& program) : flow_(program, Unit::kNone, *this) {}

  // Calls `visit` with each word of a chunk. Returns false for invalid UTF-8. Throws TextError if a
  // step refuses the chunk.
  template <class Visit>
  bool split(string_view chunk, u8 place, Visit visit) {
    if (!utf8::valid(bytes_of(chunk), chunk.size())) return false;
    visit_ = std::ref(visit);
    flow_.run(bytes_of(chunk), chunk.size(), place);
    return true;
  }

 private:
  void take(const Piece& piece) override { visit_(piece.text()); }
  void take_token(int32_t, const Piece&) override {}

  Flow flow_;
  std::function<void(string_view)> visit_;
};

}  // namespace streamtok
