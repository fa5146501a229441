#include "encode/encoder.h"

#include "encode/ruler.h"

namespace streamtok {
namespace {

// Misses are resolved in larger numbers than chunks are settled, whose loads are not to go stale.
constexpr size_t kBlockChunks = 16 << 10, kBlockMisses = 512, kBlockBytes = 16 << 10;
constexpr size_t kMostUnsettled = 96;
constexpr size_t kLargestScratchBytes = 1 << 20;  // of text, which takes tens of times as much

// Returns the options with `words_span_cuts` worked out for the program.
Options spanning(Options options, const Program& program) {
  options.words_span_cuts = options.words && !options.whole_segments && program.cuts_lie_in_words;
  return options;
}

}  // namespace

Encoder::Encoder(const Program& program, const Model& model, Options options)
    : program_(program),
      model_(model),
      options_(spanning(options, program)),
      longest_kept_(options.whole_segments ? 0 : std::min<u32>(Key::kLongest, model.longest_kept)),
      memo_(options.memo_bytes, model.largest_id, options.unit != Unit::kNone, options.words),
      resolver_(std::in_place, program, model, options_, memo_) {
  if (model.is_random && !options.whole_segments)
    throw std::invalid_argument("dropout needs whole segments");
  if (options.spellings && options.whole_segments && options.unit == Unit::kNone)
    throw std::invalid_argument("spellings within a segment need offsets");
}

void Encoder::encode(const Rows& rows, const Frame& frame, Output& out) {
  if (std::exchange(is_midway_, true)) resolver_.emplace(program_, model_, options_, memo_);
  const size_t bytes = rows.starts[rows.count] - rows.starts[0];
  if (keeps_all()) memo_.expect(2 * bytes);
  const size_t expected = bytes * tokens_per_byte_;
  if (options_.unit != Unit::kNone) out.spans.reserve(expected);
  out.ids.reserve(expected);
  if (options_.words) out.words.reserve(expected);
  answers_.clear(), marks_.clear(), unsettled_.clear(), missed_.clear(), uses_.clear();
  queue_.clear(), placed_.clear();
  has_many_rows_ = rows.count > 1;
  padded_.reset(rows.data + rows.starts[rows.count], rows.data + rows.size);
  missed_bytes_ = 0;

  Writer writer(options_, program_.isa, memo_, *resolver_, frame, out);
  for (row_ = 0; row_ < static_cast<int64_t>(rows.count); ++row_) {
    if (rows.valid && !rows.valid[row_])
      add_mark(Mark::kNullRow);
    else
      add_row(rows.data + rows.starts[row_], rows.data + rows.starts[row_ + 1], writer);
    flush_if_full(writer);
  }
  flush(writer);
  if (std::exchange(most_missed_bytes_, 0) > kLargestScratchBytes) {
    resolver_.emplace(program_, model_, options_, memo_);
    padded_ = {};
  }
  is_midway_ = false;
  if (bytes) tokens_per_byte_ = std::min(1.0, static_cast<double>(out.ids.size()) / bytes);
}

// Splits a row at its added tokens, cuts the segments into chunks, and looks those up.
void Encoder::add_row(const u8* row, const u8* row_end, Writer& writer) {
  check_row_size(row_end - row, row_);
  Ruler length(options_.unit, row);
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
      add_unsettled(start, end - start, answers_.size(), place, row_);
      answers_.extend(1);
      return flush_if_full(writer);
    }
    program_.chunks(
        start, end - start, start == row, padded_,
        [&](const u8* text, const u32* edges, size_t count, u8 first_place, u8 last_place) {
          add_run(text, edges, count, first_place, last_place);
          flush_if_full(writer);
        });
    if (options_.words_span_cuts) add_mark(Mark::kWordEnd);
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

ST_INLINE void Encoder::add_unsettled(const u8* text, u32 size, u32 answer, u8 place, int64_t row) {
  Unsettled& chunk = *unsettled_.extend(1);
  chunk.row = row, chunk.answer = answer, chunk.place = place;
  chunk.use_memo = size <= longest_kept_;
  chunk.query = chunk.use_memo ? memo_.ask(text, size, place) : Memo::Query{{}, 0, text, size, 0};
}

// Looks up a run of chunks, or queues a short one. The first and last may have Place bits.
void Encoder::add_run(const u8* segment, const u32* edges, size_t count, u8 first_place,
                      u8 last_place) {
  const bool waits = has_many_rows_ && ChunkQueue::is_short(edges, count);
  if (!waits || !queue_.goes_on_at(segment + edges[0])) look_up_queued();
  if (count == 1) first_place |= std::exchange(last_place, 0);
  if (first_place) add_placed(segment, edges, 0, first_place);
  if (last_place) add_placed(segment, edges, count - 1, last_place);
  answers_.extend(count);
  if (waits)
    queue_.add(segment, edges, count, row_);
  else
    look_up(segment, edges, count, [row = row_](u32) { return row; });
}

ST_INLINE void Encoder::add_placed(const u8* segment, const u32* edges, u32 chunk, u8 place) {
  const Key key = Key::of_short(segment + edges[chunk], edges[chunk + 1] - edges[chunk], place);
  __builtin_prefetch(&memo_.front[key]);
  placed_.push_back({key, static_cast<u32>(queue_.size() + chunk), place});
}

ST_INLINE void Encoder::look_up_queued() {
  if (!queue_.size()) return;
  look_up(queue_.text(), queue_.padded_edges(), queue_.size(),
          [&](u32 chunk) { return queue_.row_of(chunk); });
  queue_.clear();
}

// Sets the last `count` answers from the memo's front. The chunks that it lacks become unsettled,
// in order.
template <class RowOf>
void Encoder::look_up(const u8* text, const u32* edges, u32 count, RowOf row_of) {
  u32 others[CutTable::kWindow + 2 + MemoFront::kOverrun];
  const size_t first = answers_.size() - count;
  Answer* const answers = answers_.room(MemoFront::kOverrun) - count;
  others[memo_.front.look_up(text, edges, count, answers, others, program_.isa)] = count;
  const auto unsettle = [&](u32 i, u8 place) __attribute__((always_inline)) {
    add_unsettled(text + edges[i], edges[i + 1] - edges[i], first + i, place, row_of(i));
  };
  const u32* other = others;
  // A placed chunk has just been looked up as if it had no Place bits, which counts for nothing.
  for (const Placed& placed : placed_) {
    for (; *other < placed.chunk; ++other) unsettle(*other, 0);
    other += *other == placed.chunk;
    const Memo::Entry& entry = memo_.front[placed.key];
    answers[placed.chunk] = entry.answer;
    if (!(entry.key == placed.key)) unsettle(placed.chunk, placed.place);
  }
  for (; *other < count; ++other) unsettle(*other, 0);
  placed_.clear();
}

// Gives the unsettled chunks their answers, or adds them to the misses.
void Encoder::settle() {
  const u32 count = unsettled_.size();
  u32 *const first_located = places_.reset(2 * count + 2), *located = first_located;
  u32 *const first_lacking = first_located + count + 1, *lacking = first_lacking;
  for (u32 i = 0; i < count; ++i) {
    Unsettled& chunk = unsettled_[i];
    if (chunk.use_memo && memo_.locate(chunk.query))
      *located++ = i;
    else
      *lacking++ = i;
  }
  for (const u32* i = first_located; i < located; ++i) {
    const Unsettled& chunk = unsettled_[*i];
    if (ST_LIKELY(memo_.read(chunk.query, answers_[chunk.answer]))) continue;
    // Misses stay in order, so that an error names the first bad row.
    *lacking++ = *i;
    std::rotate(std::lower_bound(first_lacking, lacking - 1, *i), lacking - 1, lacking);
  }
  for (const u32* i = first_lacking; i < lacking; ++i) add_miss(unsettled_[*i]);
  unsettled_.clear();
}

// Adds a chunk to the misses, unless it repeats one: a new word tends to come again soon.
ST_INLINE void Encoder::add_miss(const Unsettled& chunk) {
  const Memo::Query& query = chunk.query;
  const u32 count = missed_.size();
  Unsettled* const missed = missed_.room(1) - count;
  missed[count] = chunk;
  u32& recent = recent_[query.hash % std::size(recent_)];
  const u32 likeliest = std::min(recent, count);
  const Memo::Query& other = missed[likeliest].query;
  bool is_repeat = (other.key == query.key) & (likeliest < count) & chunk.use_memo;
  if (ST_UNLIKELY(is_repeat & (query.size > Key::kShort)))
    is_repeat = !std::memcmp(other.text, query.text, query.size);
  recent = is_repeat ? likeliest : count;
  uses_.push_back({chunk.answer, recent});
  missed_.commit(missed + count + !is_repeat);
  missed_bytes_ += query.size & -u32{!is_repeat};
}

// Runs the misses through the resolver, remembers their tokens, and gives them their answers.
void Encoder::resolve() {
  resolver_->clear();
  for (const Unsettled& chunk : missed_) {
    memo_.prefetch(chunk.query);  // here, where there is other work to do meanwhile
    resolver_->add(chunk.query.text, chunk.query.size, chunk.place, chunk.row);
  }
  resolver_->finish();

  for (u32 i = 0; i < missed_.size(); ++i) {
    const Unsettled& chunk = missed_[i];
    Answer& answer = answers_[chunk.answer];
    if (!(chunk.use_memo && memo_.insert(chunk.query, resolver_->tokens_of(i), answer)))
      answer = Answer::fresh(i);
  }
  for (const Use& use : uses_) answers_[use.answer] = answers_[missed_[use.miss].answer];
}

// Answers all chunks of the current block, writes their tokens, and starts a new block.
void Encoder::flush(Writer& writer) {
  look_up_queued();
  settle();
  resolve();
  writer.write(answers_, marks_);
  answers_.clear(), marks_.clear(), missed_.clear(), uses_.clear();
  most_missed_bytes_ = std::max(most_missed_bytes_, std::exchange(missed_bytes_, 0));
  memo_.forget_if_stale();
}

void Encoder::flush_if_full(Writer& writer) {
  if (unsettled_.size() >= kMostUnsettled || options_.whole_segments) settle();
  if (answers_.size() + marks_.size() >= kBlockChunks || missed_.size() >= kBlockMisses ||
      missed_bytes_ >= kBlockBytes)
    flush(writer);
}

}  // namespace streamtok
