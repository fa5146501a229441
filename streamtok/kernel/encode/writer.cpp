#include "encode/writer.h"

namespace streamtok {
namespace {

constexpr size_t kDrainedSpans = 1 << 17;

constexpr size_t kSlack = 16;  // tokens are written several at a time, however many are real

constexpr size_t kAhead = 12;

// By a near answer's word starts: the word of each token, and then that of the next chunk.
struct WordSteps {
  U32x4 steps[16][2] = {};
  constexpr WordSteps() {
    for (u32 bits = 0; bits < 16; ++bits) {
      const u32 one = bits & 1, two = one + (bits >> 1 & 1), three = two + (bits >> 2 & 1);
      steps[bits][0] = U32x4{0, one, two, three};
      steps[bits][1] = U32x4{} + (three + (bits >> 3));
    }
  }
};
constexpr WordSteps kWordSteps;

ST_INLINE void write_four_spans(U32x4 packed, Packing packing, U32x4 offset, Span* spans) {
  const U32x4 starts = packing.start(packed) + offset, ends = packing.end(packed) + offset;
  store(spans, U32x4{starts[0], ends[0], starts[1], ends[1]});
  store(spans + 2, U32x4{starts[2], ends[2], starts[3], ends[3]});
}

}  // namespace

void Writer::write(Buffer<Answer>& answers, Buffer<Mark>& marks) {
  spelling_ = 0;
  std::fill_n(answers.room(kAhead + 1), kAhead + 1, Answer{});
  const Answer* next = answers.begin();
  for (const Mark& mark : marks) {
    const Answer* end = answers.begin() + mark.before;
    if (next < end) write_answers(std::exchange(next, end), end);
    write_mark(mark);
  }
  write_answers(next, answers.end());
  if (out_.drain && out_.spans.size() >= kDrainedSpans) {
    out_.drain(out_.spans);
    out_.spans.clear();
  }
}

template <bool kSpans, bool kWords>
void Writer::write_columns(const Answer* answer, const Answer* end) {
  const Packing far_packing = memo_.far_packing;
  while (answer < end) {
    // There is always room for the answers that are left, if they are near.
    const size_t wanted = 2 * Answer::kNearTokens * (end - answer) + kSlack +
                          (answer->is_far() ? answer->far_count() : 0);
    int32_t* const ids = out_.ids.room(wanted);
    Span* const spans = kSpans ? out_.spans.room(wanted) : nullptr;
    int32_t* const words = kWords ? out_.words.room(wanted) : nullptr;
    U32x4 offset = U32x4{} + offset_, word = U32x4{} + word_;
    size_t at = 0;
    for (; answer < end; ++answer) {
      if (ST_LIKELY(answer->is_near())) {
        const auto packed = load<U32x4>(answer);
        const u32 count = answer->near_count(), word_starts = answer->near_word_starts();
        store(ids + at, Answer::kNear.id(packed));
        if (kSpans) {
          write_four_spans(packed, Answer::kNear, offset, spans + at);
          offset += U32x4{packed[1], packed[1], packed[1], packed[1]} >> 28;
        }
        if (kWords) {
          store(words + at, word + kWordSteps.steps[word_starts][0]);
          word += kWordSteps.steps[word_starts][1];
        }
        at += count;
        continue;
      }
      const size_t count = answer->far_count();
      if (!answer->is_far() || at + count + Answer::kNearTokens * (end - answer) + kSlack > wanted)
        break;
      // Far answers come in company, and their tokens are seldom in the cache.
      for (const Answer* later = answer + kAhead; later < answer + kAhead + 2; ++later)
        __builtin_prefetch(memo_.far_tokens_if_any(*later));
      const u32* from = memo_.far_tokens(*answer);
      const u8* numbers = reinterpret_cast<const u8*>(from + count);
      size_t i = 0;
      do {
        for (const size_t stop = i + 8; i < stop; i += 4) {
          const auto packed = load<U32x4>(from + i);
          store(ids + at + i, far_packing.id(packed));
          if (kSpans) write_four_spans(packed, far_packing, offset, spans + at + i);
          if (kWords)
            store(words + at + i,
                  word + U32x4{numbers[i], numbers[i + 1], numbers[i + 2], numbers[i + 3]});
        }
      } while (i < count);
      if (kSpans) offset += answer->far_length();
      if (kWords) word += answer->far_words();
      at += count;
    }
    out_.ids.commit(ids + at);
    if (kSpans) out_.spans.commit(spans + at);
    if (kWords) out_.words.commit(words + at);
    offset_ = offset[0], word_ = word[0];
    if (answer < end && !answer->is_far()) write_fresh(answer++->fresh_chunk());
  }
}

void Writer::write_as_asked(const Answer* answer, const Answer* end) {
  if (options_.unit == Unit::kNone)
    return options_.words ? write_columns<false, true>(answer, end)
                          : write_columns<false, false>(answer, end);
  return options_.words ? write_columns<true, true>(answer, end)
                        : write_columns<true, false>(answer, end);
}

void Writer::write_avx2(const Answer* answer, const Answer* end) { write_as_asked(answer, end); }

void Writer::write_answers(const Answer* answer, const Answer* end) {
  if (isa_ >= Isa::kAvx2) return write_avx2(answer, end);
  write_as_asked(answer, end);
}

void Writer::write_fresh(u32 number) {
  const Resolver::Chunk& chunk = resolver_.chunks[number];
  const Columns& from = resolver_.tokens;
  for (; spelling_ < from.spellings.size(); ++spelling_) {
    const Spelling& spelling = from.spellings[spelling_];
    if (spelling.token >= chunk.first + chunk.count) break;
    out_.spellings.push_back({out_.ids.size() + spelling.token - chunk.first, spelling.text});
  }
  out_.ids.append(from.ids.data() + chunk.first, chunk.count);
  if (options_.unit != Unit::kNone) {
    const Span* spans = from.spans.data() + chunk.first;
    std::transform(spans, spans + chunk.count, out_.spans.extend(chunk.count),
                   [offset = offset_](Span s) { return Span{s.start + offset, s.end + offset}; });
  }
  if (options_.words) {
    const int32_t* words = from.words.data() + chunk.first;
    std::transform(words, words + chunk.count, out_.words.extend(chunk.count),
                   [first = word_](int32_t word) { return first + word; });
  }
  offset_ += chunk.length;
  word_ += resolver_.tokens_of(number).advance;
}

void Writer::write_token(int32_t id, Span span, int32_t word) {
  out_.ids.push_back(id);
  if (options_.unit != Unit::kNone) out_.spans.push_back(span);
  if (options_.words) out_.words.push_back(word);
}

void Writer::write_mark(const Mark& mark) {
  switch (mark.kind) {
    case Mark::kRowStart:
      offset_ = word_ = 0;
      for (const int32_t id : frame_.prefix) write_token(id, {}, -1);
      break;
    case Mark::kRowEnd:
      for (const int32_t id : frame_.suffix) write_token(id, {}, -1);
      [[fallthrough]];
    case Mark::kNullRow:
      out_.row_starts.push_back(out_.ids.size());
      break;
    case Mark::kAddedToken:
      if (options_.spellings) out_.spellings.push_back({out_.ids.size(), std::string(mark.text)});
      write_token(mark.id, {offset_, offset_ + mark.length}, word_++);
      [[fallthrough]];
    case Mark::kSeek:
      offset_ += mark.length;
      break;
    case Mark::kWordEnd:
      word_ += out_.ids.size() > marked_;
  }
  marked_ = out_.ids.size();
}

}  // namespace streamtok
