"""A vocabulary of the most frequent whole words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...models import Model, WordLevel
from ...text.stage.fields import ignore_options
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..counting.corpus import WordCorpus
from ..progress import Progress
from .base import Ban, Trainer


class WordLevelTrainer(Trainer):
    """Gives ids to `special_tokens`, then to the words seen `min_frequency` times, by count."""

    _model = WordLevel

    min_frequency: int

    def __init__(
        self,
        *,
        vocab_size: int = 30000,
        min_frequency: int = 0,
        show_progress: bool = True,
        special_tokens: Sequence[str | AddedToken] = (),
        memory: int | str = DEFAULT_MEMORY,
        **unknown: Any,
    ) -> None:
        """Check and store the options, and warn of unknown ones."""
        ignore_options("WordLevelTrainer", unknown)
        super().__init__(
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            show_progress=show_progress,
            special_tokens=special_tokens,
            memory=memory,
        )

    def _train(
        self, corpus: WordCorpus, model: WordLevel, progress: Progress, banned: Ban
    ) -> Model:
        """Return a WordLevel of the special tokens and the most frequent words not `banned`."""
        best: list[tuple[int, str]] = []
        least = self.min_frequency
        for block in corpus.everything():
            words = block.where(block.counts >= least)
            ranked = zip(words.counts.tolist(), words.strings(), strict=True)
            best += ((-count, word) for count, word in ranked if not banned(word))
            if len(best) > 2 * self.vocab_size:
                best.sort()
                least = -best[self.vocab_size][0]
                del best[self.vocab_size :]
        tokens = [token.content for token in self.special_tokens] + [
            word for _, word in sorted(best)
        ]
        # A special token that is also a word takes the later id and leaves a hole, as in
        # `tokenizers`.
        vocab = {token: id for id, token in enumerate(tokens[: self.vocab_size])}
        return WordLevel(vocab, model.unk_token)
