// Byte-pair encoding: turns words into symbols, has them merged, and reads off the tokens.
#include "base/dictionary.h"
#include "base/utf8.h"
#include "models/mergers.h"
#include "models/whole_chars.h"

namespace streamtok {
namespace {

struct Bpe final : Model {
  BpeSpec spec;
  MergeTable table;
  std::optional<Dictionary> vocabulary;
  std::optional<WholeChars> whole_chars;
  std::vector<u32> byte_pair_ranks;  // the first look-ups of byte-level words, without hashing

  explicit Bpe(BpeSpec from) : spec(std::move(from)), table(spec.merges) {
    is_random = spec.dropout > 0;
    if (!spec.chars && !spec.replay_queue && !is_random)
      whole_chars.emplace(spec, spec.vocabulary, table);
    if (spec.chars || spec.ignore_merges) vocabulary.emplace(std::move(spec.vocabulary));
    spec.merges = {};
    spec.vocabulary = {};
    if (spec.chars) return;
    for (u32 pair = 0; pair < 0x10000; ++pair)
      byte_pair_ranks.push_back(table.rank(spec.bytes[pair >> 8] & MergeTable::kNoSymbol,
                                           spec.bytes[pair & 0xFF] & MergeTable::kNoSymbol));
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa isa) const override;
};

class BpeRunner final : public Runner {
 public:
  BpeRunner(const Bpe& model, bool exact_offsets, Isa isa)
      : model_(model), spec_(model.spec), exact_offsets_(exact_offsets), isa_(isa) {}

  void encode(Word* words, size_t count, Buffer<Token>& tokens) override {
    if (model_.is_random) queue_.reseed();
    nodes_.clear();
    symbols_.clear();
    open_.clear();
    find_whole(words, count, tokens);
    for (Open& open : open_) {
      open.nodes = nodes_.size();
      const Word& word = *open.word;
      open.is_bytes =
          !spec_.chars && (!model_.whole_chars || utf8::is_ascii(word.bytes, word.size));
      open.size = open.is_bytes ? start_as_bytes(word)
                  : spec_.chars ? start_as_chars(word)
                                : start_as_whole_chars(word);
    }
    for (const Open& open : open_) start_merging(open);
    batch_.merge(model_.table, nodes_.data(), isa_);
    for (const Open& open : open_) read_off(open, tokens);
  }

 private:
  // A word that has to be merged, and its ring in `nodes_`.
  struct Open {
    Word* word;
    u32 nodes, size;
    bool is_bytes;  // starts with a symbol for each byte
  };

  void find_whole(Word* words, size_t count, Buffer<Token>& tokens) {
    Open* open = open_.reset(count);
    for (size_t i = 0; i < count; ++i) open[i].word = words + i;
    if (!spec_.ignore_merges || model_.is_random) return;
    for (Word* next = words; next < words + count;) {
      const size_t size = std::min<size_t>(words + count - next, Dictionary::kAtOnce);
      string_view texts[Dictionary::kAtOnce];
      int32_t ids[Dictionary::kAtOnce];
      for (size_t i = 0; i < size; ++i) texts[i] = next[i].text();
      model_.vocabulary->find(texts, size, ids);
      for (size_t i = 0; i < size; ++i, ++next) {
        if (ids[i] == kNoId) {
          open++->word = next;
          continue;
        }
        next->first = tokens.size();
        next->count = 1;
        tokens.push_back({ids[i], 0, next->size});
      }
    }
    open_.commit(open);
  }

  template <class IdAt>
  ST_INLINE u32 add_ring(u32 size, IdAt id_at) {
    Node* nodes = nodes_.room(size + 1);
    for (u32 i = 0; i < size; ++i) nodes[i] = {static_cast<u32>(id_at(i)), i - 1, i + 1, i};
    return close_ring(size, size);
  }

  ST_INLINE u32 close_ring(u32 size, u32 end) {
    Node* nodes = nodes_.extend(size + 1);
    nodes[size] = {MergeTable::kNoSymbol, size - 1, 0, end};
    nodes[0].previous = size;
    return size;
  }

  u32 start_as_whole_chars(const Word& word) {
    Node* nodes = nodes_.room(word.size + 3);
    const u8* bytes = word.bytes;
    u32 size = 0;
    u64 left = 0;
    for (u32 at = 0, end; at < word.size; at = end, left = WholeChars::bit(bytes[at - 1])) {
      const utf8::Char c = utf8::decode(bytes + at);
      end = at + c.size;
      if (c.size == 2 || c.size == 3) {
        const WholeChars::Char& whole = (*model_.whole_chars)[c.code];
        const u64 right = end < word.size ? WholeChars::bit(bytes[end]) : 0;
        if (!((whole.bars_left & left) | (whole.bars_right & right))) {
          for (u32 i = 0; i < 3; ++i)
            nodes[size + i] = {whole.ids[i], size + i - 1, size + i + 1, at + whole.starts[i]};
          size += whole.count;
          continue;
        }
      }
      for (; at < end; ++at, ++size)
        nodes[size] = {static_cast<u32>(spec_.bytes[bytes[at]]), size - 1, size + 1, at};
    }
    return close_ring(size, word.size);
  }

  u32 start_as_bytes(const Word& word) {
    return add_ring(word.size, [&](u32 i) { return spec_.bytes[word.bytes[i]]; });
  }

  int32_t id_of_char(const Word& word, u32 start, utf8::Char c) {
    if (spec_.prefix.empty() && spec_.suffix.empty()) return (*spec_.chars)[c.code] - 1;
    affixed_ = start ? spec_.prefix : "";
    affixed_ += word.text().substr(start, c.size);
    if (start + c.size == word.size) affixed_ += spec_.suffix;
    return model_.vocabulary->find(affixed_);
  }

  // Fills `symbols_` in step with `nodes_`.
  u32 start_as_chars(const Word& word) {
    Token *const first = symbols_.room(word.size + 1), *out = first;
    Token waiting{kNoId, 0, 0};  // as in the reference, it waits behind fallback bytes
    const auto add_waiting = [&] {
      if (waiting.id != kNoId) *out++ = std::exchange(waiting, {kNoId, 0, 0});
    };
    for (u32 start = 0, end; start < word.size; start = end) {
      const utf8::Char c = utf8::decode(word.bytes + start);
      end = start + c.size;
      if (const int32_t id = id_of_char(word, start, c); id != kNoId) {
        add_waiting();
        *out++ = {id, start, end};
      } else if (covers(spec_.bytes, word.text().substr(start, c.size))) {
        for (u32 at = start; at < end; ++at) *out++ = {spec_.bytes[word.bytes[at]], at, at + 1};
      } else if (spec_.fuse_unknown && waiting.id != kNoId) {
        waiting.end = exact_offsets_ ? end : waiting.end + c.size;
      } else if (spec_.unknown) {
        add_waiting();
        waiting = {spec_.unknown->id_for(word), start, end};
      }
    }
    add_waiting();
    if (!exact_offsets_) {  // the reference adds up lengths, wherever the symbols came from
      u32 sum = 0;
      for (Token* symbol = first; symbol < out; sum = symbol++->end)
        *symbol = {symbol->id, sum, sum + symbol->end - symbol->start};
    }
    symbols_.commit(out + 1);
    return add_ring(out - first, [&](u32 i) { return first[i].id; });
  }

  void start_merging(const Open& open) {
    if (open.size < 2) return;
    Node* nodes = &nodes_[open.nodes];
    if (spec_.replay_queue || model_.is_random)
      return queue_.merge(model_.table, nodes, open.size, spec_.dropout);
    if (open.size > BatchMerger::kLongest) return tree_.merge(model_.table, nodes, open.size);
    if (!open.is_bytes) return batch_.add(model_.table, nodes_.data(), open.nodes, open.size);
    u32* keys = batch_.add(open.nodes, open.size);
    const u8* bytes = open.word->bytes;
    const u32* ranks = model_.byte_pair_ranks.data();
    for (u32 i = 0, pairs = open.size - 1; i < pairs; ++i)
      keys[i] = BatchMerger::key(ranks[bytes[i] << 8 | bytes[i + 1]], i);
  }

  void read_off(const Open& open, Buffer<Token>& tokens) {
    const Node* nodes = &nodes_[open.nodes];
    Token *const first = tokens.room(open.size), *out = first;
    for (u32 at = 0; at < open.size; at = nodes[at].next)
      *out++ = {static_cast<int32_t>(nodes[at].id), nodes[at].start, nodes[nodes[at].next].start};
    if (spec_.chars)
      for (Token* token = first; token < out; ++token) {
        const Token* symbols = &symbols_[open.nodes];
        Token whole{token->id, ~0u, 0};
        for (u32 i = token->start; i < token->end; ++i) {
          whole.start = std::min(whole.start, symbols[i].start);
          whole.end = std::max(whole.end, symbols[i].end);
        }
        *token = whole;
      }
    open.word->first = tokens.size();
    open.word->count = out - first;
    tokens.commit(out);
  }

  const Bpe& model_;
  const BpeSpec& spec_;
  const bool exact_offsets_;
  const Isa isa_;
  Buffer<Open> open_;
  Buffer<Node> nodes_;
  Buffer<Token> symbols_;
  std::string affixed_;
  BatchMerger batch_;
  TreeMerger tree_;
  QueueMerger queue_;
};

std::unique_ptr<Runner> Bpe::runner(bool exact_offsets, Isa isa) const {
  return std::make_unique<BpeRunner>(*this, exact_offsets, isa);
}

}  // namespace

ModelPtr bpe_model(BpeSpec spec) { return std::make_unique<Bpe>(std::move(spec)); }

}  // namespace streamtok
