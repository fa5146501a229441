// Runs a byte-level BPE whose later merges join words. Its pieces are phrases, which seldom repeat.
//
// No later merge fires while an earlier one is due, and no earlier one joins two words. So a phrase
// passes through the state in which each word has had the earlier merges alone. Words do come
// again: that state is remembered for each, and only the later merges are left to do.
#include "encode/superwords.h"

#include "encode/memo.h"
#include "models/lane_merger.h"
#include "vector/byte_flags.h"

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
    longest_word_kept = 8;
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa isa) const override;
};

// Returns a bit for each space among 32 bytes.
ST_INLINE u32 spaces_in(const u8* text) {
  return bits_of(Bytes(load<Bytes>(text) == ' ')) | bits_of(Bytes(load<Bytes>(text + 16) == ' '))
                                                        << 16;
}

class PhraseRunner final : public Runner {
 public:
  PhraseRunner(const Superwords& model, bool exact_offsets, Isa isa)
      : model_(model),
        early_(model.early->runner(exact_offsets, isa)),
        memo_(kMemoBytes, model.largest_id, true, false),
        lanes_(model.late, nullptr, isa) {}

  void encode(Word* phrases, size_t count, Buffer<Token>& tokens) override {
    memo_.forget_if_stale();
    cut(phrases, count);
    look_up();
    start_merging(phrases, count, tokens);
    remember();
    lanes_.merge(tokens);
  }

 private:
  // A word of a phrase.
  struct Part {
    Key key;
    Answer answer;
    const u8* bytes;
    u32 size;
  };

  // Cuts the phrases into words, and leaves in each phrase's `count` the number of its words.
  void cut(Word* phrases, size_t count) {
    parts_.clear();
    MemoFront& front = memo_.front;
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
        __builtin_prefetch(&front[part.key]);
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
    MemoFront& front = memo_.front;
    u32 *const others = others_.reset(parts_.size() + 1), count = 0;
    for (u32 i = 0; i < parts_.size(); ++i) {
      const Memo::Entry& entry = front[parts_[i].key];
      parts_[i].answer = entry.answer;
      others[count] = i;
      count += !(entry.key == parts_[i].key);
    }
    Memo::Query* const queries = queries_.reset(count);
    for (u32 i = 0; i < count; ++i) {
      const Part& part = parts_[others[i]];
      queries[i] = memo_.ask(part.bytes, std::min<u32>(part.size, Key::kLongest), 0);
    }
    for (Memo::Query& query : queries_) memo_.locate(query);
    missed_.clear();
    for (u32 i = 0; i < count; ++i) {
      Part& part = parts_[others[i]];
      if (part.size <= Key::kLongest && memo_.read(queries[i], part.answer)) continue;
      part.answer = Answer::fresh(missed_.size());
      queries[missed_.size()] = queries[i];
      missed_.push_back({part.bytes, part.size, 0, 0, -1});
    }
    found_.clear();
    early_->encode(missed_.data(), missed_.size(), found_);
  }

  void start_merging(Word* phrases, size_t count, Buffer<Token>& tokens) {
    const Part* part = parts_.data();
    for (Word* phrase = phrases; phrase < phrases + count; ++phrase) {
      const auto start = [&](auto put) {
        const u8* const bytes = phrase->bytes;
        u32 size = 0;
        for (const Part* end = part + phrase->count; part < end; ++part) {
          const u32 offset = part->bytes - bytes;
          size += put_tokens(*part,
                             [=](u32 i, U32x4 ids, U32x4 at) { put(size + i, ids, at + offset); });
        }
        return size;
      };
      const size_t most = phrase->size + Answer::kNearTokens + 1;
      if (ST_LIKELY(phrase->size < LaneMerger::kEnd)) {
        u32* symbols = lanes_.room(most);
        const u32 size = start(
            [=](u32 i, U32x4 ids, U32x4 at) { store(symbols + i, LaneMerger::symbol(ids, at)); });
        lanes_.add(*phrase, size, phrase->size);
        continue;
      }
      Node* nodes = nodes_.reset(most);
      const u32 size = start([=](u32 i, U32x4 ids, U32x4 at) {
        for (u32 j = 0; j < 4; ++j) nodes[i + j].id = ids[j], nodes[i + j].start = at[j];
      });
      link_ring(nodes, size, phrase->size);
      tree_.merge(model_.late, nodes, size);
      read_ring(nodes, size, *phrase, tokens);
    }
  }

  // Calls `put(i, ids, starts)` for the part's tokens, four at a time. Returns their count.
  template <class Put>
  ST_INLINE u32 put_tokens(const Part& part, Put put) const {
    const auto unpack = [&](Packing packing, const u32* packed, u32 count) {
      for (u32 i = 0; i < count; i += 4)
        put(i, packing.id(load<U32x4>(packed + i)), packing.start(load<U32x4>(packed + i)));
      return count;
    };
    const Answer& answer = part.answer;
    if (ST_LIKELY(answer.is_near()))
      return unpack(Answer::kNear, answer.cells, Answer::kNearTokens), answer.near_count();
    if (answer.is_far())
      return unpack(memo_.far_packing, memo_.far_tokens(answer), answer.far_count());
    const Word& word = missed_[answer.fresh_chunk()];
    for (u32 i = 0; i < word.count; ++i)
      put(i, U32x4{static_cast<u32>(found_[word.first + i].id)},
          U32x4{found_[word.first + i].start});
    return word.count;
  }

  void remember() {
    int32_t ids[Key::kLongest + 4];  // a word has at most a token a byte
    Span spans[Key::kLongest + 4];
    for (const Word& word : missed_) {
      if (word.size > Key::kLongest) continue;
      for (u32 i = 0; i < word.count; ++i) {
        const Token& token = found_[word.first + i];
        ids[i] = token.id;
        spans[i] = {static_cast<int32_t>(token.start), 0};
      }
      Answer answer;
      memo_.insert(queries_[&word - missed_.data()], {ids, spans, nullptr, word.count, 0, 0},
                   answer);
    }
  }

  const Superwords& model_;
  std::unique_ptr<Runner> early_;
  Memo memo_;
  Buffer<Part> parts_;
  Buffer<u32> others_;  // the parts that the memo's front lacks
  Buffer<Memo::Query> queries_;
  Buffer<Word> missed_;
  Buffer<Token> found_;
  Buffer<Node> nodes_;
  LaneMerger lanes_;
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
