#include "encode/writer.h"

namespace streamtok {
namespace {

constexpr size_t kDrainedSpans = 1 << 17;

// Writes four tokens, however many are real: the next ones overwrite the rest.
template <bool kSpans>
ST_INLINE void write_four(const u32* from, Packing packing, U32x4 offset, int32_t* ids,
                          Span* spans) {
  const auto packed = load<U32x4>(from);
  store(ids, packing.id(packed));
  if (!kSpans) return;
  const U32x4 starts = packing.start(packed) + offset, ends = packing.end(packed) + offset;
  store(spans, U32x4{starts[0], ends[0], starts[1], ends[1]});
  store(spans + 2, U32x4{starts[2], ends[2], starts[3], ends[3]});
}

}  // namespace

void Writer::write(Buffer<Answer>& answers, Buffer<Mark>& marks, size_t other_tokens) {
  const bool has_spans = options_.unit != Unit::kNone;
  const size_t most = Answer::kNearTokens * answers.size() + other_tokens + 8 +
                      marks.size() * (frame_.prefix.size() + frame_.suffix.size() + 1);
  out_.ids.room(most);
  if (has_spans) out_.spans.room(most);
  spelling_ = 0;
  const Answer* next = answers.begin();
  const auto write_up_to = [&](const Answer* end) {
    if (has_spans)
      write_answers<true>(next, end);
    else
      write_answers<false>(next, end);
    next = end;
  };
  for (const Mark& mark : marks) {
    write_up_to(answers.begin() + mark.before);
    write_mark(mark);
  }
  write_up_to(answers.end());
  if (out_.drain && out_.spans.size() >= kDrainedSpans) {
    out_.drain(out_.spans);
    out_.spans.clear();
  }
}

template <bool kSpans>
void Writer::write_answers(const Answer* answer, const Answer* end) {
  const Packing far_packing = far_packing_;
  while (answer < end) {
    int32_t* ids = out_.ids.end();
    Span* spans = out_.spans.end();
    U32x4 offset = U32x4{} + offset_;
    for (; answer < end; ++answer) {
      size_t count;
      if (ST_LIKELY(answer->is_near())) {
        count = answer->near_count();
        write_four<kSpans>(answer->cells, Answer::kNear, offset, ids, spans);
        if (kSpans) offset += answer->near_length();
      } else if (answer->is_far()) {
        count = answer->far_count();
        const u32* packed = answer->far_tokens();
        size_t i = 0;
        do {
          for (const size_t stop = i + 8; i < stop; i += 4)
            write_four<kSpans>(packed + i, far_packing, offset, ids + i,
                               kSpans ? spans + i : spans);
        } while (i < count);
        if (kSpans) offset += answer->far_length();
      } else {
        break;
      }
      ids += count;
      if (kSpans) spans += count;
    }
    out_.ids.commit(ids);
    out_.spans.commit(spans);
    offset_ = offset[0];
    if (answer < end) write_fresh(resolver_.chunks[answer++->fresh_chunk()]);
  }
}

void Writer::write_fresh(const Resolver::Chunk& chunk) {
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
  word_ += chunk.words;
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
  }
}

}  // namespace streamtok
