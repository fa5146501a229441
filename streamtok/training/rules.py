"""The `split_at` rules: where learned tokens must end, if no pre-tokenizer says so.

SentencePiece splits text only while it trains. Its rules are in no tokenizer.json, but show in
the tokens that it never made.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.interface import TextStages
from ..engine.python import PythonEngine
from ..engine.trace import byte_level_steps
from ..errors import InputError
from ..models import BPE, Unigram
from ..pre_tokenizers import PreTokenizer, Sequence, Split
from ..text import unicode
from ..text.charset import CODE_POINTS, CharSet
from ..text.pattern import Regex
from .algorithms.alphabet import Affixes
from .counting.words import Words

# In the order in which they split.
RULES = ("words", "spaces", "lines", "digits", "scripts")

_LEAST_TOKENS = 50  # fewer show no rule
_TOKENS_PER_EXCEPTION = 2000  # published vocabularies have a few tokens that were put in by hand
_PLACEHOLDER = re.compile(r"▁?(<[^<>]+>|\[\w+\])")  # such as <0x0A> and <unused12>
_ACCENT = "\u0301"  # a character of the Inherited script, which takes that of the letter before it


@dataclass(frozen=True)
class Rules:
    """A set of `split_at` rules, which split text further while a vocabulary is trained."""

    names: tuple[str, ...] = ()
    space: str = " "  # the character that the tokenizer turns a space into

    @classmethod
    def named(cls, names: Any, pipeline: TextStages) -> Rules:
        """Return the rules named in a list or a string with commas.

        Raises `InputError` for an unknown name, or for a tokenizer to which no rule can apply.
        """
        listed = names.split(",") if isinstance(names, str) else names
        wanted = {str(name).strip().lower() for name in listed} - {""}
        if wanted <= {"none"}:
            return cls()
        if unknown := sorted(wanted - set(RULES)):
            raise InputError(
                f"split_at has no rule {unknown[0]!r}; give some of {','.join(RULES)}, or only none"
            )
        if not _takes_rules(pipeline):
            raise InputError(
                "split_at needs `like` or `extend` with a BPE or Unigram model that is not "
                "byte-level and has no affixes; leave it out"
            )
        return cls(tuple(name for name in RULES if name in wanted), _space(_probe(pipeline)))

    @classmethod
    def inferred(cls, pipeline: TextStages) -> Rules:
        """Return the rules that a tokenizer's vocabulary keeps to, and so was trained with.

        It gives none if rules cannot apply, if the tokens are too few to tell, or if the
        pre-tokenizer splits words, unless the model is a BPE with "▁" for a space.
        """
        if not _takes_rules(pipeline):
            return cls()
        vocab = pipeline.model.vocab
        added = {token.id for token in pipeline.added}
        tokens = [
            token
            for token, id in vocab.items()
            if len(token) > 1 and id not in added and not _PLACEHOLDER.fullmatch(token)
        ]
        if len(tokens) < _LEAST_TOKENS:
            return cls()
        space = _space(probe := _probe(pipeline))
        # Some converters of SentencePiece's BPE split words, but leave out its other rules.
        if len(probe) != 1 and not (space == "▁" and isinstance(pipeline.model, BPE)):
            return cls()
        breaches = _breaches(tokens, space)
        kept = {name for name in RULES if breaches[name] <= len(tokens) // _TOKENS_PER_EXCEPTION}
        # A vocabulary says nothing about characters that it never met.
        if space not in vocab:
            kept -= {"words", "spaces"}
        if not any(digit in vocab for digit in "0123456789"):
            kept -= {"digits"}
        # Runs of spaces are few even where they are allowed.
        if space * 2 in vocab:
            kept -= {"spaces"}
        return cls(tuple(name for name in RULES if name in kept), space)

    def applied(self, pipeline: TextStages) -> TextStages:
        """Return the tokenizer's stages with a split added for each rule, for counting words."""
        if not self.names:
            return pipeline
        first = [] if pipeline.pre_tokenizer is None else [pipeline.pre_tokenizer]
        return replace(pipeline, pre_tokenizer=Sequence([*first, *map(self._split, self.names)]))

    def in_rank_order(self, merges: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return the merges, with those that make runs of spaces last if "words" is a rule.

        Encoding then leaves a word the space before it, as training did.
        """
        if "words" not in self.names:
            return list(merges)
        return sorted(merges, key=lambda pair: not "".join(pair).strip(self.space))

    def _split(self, name: str) -> PreTokenizer:
        """Return the pre-tokenizer that enforces one rule."""
        space = _members(CharSet.of(self.space))
        match name:
            case "words":
                return Split(Regex(f"{space}?[^{space}]+|{space}+(?![^{space}])"), "isolated")
            case "spaces":
                return Split(Regex(f"{space}(?={space})"), "merged_with_previous")
            case "lines":
                return Split("\n", "isolated")
            case "digits":
                return Split(Regex(r"\p{Nd}"), "isolated")
        neutral = _neutral(self.space)
        runs = (
            f"[{_members(chars - neutral)}][{_members(chars | neutral)}]*"
            for chars in unicode.scripts().values()
            if chars - neutral
        )
        return Split(Regex(f"[{_members(neutral)}]*(?:{'|'.join(runs)})"), "isolated")


def _takes_rules(pipeline: TextStages) -> bool:
    """Whether rules can apply: to BPE or Unigram that has no affixes and is not byte-level."""
    return (
        isinstance(pipeline.model, BPE | Unigram)
        and not any(Affixes.of(pipeline.model))
        and not any(byte_level_steps(pipeline))
    )


def _probe(pipeline: TextStages) -> list[str]:
    """Return the words into which the tokenizer splits the text "a b"."""
    engine = PythonEngine(replace(pipeline, added=(), model=BPE()), "it only splits")
    return [word for word, _ in engine.words("a b")]


def _space(probe: list[str]) -> str:
    """Return the character that the space became in the result of `_probe`, or else " "."""
    found = re.search("a(.)b", "".join(probe), re.IGNORECASE)
    return found[1] if found else " "


@cache
def _neutral(space: str) -> CharSet:
    """Return the characters that go with any script: inherited marks, and `space`."""
    inherited = (chars for chars in unicode.scripts().values() if _ACCENT in chars)
    return next(inherited, CharSet()) | CharSet.of(space)


def _members(chars: CharSet) -> str:
    """Return a character set in the syntax that goes between a regex's brackets."""
    return "".join(
        rf"\x{{{start:x}}}" + (rf"-\x{{{stop - 1:x}}}" if stop > start + 1 else "")
        for start, stop in chars.ranges()
    )


def _breaches(tokens: list[str], space: str) -> dict[str, int]:
    """Return how many of the tokens break each rule, by the rule's name.

    `space` is the character that stands for a space in the tokens.
    """
    codes, starts, _ = Words.of_strings(tokens)
    owners = np.repeat(np.arange(len(tokens)), np.diff(starts))

    def count(
        values: NDArray[Any], test: Callable[[Any, Any], Any], kept: Any = slice(None)
    ) -> int:
        """Count the tokens in which two neighbours, among the characters kept, pass a test."""
        values, owner = values[kept], owners[kept]
        return len(set(owner[1:][test(values[:-1], values[1:]) & (owner[:-1] == owner[1:])]))

    script_of = np.zeros(CODE_POINTS, np.uint8)
    for number, chars in [*enumerate(unicode.scripts().values(), 1), (0, _neutral(space))]:
        for start, stop in chars.ranges():
            script_of[start:stop] = number
    is_space, scripts = codes == ord(space), script_of[codes]
    return {
        "words": count(is_space, np.less),
        "spaces": count(is_space, np.logical_and),
        "lines": count(codes == ord("\n"), np.logical_or),
        "digits": count((codes >= ord("0")) & (codes <= ord("9")), np.logical_or),
        "scripts": count(scripts, np.not_equal, scripts > 0),
    }
