#include "steps/flow.h"

namespace streamtok {

namespace {

// Walks a piece beside the edits made of it.
struct Cursor {
  const Piece& piece;
  size_t at = 0;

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

void Station::pass_edits(const Piece& piece, size_t skipped) {
  Rewrite& out = rewrite(piece);
  Cursor exact{piece}, drifted{piece};
  exact.advance(skipped);
  for (const Edit edit : edits) {
    Span span = piece.spans ? exact.take(edit) : Span{};
    if (skipped && piece.spans) {
      span.start &= ~kSeemsFirst;
      if (seems_first(drifted.take(edit))) span.start |= kSeemsFirst;
    }
    u8 bytes[4];
    out.put(view_of(bytes, utf8::encode(edit.code, bytes)), span);
  }
  pass(out.piece());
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

size_t Flow::run(const u8* chunk, size_t size, u8 place) {
  if (!utf8::valid(chunk, size))
    throw TextError("the text is not valid UTF-8; convert it to UTF-8, or drop the row");
  context.starts_row = place & kStartsRow;
  context.allowance = 1000 * size + 4096;
  const bool tracked = unit_ != Unit::kNone;
  const size_t length = tracked ? fill_spans(chunk, size) : 0;
  first_->take({chunk, size, tracked ? spans_.data() : nullptr, place});
  return length;
}

}  // namespace streamtok
