// Runs byte-level BPE in two rounds: cached merges within words, then those across them.
#pragma once

#include "models/model.h"

namespace streamtok {

using WordEnds = std::array<bool, 256>;  // the bytes that no early merge joins to a space

// Returns the two-round model. `early` is BPE over bytes with the first merges. `late` has those
// that can fire afterwards.
ModelPtr superword_model(ModelPtr early, const std::vector<int32_t>& late, const WordEnds& ends);

}  // namespace streamtok
