"""The BPE and WordPiece trainers, which repeatedly merge the most frequent pair of tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ...errors import warn
from ...models import BPE, Model, WordPiece
from ...text.byte_alphabet import BYTE_CHARS
from ...text.stage.fields import ignore_options
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..counting.corpus import WordCorpus
from ..progress import Progress, json_lines, silent
from .alphabet import Affixes, choose_alphabet, symbol_of, symbol_table
from .base import Ban, Trainer
from .merger import BYTES_PER_SYMBOL, GAP, Merger, new_merger
from .misreading import forms_affix

MERGING = "Compute merges"
PROGRESS_STEP = 500
_GIANT = 512  # characters; the longest tokens of published vocabularies have about as many

Merges = list[tuple[str, str]]


class _MergingTrainer(Trainer):
    """The base of the trainers that learn by merging pairs."""

    min_frequency: int
    limit_alphabet: int | None
    initial_alphabet: list[str]
    continuing_subword_prefix: str | None
    end_of_word_suffix: str | None
    max_token_length: int | None = None
    # Whether to refuse merges that spell an affix out of ordinary text. `tokenizers` allows them.
    _guards_affixes = False

    def _learn(
        self, corpus: WordCorpus, progress: Progress, banned: Ban
    ) -> tuple[list[str], Merges]:
        """Learn merges from the corpus. Return the tokens in order of id, and the merges."""
        affixes = Affixes.of(self)
        symbols = self._count_symbols(corpus, affixes)
        specials = [token.content for token in self.special_tokens]
        alphabet = choose_alphabet(symbols, self.initial_alphabet, self.limit_alphabet)
        ids = {token: id for id, token in enumerate(dict.fromkeys(specials + alphabet))}
        table = symbol_table(symbols, affixes, ids)

        room = corpus.room(BYTES_PER_SYMBOL)
        longest = longest_token(self.max_token_length)
        merger = new_merger([1] * len(ids), longest, room, corpus, self.vocab_size - len(ids))
        if corpus.byte_level and not any(affixes) and ids.keys() >= set(BYTE_CHARS):
            by_byte = np.array([ids[char] for char in BYTE_CHARS], np.uint32)
            for words in corpus.bytes_within(room):
                merger.add_bytes(words, by_byte)
        else:
            for words in map(affixes.symbols, corpus.within(room)):
                merger.add(words._replace(symbols=table.take(words.symbols)).without(GAP))

        tokens = list(ids)
        merges: dict[tuple[str, str], None] = {}

        def refused(left: str, right: str) -> bool:
            """Whether a merge must be skipped, since its token is banned or spells an affix."""
            return banned(affixes.join(left, right)) or (
                self._guards_affixes and forms_affix(affixes, left, right)
            )

        steps = merge_steps(merger, tokens, affixes, self.min_frequency, refused)
        while len(tokens) < self.vocab_size and (step := next(steps, None)):
            # A pair that is merged twice keeps its later rank.
            merges.pop(step[:2], None)
            merges[step[:2]] = None
            if len(tokens) % PROGRESS_STEP == 0:
                progress(MERGING, len(tokens), self.vocab_size)
        progress(MERGING, len(tokens), len(tokens))
        warn_of_giants(tokens[len(ids) :], self.max_token_length)
        return tokens, list(merges)

    def _count_symbols(self, corpus: WordCorpus, affixes: Affixes) -> Counter[int]:
        """Return how often each symbol (a character with its affixes) occurs in the corpus.

        If it is byte-level with no affixes, and all 256 bytes stay anyway, each just gets 1.
        """
        every_byte_stays = self.limit_alphabet is None and set(BYTE_CHARS) <= {
            *self.initial_alphabet
        }
        if corpus.byte_level and every_byte_stays and not any(affixes):
            return Counter(map(symbol_of, BYTE_CHARS))  # the true counts would decide nothing
        return affixes.tally(corpus.everything())


class BpeTrainer(_MergingTrainer):
    """Learns merges until there are `vocab_size` tokens, or no pair occurs `min_frequency` times.

    Ids go to `special_tokens`, then the alphabet, then the merges' products. The alphabet is
    `initial_alphabet` and the characters seen, or the `limit_alphabet` most frequent of them.
    A token of more than two characters is shorter than `max_token_length`. `progress_format` is
    "indicatif" for bars, "json" for lines or "silent". `memory` is the budget, such as "512MB".
    """

    _model = BPE
    _word_count = 0

    progress_format: str

    def __init__(
        self,
        *,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        progress_format: str = "indicatif",
        special_tokens: Sequence[str | AddedToken] = (),
        limit_alphabet: int | None = None,
        initial_alphabet: Sequence[str] = (),
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        max_token_length: int | None = None,
        memory: int | str = DEFAULT_MEMORY,
        **unknown: Any,
    ) -> None:
        """Check and store the options, and warn of unknown ones."""
        ignore_options("BpeTrainer", unknown)
        super().__init__(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            show_progress=show_progress,
            progress_format=progress_format,
            special_tokens=special_tokens,
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
            continuing_subword_prefix=continuing_subword_prefix,
            end_of_word_suffix=end_of_word_suffix,
            max_token_length=max_token_length,
            memory=memory,
        )

    def get_word_count(self) -> int:
        """Return how many distinct words the last training saw."""
        return self._word_count

    def _display(self) -> AbstractContextManager[Progress]:
        """Return a context manager that gives the `Progress` function for `progress_format`."""
        other = {"json": json_lines, "silent": silent}.get(self.progress_format)
        return nullcontext(other) if other else super()._display()

    def _train(self, corpus: WordCorpus, model: BPE, progress: Progress, banned: Ban) -> Model:
        """Learn merges, and return a BPE with this trainer's affixes and `model`'s options."""
        self._word_count = corpus.size
        tokens, merges = self._learn(corpus, progress, banned)
        return bpe_like(
            model,
            {token: id for id, token in enumerate(tokens)},
            merges,
            continuing_subword_prefix=self.continuing_subword_prefix,
            end_of_word_suffix=self.end_of_word_suffix,
        )


class WordPieceTrainer(_MergingTrainer):
    """Learns as `BpeTrainer` does, and keeps only the vocabulary."""

    _model = WordPiece

    def __init__(
        self,
        *,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        special_tokens: Sequence[str | AddedToken] = (),
        limit_alphabet: int | None = None,
        initial_alphabet: Sequence[str] = (),
        continuing_subword_prefix: str | None = "##",
        end_of_word_suffix: str | None = None,
        memory: int | str = DEFAULT_MEMORY,
        **unknown: Any,
    ) -> None:
        """Check and store the options, and warn of unknown ones."""
        ignore_options("WordPieceTrainer", unknown)
        super().__init__(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            show_progress=show_progress,
            special_tokens=special_tokens,
            limit_alphabet=limit_alphabet,
            initial_alphabet=initial_alphabet,
            continuing_subword_prefix=continuing_subword_prefix,
            end_of_word_suffix=end_of_word_suffix,
            memory=memory,
        )

    def _train(
        self, corpus: WordCorpus, model: WordPiece, progress: Progress, banned: Ban
    ) -> Model:
        """Learn merges, and return their tokens as a WordPiece with `model`'s unknown token."""
        tokens, _ = self._learn(corpus, progress, banned)
        prefix = self.continuing_subword_prefix
        return WordPiece(
            {token: id for id, token in enumerate(tokens)},
            model.unk_token,
            model.max_input_chars_per_word,
            "##" if prefix is None else prefix,
        )


def longest_token(max_token_length: int | None) -> int:
    """Convert `max_token_length` to the most characters that a learned token may have.

    As in `tokenizers`, that option is exclusive, and two characters may always be joined.
    """
    return 2**32 if max_token_length is None else max(2, max_token_length - 1)


def warn_of_giants(learned: Iterable[str], max_token_length: int | None) -> None:
    """Warn if a `learned` token has over 512 characters and `max_token_length` is None."""
    longest = max(learned, key=len, default="")
    if max_token_length is None and len(longest) > _GIANT:
        warn(
            f"a token of {len(longest):,} characters was learned, which starts {longest[:16]!r}; "
            "set max_token_length to keep runs and repeated text from taking up ids"
        )


def merge_steps(
    merger: Merger,
    tokens: list[str],
    affixes: Affixes,
    min_frequency: int,
    refused: Callable[[str, str], bool],
) -> Iterator[tuple[str, str, int]]:
    """Keep merging the most frequent pair that is not `refused`, and yield (left, right, count).

    It ends when no pair occurs `min_frequency` times. `tokens` has the string of each of the
    merger's ids, and gains each product that it lacks.
    """
    ids = {token: id for id, token in enumerate(tokens)}
    while (best := merger.take()) and best[2] >= min_frequency:
        left, right = tokens[best[0]], tokens[best[1]]
        if refused(left, right):
            continue
        product = affixes.join(left, right)
        if product not in ids:
            ids[product] = len(tokens)
            tokens.append(product)
        merger.merge(ids[product])
        yield left, right, best[2]


def bpe_like(model: BPE, vocab: dict[str, int], merges: Merges, **changes: Any) -> BPE:
    """Return a BPE of this vocabulary and merges, with `model`'s options but for `changes`."""
    names = ("dropout", "unk_token", "fuse_unk", "byte_fallback", "ignore_merges")
    names_of_affixes = ("continuing_subword_prefix", "end_of_word_suffix")
    options = {name: getattr(model, name) for name in names + names_of_affixes}
    return BPE(vocab, merges, **options | changes)
