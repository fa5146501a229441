"""The Unigram trainer, which starts from many pieces and alternately scores and prunes them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import InputError
from ...jobs.executors.threads import Threads
from ...models import Model, Unigram
from ...text.stage.fields import ignore_options
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..counting.corpus import WordCorpus
from ..counting.words import Words
from ..progress import Progress
from .alphabet import Affixes, character_of
from .base import Ban, Trainer
from .candidates import Candidates
from .lattice import Floats
from .seeds import seed_pieces

_BYTES_PER_SYMBOL = 64  # sorting for the seeds takes the most
_BYTES_PER_SEED = 1024
_LEAST_EXPECTED_COUNT = 0.5
_MOST_THREADS = 4  # each sorts seeds in memory of its own, and more would pass the budget


class UnigramTrainer(Trainer):
    """Trains a Unigram model, from `seed_size` substrings of up to `max_piece_length` characters.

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
        """Check and store the options, and warn of unknown ones."""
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

    def _train(self, corpus: WordCorpus, model: Unigram, progress: Progress, banned: Ban) -> Model:
        """Return a Unigram made by seeding pieces from the words, and pruning to `vocab_size`.

        Raises `InputError` if the characters alone are more than that.
        """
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
        most = min(self.seed_size, max(corpus.memory // _BYTES_PER_SEED, 2 * self.vocab_size))
        with Threads(min(corpus.threads, _MOST_THREADS)) as threads:
            pieces = seed_pieces(words, characters, self.max_piece_length, most, banned, threads)
            self._shrink(pieces, progress)
        scores = dict(zip(pieces.strings(), pieces.scores.tolist(), strict=True))
        return self._finished(scores, required, model)

    def _shrink(self, pieces: Candidates, progress: Progress) -> None:
        """Re-estimate and prune the pieces in turn, until 1.1 times `vocab_size` or no more go."""
        target = self.vocab_size * 11 // 10
        rounds = math.log(max(1, len(pieces) / max(1, target)), 1 / self.shrinking_factor)
        done = 0
        while True:
            progress("EM training", done, max(done, math.ceil(rounds)) + 1)
            for _ in range(self.n_sub_iterations):
                _reestimate(pieces)
            done += 1
            # Sizes count the unknown piece too.
            size = len(pieces) + 1
            if size <= target:
                break
            _prune(pieces, max(target, int(size * self.shrinking_factor)) - 1)
            if len(pieces) + 1 == size:
                break
        progress("EM training", done, done)

    def _finished(self, scores: dict[str, float], required: list[str], model: Unigram) -> Unigram:
        """Return a Unigram of the special tokens, then the other pieces by falling score.

        It has all `required` characters, and the first pieces of `scores` that fit `vocab_size`.
        Of `model`, only `byte_fallback` is kept.
        """
        specials = list(dict.fromkeys(token.content for token in self.special_tokens))
        if self.unk_token is not None and self.unk_token not in specials:
            specials.insert(0, self.unk_token)
        lowest = min(scores.values(), default=0.0)
        for rank, char in enumerate([char for char in required if char not in scores]):
            scores[char] = lowest + rank * 1e-4

        kept = [piece for piece in dict.fromkeys([*required, *scores]) if piece not in specials]
        del kept[max(self.vocab_size - len(specials), len({*required} - {*specials})) :]
        # Rounding hides the last bits, which differ between one maths library and another.
        vocab = sorted(((piece, round(scores[piece], 10)) for piece in kept), key=lambda p: -p[1])
        unk_id = None if self.unk_token is None else specials.index(self.unk_token)
        return Unigram([(token, 0.0) for token in specials] + vocab, unk_id, model.byte_fallback)


def _reestimate(pieces: Candidates) -> None:
    """Update the scores by one EM step, and drop pieces whose expected count is below 0.5.

    Digamma in place of log penalizes rare pieces.
    """
    expected = pieces.expected_counts()[:-1]
    pieces.keep(kept := np.flatnonzero(expected >= _LEAST_EXPECTED_COUNT))
    pieces.scores = _digamma(expected[kept]) - _digamma(expected[kept].sum(keepdims=True) + 1e-300)


def _prune(pieces: Candidates, size: int) -> None:
    """Keep all characters, then up to `size` in all the used pieces whose loss costs the most.

    They are renumbered with the most costly first, which `_finished` relies on.
    """
    total, uses = len(pieces), pieces.uses()

    # Were a piece gone, its uses would go to the parts of its next best cut.
    parts, starts = pieces.next_best_cuts()
    part_counts = np.diff(starts)
    owners = np.repeat(np.arange(total), part_counts)
    own = uses[:-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        # `tokenizers` grows the sum by the number of all pieces, and not of this piece's parts.
        # That favours frequent pieces, and vocabularies match its own only if we do the same.
        new_sum = np.log(uses.sum() + own * total)
        without = np.bincount(owners, np.log(uses[parts] + own[owners]), total)
        loss = own * (np.log(own / uses.sum()) - without + part_counts * new_sum)

    characters = np.flatnonzero(part_counts == 1)
    candidates = np.flatnonzero((part_counts > 1) & (own > 0))
    dearest = candidates[np.argsort(-loss[candidates], kind="stable")]
    pieces.keep(np.concatenate([characters, dearest[: max(0, size - len(characters))]]))


def _digamma(x: Floats) -> Floats:
    """Return the digamma function of each value.

    A recurrence first moves x to where the asymptotic series is exact to twelve digits.
    """
    shifted = x + 10
    t = shifted**-2
    series = t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t / 132))))
    result: Floats = np.log(shifted) - 0.5 / shifted - series
    for step in range(10):
        result -= 1 / (x + step)
    return result
