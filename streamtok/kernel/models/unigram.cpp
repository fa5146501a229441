// The most probable split of a word, by Viterbi. Sums are made in the reference's order, since
// their rounding decides near ties.
#include <cmath>
#include <type_traits>

#include "base/trie.h"
#include "base/utf8.h"
#include "models/model.h"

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
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa) const override {
    return word_by_word([this, exact_offsets, paths = Buffer<Path>()](
                            const Word& word, Buffer<Token>& tokens) mutable {
      Path* best = paths.reset(word.size + 1);
      float32_sums_ ? search<float>(word, best) : search<double>(word, best);
      trace(word, best, exact_offsets, tokens);
    });
  }

 private:
  // The best way to a position: its score, and its last piece.
  struct Path {
    double score;
    int32_t id;
    u32 start;
  };

  // SentencePiece counts from zero again where its sum has grown this large.
  static constexpr float kLargestFloatSum = 100000;

  template <class Sum>
  void search(const Word& word, Path* best) const {
    u32 reached = 0;
    std::fill_n(best, word.size + 1, Path{0, kNoId, 0});
    for (u32 start = 0, next; start < word.size; start = next) {
      next = start + utf8::decode(word.bytes + start).size;
      Sum so_far = best[start].score;
      if (std::is_same_v<Sum, float> && std::abs(so_far) > kLargestFloatSum) {
        for (u32 at = start; at <= reached; ++at) best[at].score = Sum(best[at].score) - so_far;
        so_far = 0;
      }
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
  }

  void trace(const Word& word, const Path* best, bool exact_offsets, Buffer<Token>& tokens) const {
    const size_t first = tokens.size();
    for (u32 end = word.size, start; end; end = start) {
      start = best[end].start;
      if (best[end].id != unknown_.id) {
        tokens.push_back({best[end].id, start, end});
        continue;
      }
      while (start && best[start].id == unknown_.id) start = best[start].start;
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
  double unknown_score_ = 0;
};

}  // namespace

ModelPtr unigram_model(const Entries& pieces, std::vector<double> scores, Unknown unknown,
                       const ByteIds& fallback, bool float32_sums) {
  return std::make_unique<Unigram>(pieces, std::move(scores), std::move(unknown), fallback,
                                   float32_sums);
}

}  // namespace streamtok
