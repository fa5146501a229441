#include "train/chunk_counter.h"

#include "base/utf8.h"

namespace streamtok::train {
namespace {

constexpr u8 kPlaces = (kStartsSegment | kEndsSegment | kStartsRow) + 1;
constexpr size_t kLongestHeldBack = 128;  // longer chunks seldom come again

void check_row(string_view text, size_t row) {
  check_row_size(text.size(), row);
  const u8* const begin = bytes_of(text);
  for (const u8 *at = begin, *end = begin + text.size(); at < end;) {
    const bool is_ascii = end - at >= 8 && !(load<u64>(at) & 0x8080808080808080);
    const u32 step = is_ascii ? 8 : utf8::decode_checked(at, end).size;
    if (!step) {
      throw TextError("the text is not valid UTF-8 (at byte " + std::to_string(at - begin) +
                          "); mend or remove this row",
                      row);
    }
    at += step;
  }
}

}  // namespace

ChunkCounter::ChunkCounter(const Program& program, WordTable& words, size_t limit)
    : program_(program), words_(words), splitter_(program) {
  // Nearly all chunks lie inside a segment, where they have no place.
  for (u8 place = 0; place < kPlaces; ++place) chunks_.emplace_back(place ? limit / 32 : limit);
}

void ChunkCounter::count(const u8* data, const int64_t* starts, const bool* valid, size_t rows,
                         const Spill& spill) {
  const auto text = [&](size_t row) {
    return view_of(data + starts[row], valid[row] ? starts[row + 1] - starts[row] : 0);
  };
  for (size_t row = 0; row < rows; ++row) check_row(text(row), row);
  for (size_t row = 0; row < rows; ++row) {
    for_each_chunk(program_, text(row),
                   [&](string_view chunk, u8 place) { count_chunk(chunk, place, spill); });
  }
}

inline void ChunkCounter::count_chunk(string_view chunk, u8 place, const Spill& spill) {
  if (ST_LIKELY(chunk.size() <= kLongestHeldBack)) {
    chunks_[place].add(chunk, 1);
    if (ST_UNLIKELY(chunks_[place].full())) flush(place, spill);
    return;
  }
  splitter_.split(chunk, place, [&](string_view word) {
    if (words_.full()) spill();
    words_.add(word, 1);
  });
}

void ChunkCounter::flush(const Spill& spill) {
  for (u8 place = 0; place < kPlaces; ++place) flush(place, spill);
}

// A spill comes before a chunk's words, so that a failed one loses nothing and doubles nothing.
void ChunkCounter::flush(u8 place, const Spill& spill) {
  chunks_[place].drain([&](string_view chunk, u64 count) {
    if (words_.full()) spill();
    splitter_.split(chunk, place, [&](string_view word) { words_.add(word, count); });
  });
}

}  // namespace streamtok::train
