// The simple steps that change text.
#include "steps/steps.h"

namespace streamtok {
namespace {

struct Map final : Step {
  CodeTable table;
  Strings strings;

  Map(CodeTable table, Strings strings) : table(std::move(table)), strings(std::move(strings)) {}

  void run(const Piece& piece, Station& station) const override {
    Rewrite& out = station.rewrite(piece);
    size_t done = 0;
    for (size_t at = 0, next; at < piece.size; at = next) {
      const utf8::Char c = utf8::decode(piece.bytes + at);
      next = at + c.size;
      const u32 value = table[c.code];
      if (value == kKeep) continue;
      if (done < at) out.keep(done, at);
      const Span span = piece.span_at(at);
      if (value == kPad) {
        out.put(" ", span);
        out.keep(at, next);
        out.put(" ", span);
      } else {
        out.put(strings[value - kFirstString], span);
      }
      done = next;
    }
    if (!done) return station.pass(piece);
    out.keep(done, piece.size);
    station.pass(out.piece());
  }
};

struct ByteMap final : Step {
  Strings strings;

  explicit ByteMap(Strings strings) : strings(std::move(strings)) {}

  void run(const Piece& piece, Station& station) const override {
    Rewrite& out = station.rewrite(piece);
    for (size_t at = 0; at < piece.size; ++at) out.put(strings[piece.bytes[at]], piece.span_at(at));
    station.pass(out.piece());
  }
};

struct Replace final : Step {
  Automaton pattern;
  std::string content;

  Replace(Automaton pattern, std::string content)
      : pattern(std::move(pattern)), content(std::move(content)) {}

  void run(const Piece& piece, Station& station) const override {
    Rewrite& out = station.rewrite(piece);
    size_t done = 0;
    bool changed = false;
    pattern.segments(piece.bytes, piece.size, station.matching,
                     [&](size_t start, size_t end, bool is_match) {
                       if (!is_match) return;
                       out.keep(done, start);
                       out.put(content, end ? piece.span_at(end - 1) : Span{});
                       done = end;
                       changed = true;
                     });
    if (!changed) return station.pass(piece);
    out.keep(done, piece.size);
    station.pass(out.piece());
  }
};

struct Strip final : Step {
  CodeTable spaces;
  bool left, right;

  Strip(CodeTable spaces, bool left, bool right)
      : spaces(std::move(spaces)), left(left), right(right) {}

  void run(const Piece& piece, Station& station) const override {
    size_t start = 0, end = piece.size;
    while (left && piece.place & kStartsSegment && start < end) {
      const utf8::Char c = utf8::decode(piece.bytes + start);
      if (!spaces[c.code]) break;
      start += c.size;
    }
    while (right && piece.place & kEndsSegment && start < end) {
      const utf8::Char c = utf8::decode_checked_before(piece.bytes, piece.bytes + end);
      if (!spaces[c.code]) break;
      end -= c.size;
    }
    Piece rest = piece.slice(start, end);
    rest.place = piece.place;
    station.pass(rest);
  }
};

struct Prefix final : Step {
  std::string content;
  bool unless_present, row_start_only;

  Prefix(std::string content, bool unless_present, bool row_start_only)
      : content(std::move(content)),
        unless_present(unless_present),
        row_start_only(row_start_only) {}

  void run(const Piece& piece, Station& station) const override {
    const bool at_start = row_start_only
                              ? station.context.starts_row && seems_first(piece.span_at(0))
                              : piece.place & kStartsSegment;
    if (!at_start || (unless_present && piece.text().substr(0, content.size()) == content))
      return station.pass(piece);
    Rewrite& out = station.rewrite(piece);
    out.put(content, piece.span_at(0));
    out.keep(0, piece.size);
    station.pass(out.piece());
  }
};

}  // namespace

StepPtr map_step(CodeTable table, Strings strings) {
  return std::make_unique<Map>(std::move(table), std::move(strings));
}

StepPtr byte_map_step(Strings strings) { return std::make_unique<ByteMap>(std::move(strings)); }

StepPtr replace_step(Automaton pattern, std::string content) {
  return std::make_unique<Replace>(std::move(pattern), std::move(content));
}

StepPtr strip_step(CodeTable spaces, bool left, bool right) {
  return std::make_unique<Strip>(std::move(spaces), left, right);
}

StepPtr prefix_step(std::string content, bool unless_present, bool row_start_only) {
  return std::make_unique<Prefix>(std::move(content), unless_present, row_start_only);
}

}  // namespace streamtok
