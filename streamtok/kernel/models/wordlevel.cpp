// The WordLevel model: a word is one token, or unknown.
#include "base/dictionary.h"
#include "models/model.h"

namespace streamtok {
namespace {

struct WordLevel final : Model {
  Dictionary vocabulary;
  Unknown unknown;

  WordLevel(Entries entries, Unknown unknown)
      : vocabulary(std::move(entries)), unknown(std::move(unknown)) {}

  std::unique_ptr<Runner> runner(bool, Isa) const override {
    return word_by_word([this](const Word& word, Buffer<Token>& tokens) {
      const int32_t id = vocabulary.find(word.text());
      tokens.push_back({id == kNoId ? unknown.id_for(word) : id, 0, word.size});
    });
  }
};

}  // namespace

ModelPtr wordlevel_model(Entries vocabulary, Unknown unknown) {
  return std::make_unique<WordLevel>(std::move(vocabulary), std::move(unknown));
}

}  // namespace streamtok
