// Defines steps, which rewrite or split a chunk of text on its way to becoming words.
#pragma once

#include <memory>
#include <vector>

#include "base/buffer.h"
#include "steps/automaton.h"
#include "steps/span_runs.h"

namespace streamtok {

// Where a chunk lies. A segment is the text between added tokens.
enum Place : u8 { kStartsSegment = 1, kEndsSegment = 2, kStartsRow = 4 };

// A part of a chunk on its way through the steps. It is valid UTF-8, and never empty.
struct Piece {
  const u8* bytes;
  size_t size;
  // Where each byte's character came from: `runs` in a long chunk, and `spans` in any other. Both
  // are null if nobody asks.
  const Span* spans;
  const SpanRuns* runs;
  u8 place;  // kStartsSegment and kEndsSegment: the ends that are not mere cuts

  Piece slice(size_t start, size_t end) const {
    return {bytes + start, end - start, spans ? spans + start : nullptr, runs,
            kStartsSegment | kEndsSegment};
  }
  bool has_spans() const { return spans || runs; }
  Span span_at(size_t at) const {
    if (ST_UNLIKELY(runs)) return runs->at(bytes + at);
    return spans ? spans[at] : Span{};
  }
  string_view text() const { return view_of(bytes, size); }
};

// The output of a step that rewrites a piece.
class Rewrite {
 public:
  void start(const Piece& source, int64_t& allowance) {
    source_ = source;
    allowance_ = &allowance;
    bytes_.clear();
    spans_.clear();
    if (ST_UNLIKELY(source.runs)) runs_.clear();
  }

  // Takes over a range of the source as it is.
  void keep(size_t start, size_t end) {
    bytes_.append(source_.bytes + start, end - start);
    if (source_.spans) spans_.append(source_.spans + start, end - start);
    if (ST_UNLIKELY(source_.runs))
      runs_.append(*source_.runs, source_.bytes + start, source_.bytes + end);
  }

  void put(string_view text, Span span) {
    *allowance_ -= text.size();
    if (*allowance_ < 0 || bytes_.size() + text.size() > INT32_MAX / 2)
      throw TextError(
          "the tokenizer's stages make this text over 1,000 times longer, or longer than 1 GiB; "
          "check its Replace and ByteLevel stages, or split the document");
    bytes_.append(bytes_of(text), text.size());
    if (source_.spans) std::fill_n(spans_.extend(text.size()), text.size(), span);
    if (ST_UNLIKELY(source_.runs)) runs_.append(span, text.size());
  }

  // Ends the rewriting.
  Piece piece() {
    if (ST_UNLIKELY(source_.runs)) runs_.close(bytes_.data());
    return {bytes_.data(), bytes_.size(), source_.spans ? spans_.data() : nullptr,
            source_.runs ? &runs_ : nullptr, source_.place};
  }

 private:
  Piece source_;
  int64_t* allowance_;
  Buffer<u8> bytes_;
  Buffer<Span> spans_;
  SpanRuns runs_;
};

// A character on its way through Unicode normalization or a precompiled map. With `change` 1 it
// is new; otherwise it stands for the next `1 - change` characters of the source.
struct Edit {
  u32 code;
  int32_t change;
};

// The settings and budget that all steps share while one chunk flows through them.
struct Context {
  bool skip_special = false;
  bool exact_offsets = false;
  bool starts_row = false;
  int64_t allowance = 0;  // the bytes that all steps together may still add
};

// Whatever takes pieces: a step with its scratch memory, or the end of the flow.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void take(const Piece& piece) = 0;
  virtual void take_token(int32_t id, const Piece& piece) = 0;
};

class Station;

// Rewrites or splits a piece. It is immutable, and shared between threads.
class Step {
 public:
  virtual ~Step() = default;
  virtual void run(const Piece& piece, Station& station) const = 0;
};

// Runs one step on one thread, with that thread's scratch memory.
class Station final : public Sink {
 public:
  Station(const Step& step, Context& context, Sink& next)
      : context(context), step_(step), next_(next) {}

  void take(const Piece& piece) override { step_.run(piece, *this); }
  void take_token(int32_t id, const Piece& piece) override { next_.take_token(id, piece); }

  void pass(const Piece& piece) {
    if (piece.size) next_.take(piece);
  }
  Rewrite& rewrite(const Piece& source) {
    rewrite_.start(source, context.allowance);
    return rewrite_;
  }

  // Edits apply to a piece after its first `skipped` characters. A step that has gathered
  // kEditsAtOnce applies all but the last `kept`, which it may still change. While no edit has
  // changed anything, it drops all but the last instead.
  static constexpr size_t kEditsAtOnce = 4096;
  void start_edits() { edits.clear(), is_editing_ = false, unchanged_ = 0; }
  void apply_edits(const Piece& piece, size_t skipped, size_t kept);
  void drop_edits() {
    unchanged_ += edits.size() - 1;
    edits[0] = edits.end()[-1];
    edits.commit(edits.begin() + 1);
  }
  void pass_edits(const Piece& piece, size_t skipped) {
    apply_edits(piece, skipped, 0);
    pass(rewrite_.piece());
  }

  Context& context;
  Buffer<Edit> edits;
  Automaton::Scratch matching;

 private:
  const Step& step_;
  Sink& next_;
  Rewrite rewrite_;
  bool is_editing_ = false;
  size_t unchanged_ = 0;                  // the characters whose edits were dropped
  size_t exact_at_ = 0, drifted_at_ = 0;  // how far the edits applied so far have read
};

}  // namespace streamtok
