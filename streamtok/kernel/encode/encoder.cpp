#include "encode/encoder.h"

namespace streamtok {
namespace {

constexpr size_t kBlockChunks = 4096, kBlockUnsettled = 384, kBlockBytes = 16 << 10;
constexpr size_t kLargestScratchBytes = 1 << 20;  // of text, which takes tens of times as much

}  // namespace

Encoder::Encoder(const Program& program, const Model& model, Options options)
    : program_(program),
      model_(model),
      options_(options),
      memo_(options.memo_bytes, model.largest_id, options.unit != Unit::kNone),
      resolver_(std::in_place, program, model, options, memo_) {
  if ((options.words || model.is_random) && !options.whole_segments)
    throw std::invalid_argument("words and dropout need whole segments");
  if (options.spellings && options.whole_segments && options.unit == Unit::kNone)
    throw std::invalid_argument("spellings within a segment need offsets");
}

void Encoder::encode(const Rows& rows, const Frame& frame, Output& out) {
  const size_t bytes = rows.starts[rows.count] - rows.starts[0];
  if (keeps_all()) memo_.expect(bytes);
  const size_t expected = bytes * tokens_per_byte_;
  out.ids.room(expected);
  if (options_.unit != Unit::kNone) out.spans.room(expected);
  answers_.clear(), marks_.clear(), unsettled_.clear();
  padded_.reset(rows.data + rows.starts[rows.count], rows.data + rows.size);
  unsettled_bytes_ = 0;

  Writer writer(options_, memo_.far_packing, *resolver_, frame, out);
  for (row_ = 0; row_ < static_cast<int64_t>(rows.count); ++row_) {
    if (rows.valid && !rows.valid[row_])
      add_mark(Mark::kNullRow);
    else
      add_row(rows.data + rows.starts[row_], rows.data + rows.starts[row_ + 1], writer);
    flush_if_full(writer);
  }
  flush(writer);
  if (std::exchange(most_unsettled_bytes_, 0) > kLargestScratchBytes) {
    resolver_.emplace(program_, model_, options_, memo_);
    padded_ = {};
  }
  if (bytes) tokens_per_byte_ = std::min(1.0, static_cast<double>(out.ids.size()) / bytes);
}

void Encoder::add_row(const u8* row, const u8* row_end, Writer& writer) {
  check_row_size(row_end - row, row_);
  const auto length = [&](const u8* start, const u8* end) -> int32_t {
    return options_.unit == Unit::kChar ? utf8::count(start, end - start) : end - start;
  };
  const u8* done = row;
  const auto cover = [&](const u8* start, const u8* end) {
    if (ST_UNLIKELY(start != done))
      add_mark(Mark::kSeek, kNoId, start < done ? -length(start, done) : length(done, start));
    done = end;
  };
  const auto on_segment = [&](const u8* start, const u8* end) {
    cover(start, end);
    if (options_.whole_segments) {
      const u8 place = kStartsSegment | kEndsSegment | (start == row ? kStartsRow : 0);
      add_unsettled(start, end - start, answers_.size(), place);
      answers_.extend(1);
      return flush_if_full(writer);
    }
    program_.chunks(
        start, end - start, start == row, padded_,
        [&](const u8* text, const u32* edges, size_t count, u8 first_place, u8 last_place) {
          look_up(text, edges, count, first_place, last_place);
          flush_if_full(writer);
        });
  };
  const auto on_token = [&](int32_t id, const u8* start, const u8* end) {
    cover(start, end);
    add_mark(Mark::kAddedToken, id, length(start, end), view_of(start, end - start));
    flush_if_full(writer);
  };
  add_mark(Mark::kRowStart);
  program_.segments(row, row_end, options_.skip_special, on_segment, on_token);
  add_mark(Mark::kRowEnd);
}

void Encoder::add_mark(Mark::Kind kind, int32_t id, int32_t length, string_view text) {
  marks_.push_back({kind, static_cast<u32>(answers_.size()), id, length, text});
}

ST_INLINE void Encoder::add_unsettled(const u8* text, u32 size, u32 answer, u8 place) {
  Unsettled& chunk = *unsettled_.extend(1);
  chunk = {text, size, answer, row_, Key{}, place, false, true, 1};
  unsettled_bytes_ += size;
  if (size > Key::kLongest || size > model_.longest_kept || options_.whole_segments) return;
  chunk.use_memo = true;
  chunk.key = Key::of(text, size, place);
  const Memo::Bucket* home = memo_.home(chunk.key.hash());
  __builtin_prefetch(home);
  __builtin_prefetch(home + 1);
}

// The hot loops: one finds buckets and one reads them, with no branch that depends on the text.
void Encoder::look_up(const u8* segment, const u32* edges, size_t count, u8 first_place,
                      u8 last_place) {
  Key keys[CutTable::kWindow + 1];
  const Memo::Bucket* buckets[CutTable::kWindow + 1];
  const Memo::Homes homes = memo_.homes();
  const auto place_of = [&](size_t i) -> u8 {
    return (i ? 0 : first_place) | (i + 1 < count ? 0 : last_place);
  };
  const auto aim = [&](size_t i, size_t start, size_t end, u8 place) {
    const Key key = Key::of_short(segment + start, end - start, place);
    const Memo::Bucket* home = homes[key.hash()];
    __builtin_prefetch(home);
    keys[i] = key;
    buckets[i] = home;
  };
#pragma GCC unroll 2
  for (size_t i = 0, start = edges[0]; i < count; ++i)
    aim(i, std::exchange(start, edges[i + 1]), edges[i + 1], 0);
  if (first_place) aim(0, edges[0], edges[1], place_of(0));
  if (last_place) aim(count - 1, edges[count - 1], edges[count], place_of(count - 1));

  const size_t first = answers_.size();
  Answer* answers = answers_.extend(count);
  for (size_t from = 0; from < count; from += 64) {
    const size_t to = std::min(from + 64, count);
    u64 others = 0;  // a bit for each answer that is not near
#pragma GCC unroll 2
    for (size_t i = from; i < to; ++i) {
      const Answer answer = answers[i] = buckets[i]->answer_for(keys[i]);
      others = others >> 1 | u64{!answer.is_near()} << 63;
    }
    others >>= 64 - (to - from);
    for (; others; others &= others - 1) {
      const size_t i = from + __builtin_ctzll(others);
      add_unsettled(segment + edges[i], edges[i + 1] - edges[i], first + i, place_of(i));
    }
  }
}

// Gives every unsettled chunk its answer, and returns the count of their tokens.
size_t Encoder::settle() {
  size_t tokens = 0;
  for (Unsettled& chunk : unsettled_) {
    const Answer* answer = chunk.use_memo ? memo_.find(chunk.key) : nullptr;
    if (!answer) continue;
    answers_[chunk.answer] = *answer;
    chunk.is_missed = false;
    if (answer->is_near()) continue;
    tokens += answer->far_count();
    __builtin_prefetch(Memo::text_of(*answer, chunk.size > Key::kShort ? chunk.size : 0));
    __builtin_prefetch(answer->far_tokens() + answer->far_count());
  }
  return tokens + resolve_misses();
}

// Returns the count of their tokens.
size_t Encoder::resolve_misses() {
  resolver_->clear();
  Unsettled* const missed = unsettled_.begin();  // by their number in the resolver
  u32 count = 0;
  for (const Unsettled& chunk : unsettled_) {
    Answer& answer = answers_[chunk.answer];
    if (!chunk.is_missed && Memo::holds(answer, chunk.text, chunk.size)) continue;
    // A new word tends to come again soon, before the memo has it.
    u32& same = recent_[chunk.key.hash() * std::size(recent_) >> 32];
    if (chunk.use_memo && same < count && missed[same].key == chunk.key &&
        (chunk.size <= Key::kShort || !std::memcmp(missed[same].text, chunk.text, chunk.size))) {
      ++missed[same].uses;
    } else {
      same = resolver_->add(chunk.text, chunk.size, chunk.place, chunk.row);
      missed[count++] = chunk;
    }
    answer = Answer::fresh(same);
  }
  resolver_->finish();

  // Resolving has pushed these buckets out of the cache again.
  for (u32 i = 0; i < count; ++i) __builtin_prefetch(memo_.home(missed[i].key.hash()));
  const Columns& made = resolver_->tokens;
  size_t tokens = 0;
  for (u32 i = 0; i < count; ++i) {
    const Unsettled& chunk = missed[i];
    const Resolver::Chunk& result = resolver_->chunks[i];
    tokens += result.count * chunk.uses;
    if (chunk.use_memo)
      memo_.insert(chunk.key, view_of(chunk.text, chunk.size), made.ids.data() + result.first,
                   made.spans.size() ? made.spans.data() + result.first : nullptr, result.count,
                   result.length);
  }
  return tokens;
}

void Encoder::flush(Writer& writer) {
  writer.write(answers_, marks_, settle());
  answers_.clear(), marks_.clear(), unsettled_.clear();
  most_unsettled_bytes_ = std::max(most_unsettled_bytes_, std::exchange(unsettled_bytes_, 0));
  memo_.forget_if_stale();
}

void Encoder::flush_if_full(Writer& writer) {
  if (answers_.size() + marks_.size() >= kBlockChunks || unsettled_.size() >= kBlockUnsettled ||
      unsettled_bytes_ >= kBlockBytes)
    flush(writer);
}

}  // namespace streamtok
