// Finds added tokens in text: leftmost, then longest.
#pragma once

#include "base/code_table.h"
#include "base/trie.h"
#include "base/utf8.h"
#include "steps/long_tokens.h"
#include "vector/prefilter.h"

namespace streamtok {

class AddedTokens {
 public:
  enum Option : u8 { kSingleWord = 1, kStripLeft = 2, kStripRight = 4, kSpecial = 8 };
  enum Kind : u32 { kOther, kSpace, kWord };  // the values of `kinds`

  AddedTokens(const Entries& entries, std::vector<u8> options, CodeTable kinds, Isa isa)
      : ids_(entries.ids),
        options_(std::move(options)),
        kinds_(std::move(kinds)),
        trie_(numbered(entries)),
        long_tokens_(numbered(entries), kShortBytes),
        prefilter_(entries.tokens, isa) {}

  // Calls `on_text(start, end)` and `on_token(id, start, end)` in order, never for an empty
  // range. As in the reference, a range may start inside the spaces that the last token swallowed.
  // The text need not be valid UTF-8.
  template <class OnText, class OnToken>
  void split(const u8* text, const u8* end, bool skip_special, OnText on_text,
             OnToken on_token) const {
    const u8* done = text;
    const u8* swallowed = text;  // the end of the last run of spaces, which is read only once
    LongTokens::Window window;
    for (const u8* at = text; (at = prefilter_.find(at, end)) < end;) {
      const Trie::Match match = longest(at, end, window);
      if (match.id == kNoId) {
        ++at;
        continue;
      }
      const u8 *start = at, *stop = at = match.end;
      const u8 options = options_[match.id];
      if (skip_special && options & kSpecial) continue;
      if (options & kSingleWord && (before(text, start, kWord) || after(stop, end, kWord)))
        continue;
      if (options & kStripLeft) {
        start = std::max(start, done);
        while (const u32 size = before(done, start, kSpace)) start -= size;
      }
      if (options & kStripRight) {
        stop = std::max(stop, swallowed);
        while (const u32 size = after(stop, end, kSpace)) stop += size;
        swallowed = stop;
      }
      if (start > stop) continue;
      if (done < start) on_text(done, start);
      if (start < stop) on_token(ids_[match.id], start, stop);
      done = stop;
    }
    if (done < end) on_text(done, end);
  }

 private:
  static constexpr ptrdiff_t kShortBytes =
      32;  // the most that the search reads anew from each byte

  ST_INLINE Trie::Match longest(const u8* at, const u8* end, LongTokens::Window& window) const {
    Trie::Match match;
    Trie::Node node = Trie::kRoot;
    for (const u8* next = at; next < end && trie_.step(node, *next++);) {
      if (next - at > kShortBytes) {
        const Trie::Match longer = long_tokens_.longest(at, end, window);
        return longer.id == kNoId ? match : longer;
      }
      if (trie_.id(node) != kNoId) match = {trie_.id(node), next};
    }
    return match;
  }

  static Entries numbered(Entries entries) {
    for (size_t i = 0; i < entries.ids.size(); ++i) entries.ids[i] = i;
    return entries;
  }

  // Returns the size of the character before `at`, or for `after` at it, if it is of this kind;
  // else 0.
  u32 before(const u8* begin, const u8* at, Kind kind) const {
    return at > begin ? size_if(utf8::decode_checked_before(begin, at), kind) : 0;
  }
  u32 after(const u8* at, const u8* end, Kind kind) const {
    return at < end ? size_if(utf8::decode_checked(at, end), kind) : 0;
  }
  u32 size_if(utf8::Char c, Kind kind) const { return kinds_[c.code] == kind ? c.size : 0; }

  std::vector<int32_t> ids_;
  std::vector<u8> options_;
  CodeTable kinds_;
  Trie trie_;
  LongTokens long_tokens_;
  Prefilter prefilter_;
};

}  // namespace streamtok
