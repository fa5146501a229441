// The primitives that every normalizer and pre-tokenizer is compiled into.
#pragma once

#include "steps/added_tokens.h"
#include "steps/automaton.h"
#include "steps/step.h"

namespace streamtok {

using StepPtr = std::unique_ptr<const Step>;

// Rewrites each character by its value in `table`: kKeep, kPad, or kFirstString + i for strings[i].
enum MapValue : u32 { kKeep, kPad /* a space on each side */, kFirstString };
StepPtr map_step(CodeTable table, Strings strings);

// Rewrites each byte as strings[byte].
StepPtr byte_map_step(Strings strings);

// Replaces each match of the pattern with `content`.
StepPtr replace_step(Automaton pattern, std::string content);

// Removes the characters that are not 0 in `spaces` from the ends of a segment.
StepPtr strip_step(CodeTable spaces, bool left, bool right);

// Puts `content` before a piece that starts a segment or a split, or only one that starts the row.
StepPtr prefix_step(std::string content, bool unless_present, bool row_start_only);

// A character's value in `table` is its combining class, these bits, and from kDecompositionShift
// up, 1 + its index in `decompositions`, if it has one. `compositions` holds (first, second,
// composite) triples, and is empty for the decomposed forms.
enum UnicodeValue : u32 { kUnstable = 1 << 8, kComposesBack = 1 << 9, kDecompositionShift = 10 };
StepPtr unicode_step(CodeTable table, Strings decompositions, const std::vector<u32>& compositions);

// SentencePiece's map: a darts-clone double array of keys, and their NUL-terminated replacements.
enum Grapheme : u32 {
  kAny,
  kCr,
  kLf,
  kControl,
  kExtend,
  kZwj,
  kRegional,
  kPrepend,
  kSpacingMark,
  kL,
  kV,
  kT,
  kLv,
  kLvt,
  kGraphemeMask = 15,
  kPictographic = 16,
  kConsonant = 32,
  kLinker = 64,
  kConjunctExtend = 128,
};
StepPtr precompiled_step(std::vector<u32> units, std::string replacements, CodeTable graphemes);

// Cuts a piece into matches and gaps. Bit `is_match` of `drops` removes a segment. Bit
// `2 * previous_is_match + is_match` of `joins` adds it to the one before.
StepPtr split_step(Automaton pattern, u8 drops, u8 joins);

// Cuts a piece after every `chars` characters.
StepPtr fixed_length_step(size_t chars);

// Cuts where the script changes. Script 0 joins the run before it, or is dropped if there is none.
StepPtr script_step(CodeTable scripts);

// Takes the added tokens out of a piece.
StepPtr added_step(AddedTokens tokens);

}  // namespace streamtok
