// Finds the most probable split of a word, by Viterbi's algorithm. Sums are made in the reference's
// order, since their rounding decides near ties.
#include <cmath>
#include <type_traits>

#include "base/trie.h"
#include "base/utf8.h"
#include "models/model.h"
#include "models/unigram_paths.h"

namespace streamtok {
namespace {

class Unigram final : public Model {
 public:
  Unigram(const Entries& pieces, std::vector<double> scores, Unknown unknown,
          const ByteIds& fallback, bool float32_sums)
      : trie_(pieces),
        scores_(std::move(scores)),
        unknown_(std::move(unknown)),
        fallback_(fallback),
        float32_sums_(float32_sums) {
    constexpr double kUnknownPenalty = 10;
    if (!scores_.empty())
      unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - kUnknownPenalty;
    varied_id = unknown_.id;
    for (size_t i = 0; i < pieces.tokens.size(); ++i)
      fits_ring_ &= pieces.tokens[i].size() < RingPaths::kSize;
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa) const override {
    return word_by_word([this, exact_offsets, paths = Buffer<Path>(), lengths = Buffer<u8>()](
                            const Word& word, Buffer<Token>& tokens) mutable {
      const auto split = [&](auto&& best) {
        float32_sums_ ? search<float>(word, best) : search<double>(word, best);
        trace(word, best, exact_offsets, tokens);
      };
      if (ST_UNLIKELY(word.size >= kLongWord && fits_ring_))
        split(RingPaths(trie_, unknown_.id, word, lengths));
      else
        split(AllPaths(word, paths));
    });
  }

 private:
  static constexpr u32 kLongWord = 32 << 10;

  // SentencePiece counts from zero again where its sum has grown this large.
  static constexpr float kLargestFloatSum = 100000;

  template <class Sum, class Paths>
  void search(const Word& word, Paths& best) const {
    u32 reached = 0;
    for (u32 start = 0, next; start < word.size; start = next) {
      next = start + utf8::decode(word.bytes + start).size;
      Sum so_far = best[start].score;
      if (std::is_same_v<Sum, float> && std::abs(so_far) > kLargestFloatSum) {
        for (u32 at = start; at <= reached; ++at) best[at].score = Sum(best[at].score) - so_far;
        so_far = 0;
      }
      best.settle(start);
      bool is_known = false;
      Trie::Node node = Trie::kRoot;
      for (u32 end = start; end < word.size && trie_.step(node, word.bytes[end++]);) {
        const int32_t id = trie_.id(node);
        if (id == kNoId) continue;
        const Sum score = Sum(scores_[id]) + so_far;
        if constexpr (std::is_same_v<Sum, float>) reached = std::max(reached, end);
        if (best[end].id == kNoId || score > best[end].score) best[end] = {score, id, start};
        is_known |= end == next;
      }
      const Sum score = Sum(unknown_score_) + so_far;
      if (!is_known && (best[next].id == kNoId || score > best[next].score))
        best[next] = {score, unknown_.id_for(word), start};
    }
    best.settle(word.size);
  }

  template <class Paths>
  void trace(const Word& word, const Paths& best, bool exact_offsets, Buffer<Token>& tokens) const {
    const size_t first = tokens.size();
    for (u32 end = word.size, start; end; end = start) {
      start = best.start(end);
      if (const int32_t id = best.id(end); id != unknown_.id) {
        tokens.push_back({id, start, end});
        continue;
      }
      while (start && best.id(start) == unknown_.id) start = best.start(start);
      const string_view run = word.text().substr(start, end - start);
      if (Trie::Node node = Trie::kRoot; trie_.walk(node, run) && trie_.id(node) != kNoId) {
        tokens.push_back({trie_.id(node), start, end});
      } else if (covers(fallback_, run)) {
        for (u32 at = end; at-- > start;)
          tokens.push_back({fallback_[word.bytes[at]], exact_offsets ? at : start,
                            exact_offsets ? at + 1 : end});
      } else {
        tokens.push_back({unknown_.id, start, end});
      }
    }
    std::reverse(tokens.begin() + first, tokens.end());
  }

  Trie trie_;
  std::vector<double> scores_;
  Unknown unknown_;
  ByteIds fallback_;
  bool float32_sums_;
  bool fits_ring_ = true;
  double unknown_score_ = 0;
};

}  // namespace

ModelPtr unigram_model(const Entries& pieces, std::vector<double> scores, Unknown unknown,
                       const ByteIds& fallback, bool float32_sums) {
  return std::make_unique<Unigram>(pieces, std::move(scores), std::move(unknown), fallback,
                                   float32_sums);
}

}  // namespace streamtok
