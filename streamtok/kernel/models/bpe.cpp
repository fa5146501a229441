// Byte-pair encoding: turns words into symbols, has them merged, and reads off the tokens.
#include "base/dictionary.h"
#include "base/sieve.h"
#include "base/utf8.h"
#include "models/lane_merger.h"
#include "models/live_merges.h"
#include "models/whole_chars.h"
#include "models/window_merger.h"

namespace streamtok {
namespace {

struct Bpe final : Model {
  BpeSpec spec;
  Dictionary vocabulary;
  Sieve wholes;  // the tokens that are taken whole, without merging
  MergeTable table;
  std::optional<ByteSymbols> bytes;
  std::optional<WholeChars> whole_chars;

  explicit Bpe(BpeSpec from)
      : spec(std::move(from)), vocabulary(narrowed()), table(spec.merges, merges_bytes()) {
    is_random = spec.dropout > 0;
    if (spec.ignore_merges && !is_random) wholes = Sieve(vocabulary.entries().tokens);
    if (merges_bytes()) {
      bytes.emplace(spec.bytes, table);
      whole_chars.emplace(spec, spec.vocabulary, table);
    }
    spec.merges = {};
    spec.vocabulary = {};
  }

  bool is_plain() const { return !spec.replay_queue && !spec.dropout; }
  bool merges_bytes() const { return is_plain() && !spec.chars; }

  // Drops the merges that cannot fire, and returns the tokens that are looked up by their text.
  Entries narrowed() {
    return merges_bytes() ? keep_live_merges(spec) : std::move(spec.vocabulary);
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa isa) const override;
};

class BpeRunner final : public Runner {
 public:
  BpeRunner(const Bpe& model, bool exact_offsets, Isa isa)
      : model_(model),
        spec_(model.spec),
        exact_offsets_(exact_offsets),
        lanes_(model.table, model.bytes ? &*model.bytes : nullptr, isa) {}

  void encode(Word* words, size_t count, Buffer<Token>& tokens) override {
    if (model_.is_random) queue_.reseed();
    symbols_.clear();
    open_.clear();
    const bool is_plain = model_.is_plain();
    for (size_t i = 0; i < count; ++i) {
      Word& word = words[i];
      if (model_.whole_chars && i + kAhead < count) prefetch_chars(words[i + kAhead]);
      if (!model_.wholes.empty() && find_whole(word, tokens)) continue;
      if (model_.bytes && word.size <= LaneMerger::kLongest &&
          utf8::is_ascii(word.bytes, word.size)) {
        lanes_.add_bytes(word);
        continue;
      }
      if (ST_UNLIKELY(word.size >= WindowMerger::kLongWord) && is_plain) {
        word.first = tokens.size();
        windows_.merge(model_.table, tokens, [&](auto add) {
          spec_.chars ? each_char(word, add) : each_byte(word, add);
        });
        word.count = tokens.size() - word.first;
        continue;
      }
      if (spec_.chars) open_.push_back({&word, static_cast<u32>(symbols_.size())});
      if (ST_LIKELY(is_plain && word.size < LaneMerger::kEnd - kOverrun)) {
        u32* symbols = lanes_.room(word.size + kOverrun);
        const u32 size = start(word, [=](u32 i, u32 id, u32 start) {
          symbols[i] = LaneMerger::symbol(id & MergeTable::kNoSymbol, start);
        });
        lanes_.add(word, size, spec_.chars ? size : word.size);
        continue;
      }
      Node* nodes = nodes_.reset(word.size + kOverrun);
      const u32 size =
          start(word, [=](u32 i, u32 id, u32 start) { nodes[i].id = id, nodes[i].start = start; });
      link_ring(nodes, size, spec_.chars ? size : word.size);
      if (is_plain)
        tree_.merge(model_.table, nodes, size);
      else
        queue_.merge(model_.table, nodes, size, spec_.dropout, spec_.product_ranks);
      read_ring(nodes, size, word, tokens);
    }
    lanes_.merge(tokens);
    for (const Open& open : open_) count_in_bytes(open, tokens);
  }

 private:
  static constexpr u32 kOverrun = 3;  // a character's symbols are all put, however many are real

  static constexpr size_t kAhead = 3;  // in words

  // A word that starts as characters.
  struct Open {
    Word* word;
    u32 symbols;  // its first in `symbols_`
  };

  bool find_whole(Word& word, Buffer<Token>& tokens) const {
    if (ST_LIKELY(!model_.wholes.may_hold(word.bytes, word.size))) return false;
    const int32_t id = model_.vocabulary.find(word.text());
    if (id == kNoId) return false;
    word.first = tokens.size(), word.count = 1;
    tokens.push_back({id, 0, word.size});
    return true;
  }

  // Starts loading the entries of a word's last characters. Scripts with thousands of characters
  // take three bytes each, and their entries leave the cache.
  ST_INLINE void prefetch_chars(const Word& word) const {
    for (u32 end = word.size; end >= 3 && word.bytes[end - 3] - 0xE3u < 0xF0 - 0xE3; end -= 3)
      __builtin_prefetch(&(*model_.whole_chars)[utf8::decode(word.bytes + end - 3).code]);
  }

  // Calls `put(i, id, start)` for each of the word's first symbols, and returns their count. The
  // symbols of characters start at their own number.
  template <class Put>
  ST_INLINE u32 start(const Word& word, Put put) {
    if (spec_.chars) {
      Token *const first = symbols_.room(word.size + 1), *out = first;
      each_char(word, [&](Token symbol) { *out++ = symbol; });
      symbols_.commit(out);
      const u32 size = out - first;
      for (u32 i = 0; i < size; ++i) put(i, first[i].id, i);
      return size;
    }
    if (model_.whole_chars) return start_as_whole_chars<true>(word, put);
    for (u32 i = 0; i < word.size; ++i) put(i, spec_.bytes[word.bytes[i]], i);
    return word.size;
  }

  template <bool kMayOverrun, class Put>
  ST_INLINE u32 start_as_whole_chars(const Word& word, Put put) {
    const u8* const bytes = word.bytes;
    const u32 word_size = word.size;
    u32 size = 0;
    u64 left = 0;
    for (u32 at = 0, end; at < word_size; at = end, left = WholeChars::bit(bytes[at - 1])) {
      const utf8::Char c = utf8::decode(bytes + at);
      end = at + c.size;
      if (c.size == 2 || c.size == 3) {
        const WholeChars::Char& whole = (*model_.whole_chars)[c.code];
        const u64 right = end < word_size ? WholeChars::bit(bytes[end]) : 0;
        if (!((whole.bars_left & left) | (whole.bars_right & right))) {
          for (u32 i = 0; i < (kMayOverrun ? 3 : whole.count); ++i)
            put(size + i, whole.ids[i], at + whole.starts[i]);
          size += whole.count;
          continue;
        }
      }
      for (; at < end; ++at) put(size++, spec_.bytes[bytes[at]], at);
    }
    return size;
  }

  // Calls `visit(Token)` for each symbol of a word that starts as bytes.
  template <class Visit>
  void each_byte(const Word& word, Visit visit) {
    Token last{};
    start_as_whole_chars<false>(word, [&](u32 i, u32 id, u32 start) {
      if (i) visit({last.id, last.start, start});
      last = {static_cast<int32_t>(id), start, word.size};
    });
    visit(last);
  }

  int32_t id_of_char(const Word& word, u32 start, utf8::Char c) {
    if (spec_.prefix.empty() && spec_.suffix.empty()) return (*spec_.chars)[c.code] - 1;
    affixed_ = start ? spec_.prefix : "";
    affixed_ += word.text().substr(start, c.size);
    if (start + c.size == word.size) affixed_ += spec_.suffix;
    return model_.vocabulary.find(affixed_);
  }

  // Calls `visit(Token)` for each symbol of a word that starts as characters.
  template <class Visit>
  ST_INLINE void each_char(const Word& word, Visit visit) {
    u32 sum = 0;  // the reference adds up lengths, wherever the symbols came from
    const auto add = [&](Token symbol) {
      const u32 start = std::exchange(sum, sum + symbol.end - symbol.start);
      visit(exact_offsets_ ? symbol : Token{symbol.id, start, sum});
    };
    Token waiting{kNoId, 0, 0};  // as in the reference, it waits behind fallback bytes
    const auto add_waiting = [&] {
      if (waiting.id != kNoId) add(std::exchange(waiting, {kNoId, 0, 0}));
    };
    for (u32 start = 0, end; start < word.size; start = end) {
      const utf8::Char c = utf8::decode(word.bytes + start);
      end = start + c.size;
      if (const int32_t id = id_of_char(word, start, c); id != kNoId) {
        add_waiting();
        add({id, start, end});
      } else if (covers(spec_.bytes, word.text().substr(start, c.size))) {
        for (u32 at = start; at < end; ++at) add({spec_.bytes[word.bytes[at]], at, at + 1});
      } else if (spec_.fuse_unknown && waiting.id != kNoId) {
        waiting.end = exact_offsets_ ? end : waiting.end + c.size;
      } else if (spec_.unknown) {
        add_waiting();
        waiting = {spec_.unknown->id_for(word), start, end};
      }
    }
    add_waiting();
  }

  // Turns the tokens' ranges of symbols into ranges of bytes.
  void count_in_bytes(const Open& open, Buffer<Token>& tokens) const {
    const Token* symbols = &symbols_[open.symbols];
    Token* token = &tokens[open.word->first];
    for (const Token* end = token + open.word->count; token < end; ++token) {
      Token whole{token->id, ~0u, 0};
      for (u32 i = token->start; i < token->end; ++i) {
        whole.start = std::min(whole.start, symbols[i].start);
        whole.end = std::max(whole.end, symbols[i].end);
      }
      *token = whole;
    }
  }

  const Bpe& model_;
  const BpeSpec& spec_;
  const bool exact_offsets_;
  Buffer<Open> open_;
  Buffer<Node> nodes_;
  Buffer<Token> symbols_;
  std::string affixed_;
  LaneMerger lanes_;
  TreeMerger tree_;
  WindowMerger windows_;
  QueueMerger queue_;
};

std::unique_ptr<Runner> Bpe::runner(bool exact_offsets, Isa isa) const {
  return std::make_unique<BpeRunner>(*this, exact_offsets, isa);
}

}  // namespace

ModelPtr bpe_model(BpeSpec spec) { return std::make_unique<Bpe>(std::move(spec)); }

}  // namespace streamtok
