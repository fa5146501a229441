"""A trainer that takes a corpus a batch at a time, and can stop, be merged and go on."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..engine.threads import most_threads
from ..errors import InputError, TokenizerError, warn
from ..options import format_size
from ..text.stage import Json
from ..text.stage.fields import field, optional_field
from ..text.stage.files import StrPath
from ..tokenizer import Tokenizer
from ..tokenizer.added_token import AddedToken
from .counting import file as checkpoint
from .counting.budget import DEFAULT_MEMORY, memory_bytes
from .counting.corpus import WordCorpus
from .counting.counter import WordCounter, differences, splitting_rules
from .counting.runs import DamageError, SortedRun
from .progress import Progress, silent
from .rules import Rules
from .start import Limits, StartingPoint

# Far past any corpus, and far enough below 2**64 that no count of words or pairs can wrap.
_MOST_BYTES = 2**58
_GUARD = "guard of affixes"


@dataclass(frozen=True)
class TrainingReport:
    """The figures of a training run: how much text it read, and what it had to leave out.

    `words` are the distinct words. Of those, `dropped_words` did not fit into the memory budget,
    and they are `dropped_share` (from 0 to 1) of the text. `streamtok.train` also measures
    `bytes_per_token` on a sample. `split_at` names the rules that tokens kept to.
    """

    vocab_size: int
    rows: int
    text_bytes: int
    words: int
    dropped_words: int
    dropped_share: float
    bytes_per_token: float | None = None
    split_at: tuple[str, ...] = ()
    split_at_inferred: bool = False

    def __str__(self) -> str:
        """Return the report as a few sentences, one on each line."""
        lines = [
            f"Trained {self.vocab_size:,} tokens on {self.rows:,} rows, "
            f"{format_size(self.text_bytes)} of text, {self.words:,} distinct words."
        ]
        if self.split_at:
            source = ", as inferred from the old vocabulary" if self.split_at_inferred else ""
            lines.append(f"Tokens follow the rules split_at={','.join(self.split_at)}{source}.")
        if self.dropped_words:
            lines.append(
                f"To fit into memory, {self.dropped_words:,} words were left out or cut short, "
                f"{self.dropped_share:.2%} of the text."
            )
        if self.bytes_per_token is not None:
            lines.append(f"A sample takes {self.bytes_per_token:.2f} bytes per token.")
        return "\n".join(lines)


class StreamingBpeTrainer:
    """Counts the words of the batches that it is fed, and builds a tokenizer from the counts.

    By default the tokenizer is byte-level, with `<|endoftext|>` unless `special_tokens` are
    given. `like` keeps another tokenizer's pipeline and added tokens, and learns a new vocabulary.
    `extend` also keeps its ids and merges, and adds to them. Both take what `encoder` takes.
    Where their pipeline does not split words, rules are inferred from their vocabulary, unless
    `split_at` names them. After `superwords` ids, merges may join words.

    The result depends on the text and the options, but not on batch sizes or order. Counts past
    `memory`, a size such as "512MB", go to temporary files.
    """

    def __init__(
        self,
        *,
        like: Any = None,
        extend: Any = None,
        special_tokens: Sequence[str | AddedToken] | None = None,
        column: str = "text",
        memory: int | str = DEFAULT_MEMORY,
        split_at: str | Sequence[str] | None = None,
        superwords: int | None = None,
    ) -> None:
        """Check the options, load the tokenizer to start from, and begin with no counts."""
        self._infers = split_at is None
        self._begin(
            StartingPoint.of(like, extend, special_tokens, split_at, superwords), column, memory
        )

    def _begin(self, start: StartingPoint, column: str, memory: int | str) -> None:
        """Set up the trainer for a starting point, with no counts yet."""
        self._start = start
        self._memory = memory_bytes(memory)
        self._counter = WordCounter(start.counting(), self._memory)
        self._rows = self._text_bytes = 0
        self.column = column
        self.report: TrainingReport | None = None  # of the last build

    def feed(self, batch: Any) -> None:
        """Count the words in a row, a dict of lists, an Arrow table or batch, or a data frame."""
        from ..adapters.lookup import text_column
        from ..adapters.text_arrays import whole_texts

        if isinstance(batch, str | list | tuple):
            raise InputError(f"feed takes named columns: pass {{{self.column!r}: strings}}")
        texts = whole_texts(text_column(batch, self.column))
        self._counter.feed(texts)
        self._rows += len(texts.starts) - 1
        self._text_bytes += int(texts.starts[-1] - texts.starts[0])

    def merge(self, other: StreamingBpeTrainer) -> None:
        """Add the counts of another trainer, which stays as it is."""
        if not isinstance(other, StreamingBpeTrainer):
            raise TypeError(f"merge takes a StreamingBpeTrainer, not {type(other).__name__}")
        self._adopt(other._rules())
        if different := differences(splitting_rules(self._counter.pipeline), other._rules()):
            raise InputError(
                f"cannot merge trainers with different pipelines: they differ in their {different}"
                "; make both with the same `like`, `extend`, `special_tokens`, `split_at` and "
                "`superwords`"
            )
        self._add(other._counter.total(), other._rows, other._text_bytes)

    def build(
        self,
        vocab_size: int,
        *,
        min_frequency: int = 0,
        max_token_length: int | None = None,
        limit_alphabet: int | None = None,
    ) -> Tokenizer:
        """Return a tokenizer of `vocab_size` tokens in all, or fewer if the text runs out.

        If the text's characters alone need more, it raises an error and keeps the counts.
        The options are those of `trainers.BpeTrainer`. This sets `report`, and feeding may go on.
        """
        limits = Limits(vocab_size, min_frequency, max_token_length, limit_alphabet)
        return self._build(limits, silent, most_threads())

    def save(self, path: StrPath) -> None:
        """Write the counts and options to a checkpoint file. A crash leaves the old file whole."""
        checkpoint.save_counts(path, self._header(), self._counter.total())

    @classmethod
    def load(cls, path: StrPath, *, memory: int | str | None = None) -> StreamingBpeTrainer:
        """Return the trainer saved in a checkpoint. `memory` replaces its saved budget."""
        trainer = cls.__new__(cls)
        header, run = checkpoint.load_counts(path)
        if "tally" in header:
            raise InputError(
                f"{path} belongs to the checkpoint folder of `streamtok.train`: "
                "pass that folder to it as `checkpoint`"
            )
        with checkpoint.checkpoint_errors(path):
            trainer._restore(header, run, memory)
        return trainer

    def _build(self, limits: Limits, progress: Progress, threads: int) -> Tokenizer:
        """Return a tokenizer learned from the counts so far, and set `report`.

        Raises `InputError` if there are no words, or the limits cannot be met.
        """
        self._start.check(limits)
        corpus = WordCorpus(self._counter.total(), self._counter.byte_level, self._memory, threads)
        if not corpus.size:
            raise InputError(
                f"there is no text to train on; give rows with words in the column "
                f"{self.column!r}, and check that no condition drops them all"
            )
        tokenizer = self._start.build(corpus, limits, progress)
        self.report = TrainingReport(
            tokenizer.get_vocab_size(),
            self._rows,
            self._text_bytes,
            corpus.size,
            *corpus.dropped,
            split_at=self._start.rules.names,
            split_at_inferred=self._infers and bool(self._start.rules.names),
        )
        if corpus.dropped.words:
            warn(str(corpus.dropped))
        return tokenizer

    def _rules(self) -> Json:
        """Return, as JSON, the settings that must be equal for two trainers' counts to be added."""
        guard = {_GUARD: True} if self._start.guards_affixes else {}
        return splitting_rules(self._counter.pipeline) | guard

    def _adopt(self, stored: Json) -> None:
        """Drop inferred `split_at` rules and the affix guard, if incoming counts had neither.

        `stored` is the `_rules` of those counts. Only a trainer that has no counts yet changes.
        """
        start = self._start
        if self._rows or not self._infers or start.superwords is not None or _GUARD in stored:
            return
        has_more = start.rules.names or start.guards_affixes
        if has_more and not differences(splitting_rules(start.tokenizer._pipeline()), stored):
            self._begin(StartingPoint(start.tokenizer, start.extends), self.column, self._memory)

    def _add(self, run: SortedRun, rows: int, text_bytes: int) -> None:
        """Add word counts from elsewhere, with the rows and bytes of text that they came from.

        Raises `InputError` if the total could overflow 64-bit counts.
        """
        if self._text_bytes + text_bytes > _MOST_BYTES:
            raise InputError("together the trainers have counted too much text for 64-bit counts")
        self._counter.add_run(run)
        self._rows += rows
        self._text_bytes += text_bytes

    def _header(self) -> Json:
        """Return the trainer's options and totals, as the JSON header of a checkpoint."""
        return {
            "tokenizer": self._start.tokenizer._json_bytes().decode(),
            "extends": self._start.extends,
            "split_at": list(self._start.rules.names),
            "infers": self._infers,
            "guards_affixes": self._start.guards_affixes,
            "superwords": self._start.superwords,
            "column": self.column,
            "memory": self._memory,
            "rows": self._rows,
            "text_bytes": self._text_bytes,
        }

    def _restore(self, header: Json, run: SortedRun, memory: int | str | None = None) -> None:
        """Initialize the trainer from a checkpoint's header and counts, or raise `DamageError`.

        `memory`, unless it is None, replaces the saved budget.
        """
        try:
            tokenizer = Tokenizer.from_str(field(header, "tokenizer", str))
            start = StartingPoint(
                tokenizer,
                field(header, "extends", bool),
                Rules.named(field(header, "split_at", list, []), tokenizer._pipeline()),
                field(header, "guards_affixes", bool, False),
                optional_field(header, "superwords", int),
            )
            self._infers = field(header, "infers", bool, True)
            column, saved_memory = field(header, "column", str), field(header, "memory", int)
            rows, text_bytes = field(header, "rows", int), field(header, "text_bytes", int)
        except TokenizerError as error:
            raise DamageError(f"it does not hold a trainer ({error})") from None
        self._begin(start, column, saved_memory if memory is None else memory)
        self._add(run, rows, text_bytes)

    def __getstate__(self) -> bytes:
        """Return the options and all counts as the bytes of a checkpoint."""
        file = io.BytesIO()
        checkpoint.write_counts(file, self._header(), self._counter.total())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        """Restore the trainer from the bytes of a checkpoint. Damage is an `InputError`."""
        with checkpoint.checkpoint_errors("a pickled trainer"):
            self._restore(*checkpoint.read_counts(io.BytesIO(state)))
