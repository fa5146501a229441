// The steps that cut a piece into smaller ones.
#include "steps/steps.h"

namespace streamtok {
namespace {

struct Split final : Step {
  Automaton pattern;
  u8 drops, joins;

  Split(Automaton pattern, u8 drops, u8 joins)
      : pattern(std::move(pattern)), drops(drops), joins(joins) {}

  void run(const Piece& piece, Station& station) const override {
    size_t held_start = 0, held_end = 0;
    bool after_match = false;
    pattern.segments(piece.bytes, piece.size, station.matching,
                     [&](size_t start, size_t end, bool is_match) {
                       if (drops >> is_match & 1) return;
                       if (!(joins >> (2 * after_match + is_match) & 1)) {
                         station.pass(piece.slice(held_start, held_end));
                         held_start = start;
                       }
                       held_end = end;
                       after_match = is_match;
                     });
    station.pass(piece.slice(held_start, held_end));
  }
};

struct FixedLength final : Step {
  size_t chars;

  explicit FixedLength(size_t chars) : chars(chars) {}

  void run(const Piece& piece, Station& station) const override {
    size_t start = 0, seen = 0;
    for (size_t at = 0; at < piece.size; ++at) {
      if (utf8::is_tail(piece.bytes[at]) || seen++ < chars) continue;
      station.pass(piece.slice(start, at));
      start = at;
      seen = 1;
    }
    station.pass(piece.slice(start, piece.size));
  }
};

struct Scripts final : Step {
  CodeTable scripts;

  explicit Scripts(CodeTable scripts) : scripts(std::move(scripts)) {}

  void run(const Piece& piece, Station& station) const override {
    size_t start = 0;
    u32 current = 0;
    for (size_t at = 0; at < piece.size;) {
      const utf8::Char c = utf8::decode(piece.bytes + at);
      if (const u32 script = scripts[c.code]; script && script != current) {
        if (current) station.pass(piece.slice(start, at));
        start = at;
        current = script;
      }
      at += c.size;
    }
    if (current) station.pass(piece.slice(start, piece.size));
  }
};

struct Added final : Step {
  AddedTokens tokens;

  explicit Added(AddedTokens tokens) : tokens(std::move(tokens)) {}

  void run(const Piece& piece, Station& station) const override {
    const auto part = [&](const u8* start, const u8* end) {
      Piece part = piece.slice(start - piece.bytes, end - piece.bytes);
      if (start == piece.bytes) part.place = piece.place;  // a cut is still no real start
      return part;
    };
    tokens.split(
        piece.bytes, piece.bytes + piece.size, station.context.skip_special,
        [&](const u8* start, const u8* end) { station.pass(part(start, end)); },
        [&](int32_t id, const u8* start, const u8* end) {
          station.take_token(id, part(start, end));
        });
  }
};

}  // namespace

StepPtr split_step(Automaton pattern, u8 drops, u8 joins) {
  return std::make_unique<Split>(std::move(pattern), drops, joins);
}

StepPtr fixed_length_step(size_t chars) { return std::make_unique<FixedLength>(chars); }

StepPtr script_step(CodeTable scripts) { return std::make_unique<Scripts>(std::move(scripts)); }

StepPtr added_step(AddedTokens tokens) { return std::make_unique<Added>(std::move(tokens)); }

}  // namespace streamtok
