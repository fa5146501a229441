// The most probable split of a word, by Viterbi. Sums are made in the reference's order, since
// their rounding decides near ties.
#include "base/trie.h"
#include "base/utf8.h"
#include "models/model.h"

namespace streamtok {
namespace {

class Unigram final : public Model {
 public:
  Unigram(const Entries& pieces, std::vector<double> scores, Unknown unknown,
          const ByteIds& fallback)
      : trie_(pieces),
        scores_(std::move(scores)),
        unknown_(std::move(unknown)),
        fallback_(fallback) {
    constexpr double kUnknownPenalty = 10;
    if (!scores_.empty())
      unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - kUnknownPenalty;
    varied_id = unknown_.id;
  }

  std::unique_ptr<Runner> runner(bool exact_offsets, Isa) const override {
    return word_by_word([this, exact_offsets, paths = Buffer<Path>()](
                            const Word& word, Buffer<Token>& tokens) mutable {
      Path* best = paths.reset(word.size + 1);
      search(word, best);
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

  void search(const Word& word, Path* best) const {
    std::fill_n(best, word.size + 1, Path{0, kNoId, 0});
    for (u32 start = 0, next; start < word.size; start = next) {
      next = start + utf8::decode(word.bytes + start).size;
      const double so_far = best[start].score;
      bool is_known = false;
      Trie::Node node = Trie::kRoot;
      for (u32 end = start; end < word.size && trie_.step(node, word.bytes[end++]);) {
        const int32_t id = trie_.id(node);
        if (id == kNoId) continue;
        const double score = scores_[id] + so_far;
        if (best[end].id == kNoId || score > best[end].score) best[end] = {score, id, start};
        is_known |= end == next;
      }
      const double score = unknown_score_ + so_far;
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
  double unknown_score_ = 0;
};

}  // namespace

ModelPtr unigram_model(const Entries& pieces, std::vector<double> scores, Unknown unknown,
                       const ByteIds& fallback) {
  return std::make_unique<Unigram>(pieces, std::move(scores), std::move(unknown), fallback);
}

}  // namespace streamtok
