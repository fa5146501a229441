#include "encode/resolver.h"

namespace streamtok {
namespace {

// Enough words to overlap their cache misses, and few enough to stay in the cache.
constexpr size_t kWordsAtOnce = 384, kBytesAtOnce = 4096;

}  // namespace

Resolver::Resolver(const Program& program, const Model& model, const Options& options, Memo& memo)
    : model_(model),
      options_(options),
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
}

u32 Resolver::add(const u8* text, size_t size, u8 place, int64_t row) {
  const u32 number = chunks.size();
  chunks.push_back({});
  row_ = row;
  try {
    chunks[number].length = flow_.run(text, size, place);
  } catch (TextError& error) {
    if (error.row < 0) error.row = row;
    throw;
  }
  // The chunk's own entry will hold the tokens of an only word.
  if (chunks[number].words == 1 && !options_.whole_segments) waiting_.end()[-1].use_memo = false;
  return number;
}

void Resolver::take_token(int32_t id, const Piece& piece) {
  if (waiting_.size() == kWordsAtOnce || text_.size() > kBytesAtOnce) finish();
  Waiting& word = *waiting_.extend(1);
  word.row = row_;
  word.start = text_.size();
  word.size = piece.size;
  word.chunk = chunks.size() - 1;
  word.number = chunks[word.chunk].words++;
  word.added_id = id;
  word.use_memo = id == kNoId && piece.size <= Key::kLongest && piece.size <= model_.longest_kept &&
                  !model_.is_random;
  text_.append(piece.bytes, piece.size);
  if (options_.unit != Unit::kNone) spans_.append(piece.spans, piece.size);
}

void Resolver::finish() {
  text_.room(32);
  for (Waiting& word : waiting_) {
    if (!word.use_memo) continue;
    word.key = Key::of(&text_[word.start], word.size, Key::kWordFlag);
    __builtin_prefetch(memo_.home(word.key.hash()));
  }
  found_.clear();
  new_words_.clear();
  new_places_.clear();
  for (Waiting& word : waiting_) {
    if (recall(word)) continue;
    new_words_.push_back({&text_[word.start], word.size, 0, 0, word.row});
    new_places_.push_back(&word - waiting_.data());
  }
  runner_->encode(new_words_.data(), new_words_.size(), found_);
  for (size_t i = 0; i < new_words_.size(); ++i) {
    Waiting& word = waiting_[new_places_[i]];
    word.first = new_words_[i].first;
    word.count = new_words_[i].count;
    if (word.use_memo) remember(word);
  }
  for (const Waiting& word : waiting_) write(word);
  waiting_.clear();
  text_.clear();
  spans_.clear();
}

bool Resolver::recall(Waiting& word) {
  word.first = found_.size();
  if (word.added_id != kNoId) {
    word.count = 1;
    found_.push_back({word.added_id, 0, word.size});
    return true;
  }
  const Answer* answer = word.use_memo ? memo_.find(word.key) : nullptr;
  if (!answer || !Memo::holds(*answer, &text_[word.start], word.size)) return false;
  const bool is_near = answer->is_near();
  const Packing packing = is_near ? Answer::kNear : memo_.far_packing;
  const u32* packed = is_near ? answer->cells : answer->far_tokens();
  word.count = is_near ? answer->near_count() : answer->far_count();
  Token* out = found_.extend(word.count);
  for (const u32* end = packed + word.count; packed < end; ++packed)
    *out++ = {static_cast<int32_t>(packing.id(*packed)), packing.start(*packed),
              packing.end(*packed)};
  return true;
}

void Resolver::remember(const Waiting& word) {
  int32_t ids[Key::kLongest];  // a word has at most a token a byte
  Span spans[Key::kLongest];
  for (u32 i = 0; i < word.count; ++i) {
    const Token& token = found_[word.first + i];
    ids[i] = token.id;
    spans[i] = {static_cast<int32_t>(token.start), static_cast<int32_t>(token.end)};
  }
  memo_.insert(word.key, view_of(&text_[word.start], word.size), ids, spans, word.count, 0);
}

void Resolver::write(const Waiting& word) {
  Chunk& chunk = chunks[word.chunk];
  const size_t first = tokens.ids.size();
  chunk.first = first - chunk.count;
  chunk.count += word.count;
  const Token* found = found_.data() + word.first;
  int32_t* ids = tokens.ids.extend(word.count);
  for (u32 i = 0; i < word.count; ++i) ids[i] = found[i].id;
  if (options_.unit != Unit::kNone) {
    const Span* sources = &spans_[word.start];
    Span* spans = tokens.spans.extend(word.count);
    for (u32 i = 0; i < word.count; ++i)
      spans[i] = {sources[found[i].start].start & ~kSeemsFirst, sources[found[i].end - 1].end};
  }
  if (options_.words) std::fill_n(tokens.words.extend(word.count), word.count, word.number);
  if (options_.spellings)
    for (u32 i = 0; i < word.count; ++i)
      if (word.added_id != kNoId || ids[i] == model_.varied_id) {
        const u8* text = &text_[word.start + found[i].start];
        tokens.spellings.push_back(
            {first + i, std::string(view_of(text, found[i].end - found[i].start))});
      }
}

}  // namespace streamtok
