// The WordPiece model: greedy longest match. A word that cannot be covered is one unknown token.
#include "base/trie.h"
#include "base/utf8.h"
#include "models/model.h"

namespace streamtok {
namespace {

class WordPiece final : public Model {
 public:
  WordPiece(const Entries& vocabulary, Unknown unknown, const std::string& prefix, size_t max_chars)
      : trie_(vocabulary), unknown_(std::move(unknown)), max_chars_(max_chars) {
    can_continue_ = trie_.walk(after_prefix_, prefix);
  }

  std::unique_ptr<Runner> runner(bool, Isa) const override {
    return word_by_word([this](const Word& word, Buffer<Token>& tokens) {
      const size_t first = tokens.size();
      if (cover(word, tokens)) return;
      tokens.commit(tokens.data() + first);
      tokens.push_back({unknown_.id_for(word), 0, word.size});
    });
  }

 private:
  bool cover(const Word& word, Buffer<Token>& tokens) const {
    if (word.size > max_chars_ && utf8::count(word.bytes, word.size) > max_chars_) return false;
    for (u32 start = 0; start < word.size;) {
      if (start && !can_continue_) return false;
      const Trie::Match match = trie_.longest(start ? after_prefix_ : Trie::kRoot,
                                              word.bytes + start, word.bytes + word.size);
      if (match.id == kNoId) return false;
      const u32 end = match.end - word.bytes;
      tokens.push_back({match.id, start, end});
      start = end;
    }
    return true;
  }

  Trie trie_;
  Unknown unknown_;
  size_t max_chars_;
  Trie::Node after_prefix_ = Trie::kRoot;
  bool can_continue_;
};

}  // namespace

ModelPtr wordpiece_model(const Entries& vocabulary, Unknown unknown, const std::string& prefix,
                         size_t max_chars) {
  return std::make_unique<WordPiece>(vocabulary, std::move(unknown), prefix, max_chars);
}

}  // namespace streamtok
