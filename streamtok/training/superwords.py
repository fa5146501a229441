"""Superwords (SuperBPE, Liu et al. 2025): the later merges of a vocabulary may join words.

Phrases are counted in place of words. The first merges are learned from the words of those
phrases, and the rest from the phrases as they are.
"""

from __future__ import annotations

from ..engine.interface import Texts, TextStages
from ..engine.trace import byte_level_steps, steps_of
from ..errors import InputError
from ..models import BPE
from ..pre_tokenizers import ByteLevel, PreTokenizer, Sequence, Split
from ..text.byte_alphabet import BYTE_CHARS
from ..text.pattern import Regex
from .algorithms.alphabet import Affixes
from .counting.corpus import WordCorpus
from .counting.counter import WordCounter

# A phrase is some punctuation and the words up to the next, as in ", and so on".
_WORD = r"[\p{L}\p{M}]+"
_PHRASE = (
    rf"(?: ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|[^\r\n\p{{L}}\p{{N}}])? ?{_WORD}(?:[ '’-]{_WORD})*"
)
_REST = r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_MOST_WORDS = 4  # as in the paper: longer tokens are mostly the corpus's boilerplate
_SPACE = BYTE_CHARS[ord(" ")]
_NUMBER = "1234567890" * 2


def check_start(pipeline: TextStages) -> None:
    """Raise `InputError` unless the tokenizer can learn superwords: it must be byte-level BPE.

    It must have no affixes, and its pre-tokenizer must end in `ByteLevel` with no prefix space.
    """
    steps = steps_of(pipeline.pre_tokenizer)
    if any(isinstance(step, ByteLevel) for step in steps[:-1]):
        raise InputError(
            "superwords needs a pre-tokenizer that ends with ByteLevel, and this one has steps "
            "after it; leave it out, or start from another tokenizer"
        )
    if not (
        isinstance(pipeline.model, BPE)
        and not any(Affixes.of(pipeline.model))
        and sum(byte_level_steps(pipeline)) == 1
        and steps
        and isinstance(steps[-1], ByteLevel)
    ):
        raise InputError(
            "superwords needs a byte-level BPE tokenizer without affixes, such as the default; "
            "leave it out, or start from another tokenizer"
        )
    if _last(pipeline.pre_tokenizer).add_prefix_space:
        raise InputError(
            "superwords cannot keep add_prefix_space, which would put a space before every "
            "phrase; turn it off in the tokenizer that you start from"
        )


def phrase_splitter(old: PreTokenizer | None) -> PreTokenizer:
    """Return a pre-tokenizer that splits into phrases, to replace `old`.

    It splits numbers into as many digits as `old` does.
    """
    assert old is not None
    digits = max(len(piece) for piece, _ in old.pre_tokenize_str(_NUMBER))
    number = rf"\p{{N}}{{1,{digits}}}" if digits < len(_NUMBER) else r"\p{N}+"
    split = Split(Regex(f"{_PHRASE}|{number}|{_REST}"), "isolated")
    return Sequence([split, ByteLevel(False, _last(old).trim_offsets, use_regex=False)])


def words_of(phrases: WordCorpus, old: PreTokenizer | None) -> WordCorpus:
    """Return the counts of the words in the phrases, as the pre-tokenizer `old` splits them."""
    counter = WordCounter(TextStages((), None, old, BPE()), phrases.memory)
    for block in phrases.run:
        counter.feed(Texts(block.symbols, block.starts), block.counts)
    return WordCorpus(counter.total(), True, phrases.memory, phrases.threads)


def has_too_many_words(token: str) -> bool:
    """Whether a byte-level token has more than four words between spaces, a superword's limit."""
    return sum(map(bool, token.split(_SPACE))) > _MOST_WORDS


def _last(old: PreTokenizer | None) -> ByteLevel:
    """Return the final step of a pre-tokenizer, which must be `ByteLevel`."""
    last = steps_of(old)[-1]
    assert isinstance(last, ByteLevel)
    return last
