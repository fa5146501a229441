#include "steps/flow.h"

namespace streamtok {

namespace {

// From this size, a span for each byte would leave the cache, and take more memory than all else.
constexpr size_t kLongChunk = 256 << 10;

// Walks a piece beside the edits made of it.
struct Cursor {
  const Piece& piece;
  size_t at;

  void advance(size_t chars) {
    for (; chars && at < piece.size; --chars) at += utf8::decode(piece.bytes + at).size;
  }
  Span take(Edit edit) {
    if (edit.change > 0) return at ? piece.span_at(at - 1) : Span{};
    const Span span = piece.span_at(std::min(at, piece.size - 1));
    advance(1 - edit.change);
    return span;
  }
};

}  // namespace

void Station::apply_edits(const Piece& piece, size_t skipped, size_t kept) {
  Cursor exact{piece, is_editing_ ? exact_at_ : 0}, drifted{piece, is_editing_ ? drifted_at_ : 0};
  if (!std::exchange(is_editing_, true)) {
    rewrite(piece);
    exact.advance(unchanged_);
    if (exact.at) rewrite_.keep(0, exact.at);
    drifted.at = exact.at;
    exact.advance(skipped);
  }
  const bool has_spans = piece.has_spans();
  const Edit* const end = edits.end() - kept;
  for (const Edit* edit = edits.begin(); edit < end; ++edit) {
    Span span = has_spans ? exact.take(*edit) : Span{};
    if (skipped && has_spans) {
      span.start &= ~kSeemsFirst;
      if (seems_first(drifted.take(*edit))) span.start |= kSeemsFirst;
    }
    u8 bytes[4];
    rewrite_.put(view_of(bytes, utf8::encode(edit->code, bytes)), span);
  }
  edits.commit(std::copy_n(end, kept, edits.begin()));
  exact_at_ = exact.at;
  drifted_at_ = drifted.at;
}

Flow::Flow(const Program& program, Unit unit, Sink& sink)
    : unit_(unit == Unit::kNone && program.places & kStartsRow ? Unit::kByte : unit),
      first_(&sink) {
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    stations_.push_back(std::make_unique<Station>(**step, context, *first_));
    first_ = stations_.back().get();
  }
}

size_t Flow::fill_spans(const u8* chunk, size_t size) {
  Span* spans = spans_.reset(size);
  if (unit_ == Unit::kChar) {
    int32_t chars = 0;
    for (size_t i = 0; i < size; ++i) {
      chars += !utf8::is_tail(chunk[i]);
      spans[i] = {chars - 1, chars};
    }
    return chars;
  }
  for (int32_t start = 0, end; start < static_cast<int32_t>(size); start = end) {
    end = start + utf8::decode(chunk + start).size;
    std::fill(spans + start, spans + end, Span{start, end});
  }
  return size;
}

size_t Flow::fill_runs(const u8* chunk, size_t size) {
  runs_.clear();
  int32_t length = 0;
  for (size_t at = 0; at < size;) {
    const int32_t width = utf8::decode(chunk + at).size, start = length;
    length += unit_ == Unit::kChar ? 1 : width;
    runs_.append({start, length}, width);
    at += width;
  }
  runs_.close(chunk);
  return length;
}

size_t Flow::run(const u8* chunk, size_t size, u8 place) {
  context.starts_row = place & kStartsRow;
  context.allowance = 1000 * size + 4096;
  const bool tracked = unit_ != Unit::kNone;
  if (ST_UNLIKELY(tracked && size >= kLongChunk)) {
    const size_t length = fill_runs(chunk, size);
    first_->take({chunk, size, nullptr, &runs_, place});
    return length;
  }
  const size_t length = tracked ? fill_spans(chunk, size) : 0;
  first_->take({chunk, size, tracked ? spans_.data() : nullptr, nullptr, place});
  return length;
}

}  // namespace streamtok
