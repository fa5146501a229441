#include "train/chunk_counter.h"

#include "base/utf8.h"
#include "read/valid_utf8.h"

namespace streamtok::train {
namespace {

static_assert((kStartsSegment | kEndsSegment | kStartsRow) < 8);
constexpr size_t kWaitingBytes = 8192;

void check_row(string_view text, size_t row) {
  check_row_size(text.size(), row);
  const u8* const begin = bytes_of(text);
  if (read::valid_utf8(begin, text.size())) return;
  for (const u8 *at = begin, *end = begin + text.size(); at < end;) {
    const bool is_ascii = end - at >= 8 && !(load<u64>(at) & 0x8080808080808080);
    const u32 step = is_ascii ? 8 : utf8::decode_checked(at, end).size;
    if (!step) {
      throw TextError("the text is not valid UTF-8 (at byte " + std::to_string(at - begin) +
                          "); fix or remove this row",
                      row);
    }
    at += step;
  }
}

}  // namespace

ChunkCounter::ChunkCounter(const Program& program, WordTable& words, size_t limit)
    : program_(program), words_(words), splitter_(program), chunks_(limit) {}

void ChunkCounter::count(const u8* data, const int64_t* starts, const u64* times, size_t rows,
                         const Spill& spill) {
  const auto text = [&](size_t row) {
    return view_of(data + starts[row], times[row] ? starts[row + 1] - starts[row] : 0);
  };
  const auto evict = [&](auto... counted) { split(counted..., spill); };
  for (size_t row = 0; row < rows; ++row) check_row(text(row), row);
  for (size_t row = 0; row < rows; ++row) {
    const size_t longest = times[row] == 1 ? ChunkCache::kLongest : 0;
    for_each_chunk(program_, text(row), [&](string_view chunk, u8 place) {
      if (ST_LIKELY(chunk.size() <= longest)) return chunks_.add(chunk, place, evict);
      split(chunk, place, times[row], spill);
    });
  }
}

void ChunkCounter::flush(const Spill& spill) {
  chunks_.drain([&](auto... counted) { split(counted..., spill); });
  add_waiting(spill);
}

// Splits a chunk into words, and counts each `count` times. A spill comes after a short chunk's
// words, so that a failed one loses and doubles nothing. A long chunk may have more words than
// there is room for, so those go in as they come.
void ChunkCounter::split(string_view chunk, u8 place, u64 count, const Spill& spill) {
  const bool is_long = chunk.size() > kWaitingBytes;
  splitter_.split(chunk, place, [&](string_view word) {
    if (!is_long) return waiting_.push(word, count);
    if (words_.full()) spill();
    words_.add(word, count);
  });
  if (waiting_.bytes() >= kWaitingBytes) add_waiting(spill);
}

void ChunkCounter::add_waiting(const Spill& spill) {
  if (words_.full()) spill();
  words_.add(waiting_.packed());
  waiting_.clear();
}

}  // namespace streamtok::train
