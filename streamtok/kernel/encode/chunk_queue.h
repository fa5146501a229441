// Gathers the chunks of short rows that lie end to end, so that they are looked up together.
//
// A look-up starts all its loads before it uses one. The few chunks of a line would each wait.
#pragma once

#include "encode/memo_front.h"

namespace streamtok {

class ChunkQueue {
 public:
  // A run of this many chunks gains nothing from company.
  static constexpr size_t kLongRun = 48;

  // Whether a run of chunks, given as in `Program::chunks`, may be queued at all.
  static bool is_short(const u32* edges, size_t count) {
    return count < kLongRun && edges[count] - edges[0] <= CutTable::kWindow;
  }
  // Whether a short run that starts at `text` can follow the queued chunks.
  bool goes_on_at(const u8* text) const {
    return !count_ || (count_ < kEnough && text == text_ + edges_[count_]);
  }

  ST_INLINE void add(const u8* segment, const u32* edges, size_t count, int64_t row) {
    static_assert(kStep <= CutTable::kOverwrite);
    if (!count_) text_ = segment + edges[0], first_row_ = row;
    const u32 shift = edges_[count_] - edges[0], number = row - first_row_;
    for (size_t done = 0; done < count; done += kStep)
      for (size_t i = done; i < done + kStep; i += 4) {
        store(edges_ + count_ + 1 + i, load<U32x4>(edges + 1 + i) + shift);
        store(rows_ + count_ + i, U32x4{} + number);
      }
    count_ += count;
  }

  size_t size() const { return count_; }
  void clear() { count_ = 0; }
  const u8* text() const { return text_; }
  int64_t row_of(u32 chunk) const { return first_row_ + rows_[chunk]; }
  // Returns the edges in `text`, with the spare ones that `MemoFront::look_up` reads.
  const u32* padded_edges() {
    std::fill_n(edges_ + count_ + 1, MemoFront::kOverrun, edges_[count_]);
    return edges_;
  }

 private:
  static constexpr size_t kEnough = 192, kStep = 16, kRoom = kEnough + kLongRun + kStep;

  const u8* text_ = nullptr;
  int64_t first_row_ = 0;
  size_t count_ = 0;
  u32 edges_[kRoom + 1] = {};
  u32 rows_[kRoom];  // of each chunk, counted from the first
};

}  // namespace streamtok
