// Finds the merges of a byte-level model that can ever fire.
//
// A token forms within a word by the very merges that its bytes would have alone, so of all the
// ways to make it, at most one is used. Files converted from tiktoken list them all: twice as many.
#pragma once

#include "models/model.h"

namespace streamtok {

// Drops the other merges. Returns the part of the vocabulary that merging may not arrive at, which
// is all that `ignore_merges` has to look up. No two tokens may share an id.
Entries keep_live_merges(BpeSpec& spec);

}  // namespace streamtok
