// The four Unicode normalization forms.
#include <unordered_map>

#include "steps/steps.h"

namespace streamtok {
namespace {

// Hangul syllables are made by arithmetic from a leading, a vowel and maybe a trailing letter.
constexpr u32 kSyllable = 0xAC00, kLeading = 0x1100, kVowel = 0x1161, kNoTrailing = 0x11A7;
constexpr u32 kLeadings = 19, kVowels = 21, kTrailings = 28;
constexpr u32 kSyllables = kLeadings * kVowels * kTrailings;

class Unicode final : public Step {
 public:
  Unicode(CodeTable table, Strings decompositions, const std::vector<u32>& compositions)
      : table_(std::move(table)), decompositions_(std::move(decompositions)) {
    for (size_t i = 0; i + 2 < compositions.size(); i += 3)
      composites_[u64{compositions[i]} << 32 | compositions[i + 1]] = compositions[i + 2];
    for (u32 code = 0; code < 0x10000; ++code) {
      u8 bytes[4];
      utf8::encode(code, bytes);
      may_matter_[bytes[0]] |= (table_[code] & (kUnstable | kComposesBack | 0xFF)) != 0;
    }
    std::fill(may_matter_ + 0xF0, std::end(may_matter_), true);
  }

  void run(const Piece& piece, Station& station) const override {
    if (is_normalized(piece)) return station.pass(piece);
    station.start_edits();
    for (size_t at = 0;; station.apply_edits(piece, 0, 0)) {
      at = decompose(piece, at, station.edits);
      reorder(station.edits);
      if (!composites_.empty()) compose(station.edits);
      if (at == piece.size) break;
    }
    station.pass_edits(piece, 0);
  }

 private:
  u32 combining_class(Edit edit) const { return table_[edit.code] & 0xFF; }

  // A quick check that may say no in error: nothing is unstable, and no two marks meet.
  bool is_normalized(const Piece& piece) const {
    size_t at = 0;
    while (at < piece.size && !may_matter_[piece.bytes[at]]) ++at;
    for (u32 previous = 0; at < piece.size;) {
      const utf8::Char c = utf8::decode(piece.bytes + at);
      const u32 value = table_[c.code];
      if (value & (kUnstable | kComposesBack) || (value & 0xFF && previous)) return false;
      previous = value;
      at += c.size;
    }
    return true;
  }

  // Returns where it stopped: at the end or, after many edits, before a character that is no mark
  // and composes with nothing before it.
  size_t decompose(const Piece& piece, size_t at, Buffer<Edit>& edits) const {
    while (at < piece.size) {
      const utf8::Char c = utf8::decode(piece.bytes + at);
      if (edits.size() >= Station::kEditsAtOnce && !table_[c.code]) break;
      at += c.size;
      if (const u32 syllable = c.code - kSyllable; syllable < kSyllables) {
        edits.push_back({kLeading + syllable / (kVowels * kTrailings), 0});
        edits.push_back({kVowel + syllable / kTrailings % kVowels, 1});
        if (syllable % kTrailings) edits.push_back({kNoTrailing + syllable % kTrailings, 1});
      } else if (const u32 entry = table_[c.code] >> kDecompositionShift) {
        const string_view parts = decompositions_[entry - 1];
        for (size_t i = 0; i < parts.size();) {
          const utf8::Char part = utf8::decode(bytes_of(parts) + i);
          edits.push_back({part.code, i > 0});
          i += part.size;
        }
      } else {
        edits.push_back({c.code, 0});
      }
    }
    return at;
  }

  void reorder(Buffer<Edit>& edits) const {
    const auto is_mark = [&](Edit edit) { return combining_class(edit) != 0; };
    const auto before = [&](Edit a, Edit b) { return combining_class(a) < combining_class(b); };
    for (Edit* at = edits.begin(); at < edits.end();) {
      Edit* marks = std::find_if(at, edits.end(), is_mark);
      at = std::find_if_not(marks, edits.end(), is_mark);
      if (!std::is_sorted(marks, at, before)) std::stable_sort(marks, at, before);
    }
  }

  u32 composite(u32 first, u32 second) const {
    if (!(table_[second] & kComposesBack)) return 0;
    if (first - kLeading < kLeadings && second - kVowel < kVowels)
      return kSyllable + ((first - kLeading) * kVowels + second - kVowel) * kTrailings;
    if (first - kSyllable < kSyllables && (first - kSyllable) % kTrailings == 0 &&
        second - kNoTrailing - 1 < kTrailings - 1)
      return first + second - kNoTrailing;
    const auto found = composites_.find(u64{first} << 32 | second);
    return found == composites_.end() ? 0 : found->second;
  }

  void compose(Buffer<Edit>& edits) const {
    Edit *out = edits.begin(), *starter = nullptr;
    for (const Edit edit : edits) {
      const u32 rank = combining_class(edit);
      const bool is_reachable = starter && (starter + 1 == out || combining_class(out[-1]) < rank);
      if (const u32 code = is_reachable ? composite(starter->code, edit.code) : 0) {
        *starter = {code, starter->change + edit.change - 1};
        continue;
      }
      if (!rank) starter = out;
      *out++ = edit;
    }
    edits.commit(out);
  }

  CodeTable table_;
  Strings decompositions_;
  std::unordered_map<u64, u32> composites_;
  bool may_matter_[256] = {};  // to the quick check: a character that starts with this byte
};

}  // namespace

StepPtr unicode_step(CodeTable table, Strings decompositions,
                     const std::vector<u32>& compositions) {
  return std::make_unique<Unicode>(std::move(table), std::move(decompositions), compositions);
}

}  // namespace streamtok
