// Encodes rows of text into columns of tokens. An encoder belongs to one thread.
//
// Text goes through in blocks of a few thousand chunks, and each phase covers the whole block: cut,
// look up, resolve the misses, write. No phase then waits for one cache miss at a time.
#pragma once

#include "encode/chunk_queue.h"
#include "encode/writer.h"

namespace streamtok {

struct Rows {
  const u8* data;
  size_t size;
  const int64_t* starts;  // count + 1 of them, ascending, within the data
  const bool* valid;      // null if all are
  size_t count;
};

class Encoder {
 public:
  Encoder(const Program& program, const Model& model, Options options);

  // Sizes the memo ahead of this much text.
  void expect(size_t text_bytes) {
    if (keeps_all()) memo_.expect(text_bytes);
  }

  // Appends the rows' tokens to `out`, each row within the frame. Throws TextError.
  void encode(const Rows& rows, const Frame& frame, Output& out);

 private:
  // A chunk that the memo's front lacks.
  struct Unsettled {
    Memo::Query query;
    int64_t row;
    u32 answer;
    u8 place;
    bool use_memo;
  };

  // A chunk with Place bits, by its number among those that are looked up together.
  struct Placed {
    Key key;
    u32 chunk;
    u8 place;
  };

  // A place in the block whose chunk is one of the misses.
  struct Use {
    u32 answer, miss;
  };

  // Whether the memo keeps chunks of every size. If not it stays small, and is not sized ahead.
  bool keeps_all() const { return model_.longest_kept >= Key::kLongest; }
  void add_row(const u8* start, const u8* end, Writer& writer);
  void add_mark(Mark::Kind kind, int32_t id = kNoId, int32_t length = 0, string_view text = {});
  void add_unsettled(const u8* text, u32 size, u32 answer, u8 place, int64_t row);
  void add_run(const u8* segment, const u32* edges, size_t count, u8 first_place, u8 last_place);
  void add_placed(const u8* segment, const u32* edges, u32 chunk, u8 place);
  void look_up_queued();
  template <class RowOf>
  void look_up(const u8* text, const u32* edges, u32 count, RowOf row_of);
  void settle();
  void add_miss(const Unsettled& chunk);
  void resolve();
  void flush(Writer& writer);
  void flush_if_full(Writer& writer);

  const Program& program_;
  const Model& model_;
  const Options options_;
  const u32 longest_kept_;
  Memo memo_;
  // Made anew after a long chunk, to free its scratch memory, and after an error, which may leave
  // half-merged words anywhere in it.
  std::optional<Resolver> resolver_;
  bool is_midway_ = false;
  int64_t row_ = 0;
  bool has_many_rows_ = false;
  double tokens_per_byte_ = 0.3;  // in the last batch; sizes the next one's output
  PaddedEnd padded_;

  // The current block.
  Buffer<Answer> answers_;
  Buffer<Mark> marks_;
  ChunkQueue queue_;  // its chunks have the last answers, which are not yet set
  Buffer<Placed> placed_;
  Buffer<Unsettled> unsettled_;
  Buffer<u32> places_;        // in `unsettled_`
  Buffer<Unsettled> missed_;  // each distinct one, by its number in the resolver
  Buffer<Use> uses_;
  size_t missed_bytes_ = 0, most_missed_bytes_ = 0;
  u32 recent_[1024] = {};  // by hash, the last miss that may have had the same text
};

}  // namespace streamtok
