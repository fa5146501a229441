#include "encode/resolver.h"

#include "vector/utf8_faults.h"

namespace streamtok {
namespace {

// Enough words to overlap their cache misses, and few enough to stay in the cache.
constexpr size_t kWordsAtOnce = 768, kBytesAtOnce = 16 << 10;
// What a word of this size needed is freed at once, which makes room for the output.
constexpr size_t kHugeWord = 1 << 20;
constexpr u32 kNew = ~0u;  // in place of the first token of a word that has none yet

}  // namespace

Resolver::Resolver(const Program& program, const Model& model, const Options& options, Memo& memo)
    : model_(model),
      options_(options),
      isa_(program.isa),
      memo_(memo),
      flow_(program, options.unit, *this),
      runner_(model.runner(options.exact_offsets, program.isa)) {
  flow_.context.skip_special = options.skip_special;
  flow_.context.exact_offsets = options.exact_offsets;
}

void Resolver::clear() {
  chunks.clear();
  tokens.clear();
  waiting_.clear();
  text_.clear();
  spans_.clear();
  waiting_bytes_ = 0;
}

ST_INLINE bool Resolver::is_valid(const u8* text, size_t size) const {
#ifdef ST_HAS_AVX2
  if (isa_ >= Isa::kAvx2 && !options_.whole_segments)
    return utf8_faults::valid_padded_avx2(text, size);
#endif
  return utf8::valid(text, size);
}

u32 Resolver::add(const u8* text, size_t size, u8 place, int64_t row) {
  if (!is_valid(text, size))
    throw TextError("the text is not valid UTF-8; convert it to UTF-8, or drop the row", row);
  const u32 number = chunks.size();
  chunks.push_back({});
  row_ = row;
  lasting_ = view_of(text, options_.whole_segments ? 0 : size);
  try {
    chunks[number].length = flow_.run(text, size, place);
  } catch (TextError& error) {
    if (error.row < 0) error.row = row;
    throw;
  }
  // The chunk's own entry will hold the tokens of an only word.
  if (chunks[number].words == 1 && !options_.whole_segments && waiting_.size())
    waiting_.end()[-1].use_memo = false;
  return number;
}

void Resolver::take_token(int32_t id, const Piece& piece) {
  if (waiting_.size() == kWordsAtOnce || waiting_bytes_ > kBytesAtOnce) finish();
  Waiting& word = *waiting_.extend(1);
  word.row = row_;
  word.start = text_.size();
  word.size = piece.size;
  word.chunk = chunks.size() - 1;
  word.number = chunks[word.chunk].words++;
  word.added_id = id;
  word.piece = nullptr;
  word.use_memo = id == kNoId && piece.size <= Key::kLongest &&
                  piece.size <= model_.longest_word_kept && !model_.is_random;
  word.spans = spans_.size();
  waiting_bytes_ += piece.size;
  const size_t offset =
      reinterpret_cast<uintptr_t>(piece.bytes) - reinterpret_cast<uintptr_t>(lasting_.data());
  word.bytes = offset < lasting_.size() ? piece.bytes : nullptr;
  if (ST_UNLIKELY(piece.runs || piece.size > Key::kLongest)) return take_long(word, piece);
  if (!word.bytes) text_.append(piece.bytes, piece.size);
  if (options_.unit != Unit::kNone) spans_.append(piece.spans, piece.size);
}

// Queues a word that is long, or part of a long chunk. A very long one is encoded at once.
void Resolver::take_long(Waiting& word, const Piece& piece) {
  const bool has_spans = options_.unit != Unit::kNone;
  if (word.added_id != kNoId && !options_.spellings) {
    // Only its ends matter. Each of many tokens may have swallowed the same run of spaces.
    word.size = 1;
    word.bytes = piece.bytes;  // never read
    if (has_spans) spans_.push_back({piece.span_at(0).start, piece.span_at(piece.size - 1).end});
    return;
  }
  if (!word.bytes) text_.append(piece.bytes, piece.size);
  if (piece.size <= kBytesAtOnce) {
    for (size_t i = 0; has_spans && i < piece.size; ++i) spans_.push_back(piece.span_at(i));
    return;
  }
  word.piece = &piece;
  finish();
  if (piece.size >= kHugeWord) text_ = {}, found_ = {};
}

void Resolver::finish() {
  text_.room(32);
  found_.clear();
  new_words_.clear();
  new_places_.clear();
  recall();
  runner_->encode(new_words_.data(), new_words_.size(), found_);
  for (size_t i = 0; i < new_words_.size(); ++i) {
    Waiting& word = waiting_[new_places_[i]];
    word.first = new_words_[i].first;
    word.count = new_words_[i].count;
  }
  found_.room(4);
  for (const Sought& sought : sought_) remember(sought.query, waiting_[sought.word]);
  for (const Waiting& word : waiting_) write(word);
  tokens.ids.room(4), tokens.spans.room(4), tokens.words.room(4);
  waiting_.clear();
  text_.clear();
  spans_.clear();
  waiting_bytes_ = 0;
}

// Finds the tokens of the words that are known. Leaves the others in `new_words_`, in order, and in
// `sought_` those of them that are to be remembered.
void Resolver::recall() {
  sought_.clear();
  u32 *const places = new_places_.room(waiting_.size()), count = 0;
  for (u32 i = 0; i < waiting_.size(); ++i) {
    Waiting& word = waiting_[i];
    word.bytes = word.bytes ? word.bytes : &text_[word.start];
    word.first = kNew;
    places[count] = i;
    count += word.use_memo;
    if (ST_LIKELY(word.added_id == kNoId)) continue;
    word.first = found_.size(), word.count = 1;
    found_.push_back({word.added_id, 0, word.size});
  }
  const auto key_of = [&](u32 place) {
    return Key::of_short(waiting_[place].bytes, waiting_[place].size, Key::kWordFlag);
  };
  for (u32 i = 0; i < count; ++i) __builtin_prefetch(&memo_.front[key_of(places[i])]);
  for (u32 i = 0; i < count; ++i) {
    Waiting& word = waiting_[places[i]];
    const Key key = key_of(places[i]);
    if (const Memo::Entry& entry = memo_.front[key]; entry.key == key)
      unpack(entry.answer, word);
    else
      sought_.push_back({memo_.ask(word.bytes, word.size, Key::kWordFlag), places[i]});
  }
  for (Sought& sought : sought_) memo_.locate(sought.query);
  Sought* left = sought_.begin();
  for (const Sought& sought : sought_) {
    Answer answer;
    if (memo_.read(sought.query, answer))
      unpack(answer, waiting_[sought.word]);
    else
      *left++ = sought;
  }
  sought_.commit(left);

  Word* const words = new_words_.room(waiting_.size());
  count = 0;
  for (u32 i = 0; i < waiting_.size(); ++i) {
    const Waiting& word = waiting_[i];
    words[count] = {word.bytes, word.size, 0, 0, word.row};
    places[count] = i;
    count += word.first == kNew;
  }
  new_words_.extend(count), new_places_.extend(count);
}

ST_INLINE void Resolver::unpack(const Answer& answer, Waiting& word) {
  word.first = found_.size();
  const auto unpack = [&](Packing packing, const u32* packed, u32 count) {
    Token* out = found_.room(count);
    for (const u32* end = packed + count; packed < end; ++packed)
      *out++ = {static_cast<int32_t>(packing.id(*packed)), packing.start(*packed),
                packing.end(*packed)};
  };
  if (answer.is_near())
    unpack(Answer::kNear, answer.cells, Answer::kNearTokens), word.count = answer.near_count();
  else
    unpack(memo_.far_packing, memo_.far_tokens(answer), word.count = answer.far_count());
  found_.commit(found_.end() + word.count);
}

void Resolver::remember(const Memo::Query& query, const Waiting& word) {
  constexpr size_t kMost = Key::kLongest + 4;  // a word has at most a token a byte
  static constexpr int32_t kWords[kMost] = {};
  int32_t ids[kMost];
  Span spans[kMost];
  for (u32 i = 0; i < std::max(word.count, 4u); ++i) {
    const Token& token = found_[word.first + i];
    ids[i] = token.id;
    spans[i] = {static_cast<int32_t>(token.start), static_cast<int32_t>(token.end)};
  }
  Answer answer;
  memo_.insert(query, {ids, spans, kWords, word.count, 0, 0}, answer);
}

ST_INLINE void Resolver::write(const Waiting& word) {
  Chunk& chunk = chunks[word.chunk];
  const size_t first = tokens.ids.size();
  chunk.first = first - chunk.count;
  chunk.count += word.count;
  const Token* found = found_.data() + word.first;
  // Most words have at most four tokens. Writing that many saves mispredicting the end of a loop.
  const auto write_column = [&](auto& column, auto value_of) {
    auto* out = column.room(word.count + 4);
    for (u32 i = 0, count = word.count; i < count;)
      for (const u32 stop = i + 4; i < stop; ++i) out[i] = value_of(found[std::min(i, count - 1)]);
    column.commit(out + word.count);
  };
  write_column(tokens.ids, [](const Token& token) { return token.id; });
  if (options_.unit != Unit::kNone && ST_UNLIKELY(word.piece))
    write_column(tokens.spans, [&piece = *word.piece](const Token& token) {
      return Span{piece.span_at(token.start).start & ~kSeemsFirst,
                  piece.span_at(token.end - 1).end};
    });
  else if (options_.unit != Unit::kNone)
    write_column(tokens.spans, [sources = &spans_[word.spans]](const Token& token) {
      return Span{sources[token.start].start & ~kSeemsFirst, sources[token.end - 1].end};
    });
  if (options_.words)
    write_column(tokens.words, [number = word.number](const Token&) { return number; });
  if (options_.spellings)
    for (u32 i = 0; i < word.count; ++i)
      if (word.added_id != kNoId || found[i].id == model_.varied_id) {
        const u8* text = word.bytes + found[i].start;
        tokens.spellings.push_back(
            {first + i, std::string(view_of(text, found[i].end - found[i].start))});
      }
}

}  // namespace streamtok
