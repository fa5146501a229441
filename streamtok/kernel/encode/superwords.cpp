// Byte-level BPE whose later merges join words. Its pieces are phrases, which seldom come twice.
//
// No later merge fires while an earlier one is due, and no earlier one joins two words. So a phrase
// passes through the state in which each word has had the earlier merges alone. Words do come
// again: that state is remembered for each, and only the later merges are left to do.
#include "encode/superwords.h"

#include "encode/memo.h"
#include "models/mergers.h"

namespace streamtok {
namespace {

constexpr size_t kMemoBytes = 48 << 20;

struct Superwords final : Model {
  ModelPtr early;
  MergeTable late;
  WordEnds ends;

  Superwords(ModelPtr early, const std::vector<int32_t>& late, const WordEnds& ends)
      : early(std::move(early)), late(late), ends(ends) {
    longest_kept = Key::kShort;
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa isa) const override;
};

// A bit for each space among 32 bytes.
ST_INLINE u32 spaces_in(const u8* text) {
  constexpr u64 kOnes = 0x0101010101010101, kLow = 0x7F * kOnes;
  u32 bits = 0;
  for (int at = 0; at < 32; at += 8) {
    const u64 bytes = load<u64>(text + at) ^ ' ' * kOnes;
    const u64 zeros = ~(((bytes & kLow) + kLow) | bytes | kLow);
    bits |= static_cast<u32>((zeros >> 7) * 0x0102040810204080 >> 56) << at;
  }
  return bits;
}

class PhraseRunner final : public Runner {
 public:
  PhraseRunner(const Superwords& model, bool exact_offsets, Isa isa)
      : model_(model),
        isa_(isa),
        early_(model.early->runner(exact_offsets, isa)),
        memo_(kMemoBytes, model.largest_id, true) {}

  void encode(Word* phrases, size_t count, Buffer<Token>& tokens) override {
    memo_.forget_if_stale();
    cut(phrases, count);
    look_up();
    start_rings(phrases, count);
    remember();
    batch_.merge(model_.late, nodes_.data(), isa_);
    for (Word* phrase = phrases; phrase < phrases + count; ++phrase) read_off(*phrase, tokens);
  }

 private:
  // A word of a phrase.
  struct Part {
    Key key;
    Answer answer;
    const u8* bytes;
    u32 size;
  };

  // Leaves in each phrase's `count` the number of its parts.
  void cut(Word* phrases, size_t count) {
    parts_.clear();
    const Memo::Homes homes = memo_.homes();
    for (Word* phrase = phrases; phrase < phrases + count; ++phrase) {
      const u8* const bytes = phrase->bytes;
      const u32 size = phrase->size;
      u32 start = 0;
      const size_t first = parts_.size();
      const auto add = [&](u32 end) {
        Part& part = *parts_.extend(1);
        part.bytes = bytes + start;
        part.size = end - std::exchange(start, end);
        part.key = Key::of_short(part.bytes, part.size, 0);
        __builtin_prefetch(homes[part.key.hash()]);
      };
      for (u32 from = 1; from < size; from += 32) {
        u32 spaces = spaces_in(bytes + from) & ((u64{1} << std::min(size - from, 32u)) - 1);
        for (; spaces; spaces &= spaces - 1) {
          const u32 at = from + __builtin_ctz(spaces);
          if (ST_LIKELY(model_.ends[bytes[at - 1]])) add(at);
        }
      }
      add(size);
      phrase->count = parts_.size() - first;
    }
  }

  void look_up() {
    missed_.clear();
    const Memo::Homes homes = memo_.homes();
    for (Part& part : parts_) {
      part.answer = homes[part.key.hash()]->answer_for(part.key);
      if (ST_LIKELY(part.answer.is_near())) continue;
      const Answer* answer =
          part.size <= Key::kLongest ? memo_.find(key_of(part.bytes, part.size)) : nullptr;
      if (answer && Memo::holds(*answer, part.bytes, part.size)) {
        part.answer = *answer;
      } else {
        part.answer = Answer::fresh(missed_.size());
        missed_.push_back({part.bytes, part.size, 0, 0, -1});
      }
    }
    found_.clear();
    early_->encode(missed_.data(), missed_.size(), found_);
  }

  static Key key_of(const u8* bytes, u32 size) { return Key::of(bytes, size, 0); }

  // Leaves in each phrase's `first` and `count` its ring in `nodes_`.
  void start_rings(Word* phrases, size_t count) {
    nodes_.clear();
    const Part* part = parts_.data();
    for (Word* phrase = phrases; phrase < phrases + count; ++phrase) {
      Node* const nodes = nodes_.room(phrase->size + Answer::kNearTokens + 1);
      u32 size = 0;
      for (const Part* end = part + phrase->count; part < end; ++part)
        size += add_nodes(*part, part->bytes - phrase->bytes, nodes + size, size);
      nodes[size] = {MergeTable::kNoSymbol, size - 1, 0, phrase->size};
      nodes[0].previous = size;
      phrase->first = nodes_.size();
      phrase->count = size;
      nodes_.extend(size + 1);
      if (size > BatchMerger::kLongest)
        tree_.merge(model_.late, nodes, size);
      else if (size > 1)
        batch_.add(model_.late, nodes_.data(), phrase->first, size);
    }
  }

  // Writes the part's tokens as nodes from `position` of their ring, and returns their count.
  ST_INLINE u32 add_nodes(const Part& part, u32 offset, Node* nodes, u32 position) const {
    const auto put = [&](u32 i, u32 id, u32 start) {
      nodes[i] = {id, position + i - 1, position + i + 1, offset + start};
    };
    const auto unpack = [&](Packing packing, const u32* packed, u32 count) {
      for (u32 i = 0; i < count; ++i) put(i, packing.id(packed[i]), packing.start(packed[i]));
      return count;
    };
    const Answer& answer = part.answer;
    if (ST_LIKELY(answer.is_near()))
      return unpack(Answer::kNear, answer.cells, Answer::kNearTokens), answer.near_count();
    if (answer.is_far()) return unpack(memo_.far_packing, answer.far_tokens(), answer.far_count());
    const Word& word = missed_[answer.fresh_chunk()];
    for (u32 i = 0; i < word.count; ++i)
      put(i, found_[word.first + i].id, found_[word.first + i].start);
    return word.count;
  }

  void remember() {
    int32_t ids[Key::kLongest];  // a word has at most a token a byte
    Span spans[Key::kLongest];
    for (const Word& word : missed_) {
      if (word.size > Key::kLongest) continue;
      for (u32 i = 0; i < word.count; ++i) {
        const Token& token = found_[word.first + i];
        ids[i] = token.id;
        spans[i] = {static_cast<int32_t>(token.start), 0};
      }
      memo_.insert(key_of(word.bytes, word.size), word.text(), ids, spans, word.count, 0);
    }
  }

  void read_off(Word& phrase, Buffer<Token>& tokens) const {
    const Node* nodes = &nodes_[phrase.first];
    Token *const first = tokens.room(phrase.count), *out = first;
    for (u32 at = 0; at < phrase.count; at = nodes[at].next)
      *out++ = {static_cast<int32_t>(nodes[at].id), nodes[at].start, nodes[nodes[at].next].start};
    phrase.first = tokens.size();
    phrase.count = out - first;
    tokens.commit(out);
  }

  const Superwords& model_;
  const Isa isa_;
  std::unique_ptr<Runner> early_;
  Memo memo_;
  Buffer<Part> parts_;
  Buffer<Word> missed_;
  Buffer<Token> found_;
  Buffer<Node> nodes_;
  BatchMerger batch_;
  TreeMerger tree_;
};

std::unique_ptr<Runner> Superwords::runner(bool exact_offsets, Isa isa) const {
  return std::make_unique<PhraseRunner>(*this, exact_offsets, isa);
}

}  // namespace

ModelPtr superword_model(ModelPtr early, const std::vector<int32_t>& late, const WordEnds& ends) {
  return std::make_unique<Superwords>(std::move(early), late, ends);
}

}  // namespace streamtok
