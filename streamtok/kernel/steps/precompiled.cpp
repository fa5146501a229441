// Applies SentencePiece's precompiled character map, the way the reference does.
#include "steps/steps.h"

namespace streamtok {
namespace {

// Finds the ends of extended grapheme clusters (UAX #29), one character at a time.
class Clusters {
 public:
  // Whether a character with these properties joins the cluster so far.
  bool joins(u32 properties) {
    const u32 kind = properties & kGraphemeMask;
    const bool joined = (properties || last_) && continues(kind, properties);
    const bool in_emoji = emoji_ && last_ != kZwj && (kind == kExtend || kind == kZwj);
    emoji_ = in_emoji || properties & kPictographic;
    odd_flag_ = kind == kRegional && !odd_flag_;
    if (properties & kConsonant)
      conjunct_ = kAfterConsonant;
    else if (properties & kLinker)
      conjunct_ = conjunct_ ? kLinked : kNone;
    else if (!(properties & kConjunctExtend))
      conjunct_ = kNone;
    last_ = kind;
    return joined;
  }

 private:
  static bool is_control(u32 kind) { return kind == kCr || kind == kLf || kind == kControl; }

  bool continues(u32 kind, u32 properties) const {
    if (is_control(last_) || is_control(kind)) return last_ == kCr && kind == kLf;
    if (kind == kExtend || kind == kZwj || kind == kSpacingMark || last_ == kPrepend) return true;
    if (last_ == kL) return kind == kL || kind == kV || kind == kLv || kind == kLvt;
    if (last_ == kLv || last_ == kV) return kind == kV || kind == kT;
    if (last_ == kLvt || last_ == kT) return kind == kT;
    return (properties & kConsonant && conjunct_ == kLinked) ||
           (properties & kPictographic && emoji_ && last_ == kZwj) ||
           (kind == kRegional && odd_flag_);
  }

  u32 last_ = kControl;
  bool emoji_ = false, odd_flag_ = false;
  enum { kNone, kAfterConsonant, kLinked } conjunct_ = kNone;
};

class Precompiled final : public Step {
 public:
  Precompiled(std::vector<u32> units, std::string replacements, CodeTable graphemes)
      : units_(std::move(units)),
        replacements_(std::move(replacements)),
        graphemes_(std::move(graphemes)) {}

  void run(const Piece& piece, Station& station) const override {
    Progress progress{station.edits};
    station.start_edits();
    // The reference forgets characters deleted at the start, which shifts every later span.
    const auto skipped = [&] { return station.context.exact_offsets ? progress.forgotten : 0; };
    Clusters clusters;
    size_t start = 0;
    for (size_t at = 0; at < piece.size;) {
      const utf8::Char c = utf8::decode(piece.bytes + at);
      if (!clusters.joins(graphemes_[c.code]) && at) {
        map_cluster(piece.bytes + start, at - start, progress);
        start = at;
        if (ST_UNLIKELY(station.edits.size() >= Station::kEditsAtOnce))
          progress.changed ? station.apply_edits(piece, skipped(), 1) : station.drop_edits();
      }
      at += c.size;
    }
    map_cluster(piece.bytes + start, piece.size - start, progress);
    if (!progress.changed) return station.pass(piece);
    station.pass_edits(piece, skipped());
  }

 private:
  static constexpr size_t kLongestCluster = 5;  // longer ones are looked up by character

  struct Progress {
    Buffer<Edit>& edits;
    size_t forgotten = 0;
    bool changed = false;
  };

  // Returns the replacement of the shortest key that starts the text, or null.
  const char* lookup(const u8* text, size_t size) const {
    const auto offset = [](u32 unit) { return (unit >> 10) << ((unit & 1 << 9) >> 6); };
    size_t node = units_.empty() ? 0 : offset(units_[0]);
    for (size_t i = 0; i < size && text[i]; ++i) {
      node ^= text[i];
      if (node >= units_.size() || (units_[node] & 0x800000FF) != text[i]) break;
      const u32 unit = units_[node];
      node ^= offset(unit);
      if (!(unit & 1 << 8)) continue;
      const size_t start = node < units_.size() ? units_[node] & 0x7FFFFFFF : SIZE_MAX;
      if (start > replacements_.size() || utf8::is_tail(replacements_[start]))
        throw TextError("the tokenizer's precompiled_charsmap is damaged; get a fresh copy");
      return replacements_.c_str() + start;
    }
    return nullptr;
  }

  void map_cluster(const u8* text, size_t size, Progress& progress) const {
    if (const char* found = size <= kLongestCluster ? lookup(text, size) : nullptr)
      return replace(utf8::count(text, size), found, progress);
    for (size_t at = 0; at < size;) {
      const utf8::Char c = utf8::decode(text + at);
      const bool tried = c.size == size;
      if (const char* found = tried ? nullptr : lookup(text + at, c.size))
        replace(1, found, progress);
      else
        progress.edits.push_back({c.code, 0});
      at += c.size;
    }
  }

  static void replace(int32_t chars, const char* replacement, Progress& progress) {
    Buffer<Edit>& edits = progress.edits;
    progress.changed = true;
    for (const u8* at = reinterpret_cast<const u8*>(replacement); *at; --chars) {
      const utf8::Char c = utf8::decode(at);
      edits.push_back({c.code, chars <= 0});
      at += c.size;
    }
    if (chars <= 0) return;
    if (edits.size())
      edits.end()[-1].change -= chars;
    else
      progress.forgotten += chars;
  }

  std::vector<u32> units_;
  std::string replacements_;  // valid UTF-8
  CodeTable graphemes_;
};

}  // namespace

StepPtr precompiled_step(std::vector<u32> units, std::string replacements, CodeTable graphemes) {
  return std::make_unique<Precompiled>(std::move(units), std::move(replacements),
                                       std::move(graphemes));
}

}  // namespace streamtok
