"""The Unigram language model: start from many pieces, and by turns weigh them and drop some."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...models import Model, Unigram
from ...stage.fields import ignore_options
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..counting.corpus import Corpus
from ..counting.words import Words
from ..progress import Progress
from .alphabet import Affixes, character_of
from .base import Ban, Trainer
from .lattice import Floats, new_lattice
from .seeds import frequent_substrings

_BYTES_PER_SYMBOL = 64  # sorting for the seeds takes the most
_BYTES_PER_SEED = 1024
_LEAST_EXPECTED_COUNT = 0.5


class _Pieces(NamedTuple):
    strings: list[str]
    scores: Floats

    def at(self, ids: NDArray[np.intp]) -> _Pieces:
        return _Pieces([self.strings[id] for id in ids.tolist()], self.scores[ids])


class UnigramTrainer(Trainer):
    """Starts from `seed_size` substrings of up to `max_piece_length` characters.

    Each round re-estimates their scores `n_sub_iterations` times, and keeps the share
    `shrinking_factor` of them. Every character seen, and those of `initial_alphabet`, stay.
    """

    _model = Unigram

    initial_alphabet: list[str]
    shrinking_factor: float
    unk_token: str | None
    max_piece_length: int
    n_sub_iterations: int
    seed_size: int

    def __init__(
        self,
        *,
        vocab_size: int = 8000,
        show_progress: bool = True,
        special_tokens: Sequence[str | AddedToken] = (),
        initial_alphabet: Sequence[str] = (),
        shrinking_factor: float = 0.75,
        unk_token: str | None = None,
        max_piece_length: int = 16,
        n_sub_iterations: int = 2,
        seed_size: int = 1_000_000,
        memory: int | str = DEFAULT_MEMORY,
        **unknown: Any,
    ) -> None:
        ignore_options("UnigramTrainer", unknown)
        super().__init__(
            vocab_size=vocab_size,
            show_progress=show_progress,
            special_tokens=special_tokens,
            initial_alphabet=initial_alphabet,
            shrinking_factor=shrinking_factor,
            unk_token=unk_token,
            max_piece_length=max_piece_length,
            n_sub_iterations=n_sub_iterations,
            seed_size=seed_size,
            memory=memory,
        )

    def _train(self, corpus: Corpus, model: Unigram, progress: Progress, banned: Ban) -> Model:
        counts = Affixes().tally(corpus.everything())
        characters = {character_of(symbol): counts[symbol] for symbol in sorted(counts)}
        required = sorted({*characters, *self.initial_alphabet})
        if len(required) > self.vocab_size:
            raise InputError(
                "The vocabulary is not large enough to contain all chars: "
                f"raise vocab_size from {self.vocab_size} to more than {len(required)}"
            )
        blocks = list(corpus.within(corpus.room(_BYTES_PER_SYMBOL)))
        words = Words.joined([Words.of_strings([]), *blocks])
        del blocks
        pieces = self._seeds(words, characters, corpus.memory, banned)

        # Pruning stops a tenth above the size, and the final cut takes the rest.
        target = self.vocab_size * 11 // 10
        rounds = math.log(max(1, len(pieces.strings) / max(1, target)), 1 / self.shrinking_factor)
        done = 0
        while True:
            progress("EM training", done, max(done, math.ceil(rounds)) + 1)
            for _ in range(self.n_sub_iterations):
                pieces = _reestimated(pieces, words)
            done += 1
            # Sizes count the unknown piece too.
            size = len(pieces.strings) + 1
            if size <= target:
                break
            pieces = _pruned(pieces, words, max(target, int(size * self.shrinking_factor)) - 1)
            if len(pieces.strings) + 1 == size:
                break
        progress("EM training", done, done)
        return self._finished(pieces, required, model)

    def _seeds(self, words: Words, characters: dict[str, int], memory: int, banned: Ban) -> _Pieces:
        most = min(self.seed_size, max(memory // _BYTES_PER_SEED, 2 * self.vocab_size))
        seeds = sorted(characters.items(), key=lambda seed: -seed[1])
        substrings = frequent_substrings(words, self.max_piece_length, max(0, most - len(seeds)))
        seeds += (seed for seed in substrings if not banned(seed[0]))
        scores = np.array([score for _, score in seeds], np.float64)
        return _Pieces([piece for piece, _ in seeds], np.log(scores / scores.sum()))

    def _finished(self, pieces: _Pieces, required: list[str], model: Unigram) -> Unigram:
        specials = list(dict.fromkeys(token.content for token in self.special_tokens))
        if self.unk_token is not None and self.unk_token not in specials:
            specials.insert(0, self.unk_token)
        scores = dict(zip(pieces.strings, pieces.scores.tolist(), strict=True))
        lowest = min(scores.values(), default=0.0)
        for rank, char in enumerate([char for char in required if char not in scores]):
            scores[char] = lowest + rank * 1e-4

        kept = [
            piece for piece in dict.fromkeys(required + pieces.strings) if piece not in specials
        ]
        del kept[max(self.vocab_size - len(specials), len({*required} - {*specials})) :]
        # Rounding hides the last bits, which differ between one maths library and another.
        vocab = sorted(((piece, round(scores[piece], 10)) for piece in kept), key=lambda p: -p[1])
        unk_id = None if self.unk_token is None else specials.index(self.unk_token)
        return Unigram([(token, 0.0) for token in specials] + vocab, unk_id, model.byte_fallback)


def _reestimated(pieces: _Pieces, words: Words) -> _Pieces:
    """One step of expectation maximization. Digamma in place of log starves the rare pieces."""
    expected = new_lattice(*pieces).expected_counts(words)[:-1]
    kept = _Pieces(pieces.strings, expected).at(np.flatnonzero(expected >= _LEAST_EXPECTED_COUNT))
    return kept._replace(
        scores=_digamma(kept.scores) - _digamma(kept.scores.sum(keepdims=True) + 1e-300)
    )


def _pruned(pieces: _Pieces, words: Words, size: int) -> _Pieces:
    """Keep the pieces whose loss would cost the most likelihood, the dearest first."""
    lattice = new_lattice(*pieces)
    total = len(pieces.strings)
    used, starts, _ = lattice.best_paths(words, False)
    uses = np.bincount(used, np.repeat(words.counts.astype(np.float64), np.diff(starts)), total + 1)

    # Were a piece gone, its uses would go to the parts of its next best cut.
    parts, starts, _ = lattice.best_paths(Words.of_strings(pieces.strings), True)
    part_counts = np.diff(starts)
    owners = np.repeat(np.arange(total), part_counts)
    own = uses[:-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        # `tokenizers` grows the sum by the number of all pieces, and not of this piece's parts.
        # That favours frequent pieces, and vocabularies match its own only if we do the same.
        new_sum = np.log(uses.sum() + own * total)
        without = np.bincount(owners, np.log(uses[parts] + own[owners]), total)
        loss = own * (np.log(own / uses.sum()) - without + part_counts * new_sum)

    characters = np.flatnonzero(part_counts == 0)
    candidates = np.flatnonzero((part_counts > 0) & (own > 0))
    dearest = candidates[np.argsort(-loss[candidates], kind="stable")]
    return pieces.at(np.concatenate([characters, dearest[: max(0, size - len(characters))]]))


def _digamma(x: Floats) -> Floats:
    """The recurrence moves x to where the asymptotic series is exact to twelve digits."""
    shifted = x + 10
    t = shifted**-2
    series = t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t / 132))))
    result: Floats = np.log(shifted) - 0.5 / shifted - series
    for step in range(10):
        result -= 1 / (x + step)
    return result
