"""`streamtok.prune`: count how a corpus uses a vocabulary, then make that smaller."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...adapters.text_arrays import whole_texts
from ...engine.interface import Request
from ...errors import InputError
from ...jobs.executors.threads import Threads
from ...models import BPE, Model, Unigram, WordPiece
from ...options import build, taking
from ...pipeline.rows import Rows
from ...text.stage.fields import unsigned
from ...text.stage.files import collector_paused
from ...tokenizer import Tokenizer
from ...tokenizer.sources import LoadOptions, load
from ..job import summing
from ..progress import Progress, in_kilobytes, progress_bars
from ..renumbering import named_tokens, renumbered, tokenizer_of
from ..saving.saver import SaveOptions, Saver
from .alphabet import falls_back, needed_tokens
from .merge_tree import MergeTree
from .pieces import Pieces
from .usage import Usage

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import PruneKeywords

OPTIONS = (SaveOptions, *summing.OPTIONS)
COUNTING = "Count tokens (kB)"


@dataclass(frozen=True)
class PruningReport:
    """The figures of a pruning: the vocabulary's sizes, and the `tokens` of the text.

    `used` is how many ids the text has, and `removed_share` how much of its tokens went.
    """

    old_size: int
    vocab_size: int
    tokens: int
    used: int
    removed_share: float

    def __str__(self) -> str:
        """Return the figures as two sentences on one line."""
        return (
            f"Kept {self.vocab_size:,} of {self.old_size:,} tokens. The text used {self.used:,} "
            f"ids; removed ones made {self.removed_share:.2%} of its {self.tokens:,} tokens."
        )


@taking(*OPTIONS)
def prune(
    tokenizer: Any,
    source: Any,
    vocab_size: int,
    *,
    quiet: bool = False,
    on_progress: Progress | None = None,
    on_report: Callable[[PruningReport], object] | None = None,
    **options: Unpack[PruneKeywords],
) -> Tokenizer:
    """Return a tokenizer with the `vocab_size` tokens that the source needs most, in their order.

    `tokenizer` is what `streamtok.encoder` takes, and stays as it is. The source and the other
    arguments are as for `train`. Added tokens, byte tokens and the alphabet always stay.
    """
    saving, loaded = build(SaveOptions, options), load(tokenizer, LoadOptions())
    old, roles = loaded.tokenizer, filter(None, map(loaded.defaults.token, ("bos", "eos", "pad")))
    with collector_paused(), Threads(1) as threads:
        threads.start(old._engine)  # the kernel builds its tables without the GIL
        pruner = _Pruner(old, unsigned(vocab_size, "vocab_size"), roles)
    text = summing.SummedText(source, options)
    saver = Saver(saving, tokenizer, loaded.defaults, text.files, may_replace=False)
    usage = Usage(old)

    with progress_bars(not quiet and on_progress is None) as bars:
        progress = on_progress or bars
        found = text.sum(
            _IdCounting(old, usage, text.column),
            in_kilobytes(progress, COUNTING),
            threads=old.engine == "kernel",
            expect=old._engine().expect,
        )
    if found is None or not found.any():
        raise InputError(
            f"there is no text to prune by; give rows with words in {text.column!r}, and check "
            "that no condition drops them all"
        )
    with collector_paused():
        counts = dict(
            zip(compress(usage.tokens, found.tolist()), found[found > 0].tolist(), strict=True)
        )
        new = pruner.pruned(counts)
        saver.save(new, old, pretty=False)  # indenting would take as long as the pruning

    total, vocab = sum(counts.values()), new.get_vocab()
    removed = sum(count for token, count in counts.items() if token not in vocab)
    report = PruningReport(old.get_vocab_size(), len(vocab), total, len(counts), removed / total)
    if not quiet:
        print(report, file=sys.stderr)
    if on_report:
        on_report(report)
    return new


@dataclass(frozen=True)
class _IdCounting:
    """Encodes a batch, and counts how often each id occurs in it."""

    tokenizer: Tokenizer
    usage: Usage
    column: str

    def __call__(self, rows: Rows) -> NDArray[np.int64]:
        """Return how often each of `usage.tokens` occurs in the batch's encoded texts."""
        texts = whole_texts(rows[self.column])
        return self.usage.count(self.tokenizer._engine().encode(texts, Request()).ids)


class _Pruner:
    """Prunes a tokenizer to a size, keeping the tokens that it cannot do without.

    It is made before any text is read, so that a size which cannot be met is refused early.
    """

    def __init__(self, tokenizer: Tokenizer, size: int, roles: Iterable[str]) -> None:
        """Find the tokens that must stay. Raises `InputError` if `size` ids cannot be reached.

        `roles` are tokens that the model relies on, though they may be no added ones.
        """
        self._tokenizer = tokenizer
        spec, model = tokenizer._spec, tokenizer.model
        _check(model, size, tokenizer.get_vocab_size())
        self._added = spec.added.ids.keys()
        # Added tokens are found in the text as they are, so they need no parts.
        named = {*named_tokens(tokenizer), *roles} - self._added
        self._kept = needed_tokens(tokenizer) | (named & model.vocab.keys())
        self._method: MergeTree | Pieces
        if isinstance(model, BPE):
            self._method = MergeTree(model)
            self._kept = self._method.with_parts(self._kept)
        else:
            assert isinstance(model, Unigram | WordPiece)
            self._method = Pieces(model, falls_back(tokenizer))
            self._kept |= self._method.irreplaceable()
        inside = {token for token in self._added if token in model.vocab}
        self._kept |= inside
        outside = len(self._added) - len(inside)
        self._size = size - outside
        if self._size < len(self._kept):
            raise InputError(
                f"vocab_size {size:,} is too small: the added tokens and the alphabet, without "
                f"which text would be lost, take {len(self._kept) + outside:,} ids; raise it"
            )

    def pruned(self, counts: dict[str, int]) -> Tokenizer:
        """Return the smaller tokenizer, given how often each token occurs in the corpus."""
        counts = dict(counts)
        for token in self._added:
            counts.pop(token, None)
        model = self._method.pruned(counts, self._kept, self._size)
        new = tokenizer_of(renumbered(self._tokenizer, model))
        new.encode_special_tokens = self._tokenizer.encode_special_tokens
        return new


def _check(model: Model, size: int, old_size: int) -> None:
    """Raise `InputError` if the model cannot be pruned, or if `size` is above `old_size`.

    Only BPE, Unigram and WordPiece can be, and only if no two tokens share an id.
    """
    if not isinstance(model, BPE | Unigram | WordPiece):
        raise InputError(
            f"a {type(model).__name__} model cannot spell a word that it loses, so it cannot be "
            "pruned; train a smaller one with `like`"
        )
    if model._vocabulary.shares_ids:
        raise InputError("two tokens of this vocabulary share an id: give each its own to prune it")
    if size > old_size:
        raise InputError(
            f"vocab_size {size:,} is more than the tokenizer's {old_size:,} tokens: lower it, or "
            "add tokens with `extend`"
        )
