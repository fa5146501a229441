"""`streamtok.encoder`."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...adapters.lookup import text_column, text_or_words, word_labels
from ...adapters.text_arrays import is_text, whole_texts
from ...errors import InputError
from ...options import build, given_of, in_use, taking, values_of
from ...tokenizer.sources import LoadOptions
from ..counts import Counts
from ..pickling import StepTokenizer
from ..rows import SOURCE_COLUMNS, Rows
from ..step import Context, Operator, Reads, RowFunction, StatefulOperator, Step, with_fields
from .columns import ColumnEncoder
from .coverage import Coverage
from .old_tokens import OldTokens
from .options import EncodeOptions
from .settings import FIELD_TYPES, OVERFLOW, Use
from .special_tokens import NONE, Purpose

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import EncoderKeywords

# Padding makes short rows as large as long ones, so a job encodes fewer of them at once.
_PADDED_TOKENS = 1 << 21
_USUAL_PADDING = 2048


@taking(EncodeOptions, LoadOptions)
def encoder(
    tokenizer: Any,
    column: str = "text",
    *,
    pair_column: str | None = None,
    completion_column: str | None = None,
    label_column: str | None = None,
    add_prefix_space: bool | None = None,
    output_prefix: str = "",
    **options: Unpack[EncoderKeywords],
) -> Encoder:
    """Return a function that tokenizes a column, for `dataset.map` and the like.

        dataset.map(streamtok.encoder("tokenizer.json"), batched=True, num_proc=8)

    The function takes a row, a dict of lists, an Arrow table or record batch, or a pandas or Polars
    frame. A dict gets back the new fields; a table or frame comes back with them added. A null text
    keeps its row and gets null fields. Rows are truncated and padded only when that is asked for,
    whatever settings the tokenizer has.

    Where the rows were tokenized before, their masks, offsets and the like are made anew with the
    ids. A column that cannot be, such as labels with a masked prompt, must be removed.

    Args:
        tokenizer: A tokenizer.json, .model, .tiktoken, vocab.json or vocab.txt, a folder, a Hub
            id, or a streamtok, `tokenizers` or `transformers` tokenizer. Changing the object
            afterwards does not change the function.
        column: The column of text, or of lists of words.
        pair_column: The column of second texts, to encode pairs.
        completion_column: The column of completions. Each is encoded with its prompt in `column`
            as one text, and `labels` has -100 for the prompt. The row ends with the EOS.
        label_column: The column with an integer for each word. `labels` has it at the word's
            first token, and -100 elsewhere.
        add_prefix_space: Whether each word of a list gets a space before it. By default it does
            if the tokenizer would otherwise run the words together, as GPT-2's would.
        output_prefix: Put before the name of each field.
    """
    return Encoder.of(
        tokenizer=StepTokenizer(tokenizer, build(LoadOptions, options)),
        column=column,
        pair_column=pair_column,
        completion_column=completion_column,
        label_column=label_column,
        add_prefix_space=add_prefix_space,
        output_prefix=output_prefix,
        **given_of(options, EncodeOptions),
    ).checked()


@dataclass(frozen=True, eq=False, repr=False)
class Encoder(EncodeOptions, Step):
    """The step that `encoder` returns."""

    name: ClassVar = "encode"
    repeats_columns: ClassVar = False

    tokenizer: StepTokenizer = None  # type: ignore[assignment]
    column: str = "text"
    pair_column: str | None = None
    completion_column: str | None = None
    label_column: str | None = None
    add_prefix_space: bool | None = None
    output_prefix: str = ""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the operator that encodes, and in a job one that numbers any overflow rows.

        Raises `InputError` for options that do not go together, or with the later steps.
        """
        if self.completion_column is not None and (self.pair_column or self.label_column):
            raise InputError("completion_column goes with neither pair_column nor label_column")
        for name in ("pair_column", "completion_column"):
            if context.is_job and getattr(self, name) == self.column:
                raise InputError(f"column and {name} must be two columns")
        if not isinstance(self.output_prefix, str):
            raise InputError(f"output_prefix must be a string, not {self.output_prefix!r}")
        if self.completion_column is not None and self.fields is None:
            context.check_stores_labels("set fields to input_ids to learn the prompts too")
        encoding = _TextEncoding(self, context)
        if context.packs and encoding.encoder.options.padding:
            raise InputError("packed rows hold no padding: leave out padding, or pack")
        overflows = context.is_job and OVERFLOW in encoding.fields
        return [encoding, *[_OverflowNumbering(self.output_prefix + OVERFLOW)] * overflows]

    def identity(self, operators: Sequence[Any]) -> dict[str, Any]:
        """Return the settled options, so that two ways to say one thing are the same job."""
        settled = operators[0].encoder.options._replace(fields=operators[0].fields)._asdict()
        if settled.pop("markers_as_text"):
            settled["split_special_tokens"] = "markers"
        if padding := settled["padding"]:
            settled["padding"] = [v for name, v in asdict(padding).items() if name != "pad_token"]
        names = ("pair_column", "completion_column", "label_column", "output_prefix")
        settled |= {name: getattr(self, name) or None for name in names}
        return in_use(json.loads(json.dumps(settled, default=astuple)))

    def __repr__(self) -> str:
        encoding: Any = self._operators[0]
        return f"encoder(column={self.column!r}, fields={encoding.fields!r})"


class Tokenizing(Operator):
    """The base of the operators that turn texts or conversations into fields of tokens.

    A job always makes `input_ids`, since it counts them, and stores only the `fields`.
    """

    name = Encoder.name
    drops_rows = False
    tokenizer: StepTokenizer
    fields: tuple[str, ...]
    made: pa.Schema  # before the prefix
    coverage: Coverage | None = None  # only in a job
    old_tokens: OldTokens | None = None  # only in a map function

    def __init__(self, tokenizer: StepTokenizer, prefix: str, context: Context) -> None:
        """Keep the tokenizer and the output prefix, and set `makes_ids` if the prefix is empty."""
        self.tokenizer, self.prefix, self.is_job = tokenizer, prefix, context.is_job
        self.makes_ids = not self.prefix

    def prepare_for_maps(
        self, step: Any, context: Context, remakable: Collection[str], is_rowwise: bool
    ) -> None:
        """Set up `old_tokens` and `rowwise_reads` for a map function, from `fields` and `reads`.

        `remakable` are the fields that it makes unasked, where a batch has those of old tokens.
        `is_rowwise` tells that each row gives one row, whatever its neighbours are.
        """
        read = frozenset([*self.reads.texts, *self.reads.required, *self.reads.optional])
        # The step itself keeps this operator, and a cycle would keep the tokenizer in memory.
        self._step, self._context = replace(step), context
        self._wider: dict[tuple[str, ...], Tokenizing] = {}
        is_last = not context.later
        self.old_tokens = OldTokens(self.prefix, self.fields, remakable, read, is_last)
        if is_rowwise and not self.reads.stored:
            self.rowwise_reads = read | self.old_tokens.columns

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows tokenized, remaking or refusing the columns of an earlier tokenizer.

        Raises `InputError` too if a map function is asked for a field that only a job has.
        """
        if self.reads.stored and not self.is_job:
            raise InputError(f"only a job has the field {self.reads.stored[0]!r}: leave it out")
        if self.old_tokens is None or self.old_tokens.signs.isdisjoint(rows.names):
            return self.tokenize(rows, counts)
        return self.old_tokens.encoded(rows, lambda more: self._with(more).tokenize(rows, counts))

    def tokenize(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with the token fields added. Each subclass implements this."""
        raise NotImplementedError

    def _with(self, more: tuple[str, ...]) -> Tokenizing:
        """Return a cached operator that also makes the fields `more`, or `self` for no fields."""
        if more and more not in self._wider:
            step = replace(self._step, fields=(*self.fields, *more))
            self._wider[more] = step.bind(self._context)[0]
        return self._wider[more] if more else self

    def computed(self, fields: Sequence[str] | None) -> Sequence[str] | None:
        """Return the fields to compute, or None if `fields` is None.

        Source columns are left out, and `input_ids` is added beside them or in a job.
        """
        if fields is None:
            return None
        own = [name for name in fields if name not in SOURCE_COLUMNS]
        needs_ids = self.is_job or len(own) < len(fields)
        return [*dict.fromkeys(["input_ids"] * needs_ids + own)]

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Return the schema with the fields added, under their prefixed names.

        Raises `InputError` if an input's `input_ids` would stay and pass for new ones.
        """
        names = [name for name in self.fields if name not in SOURCE_COLUMNS]
        made = pa.schema([self.made.field(n).with_name(self.prefix + n) for n in names])
        if "input_ids" in schema.names and "input_ids" not in made.names and not self.prefix:
            raise InputError(
                "the inputs have a column 'input_ids', which would pass for this job's: "
                "drop it, or add it to the fields to make it anew"
            )
        return with_fields(schema, made)

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count nothing, since the rows that come of one document are still one document."""

    def expect(self, size: int) -> None:
        """Tell the engine to expect about `size` bytes of text."""
        self.tokenizer.tokenizer._engine().expect(size)

    def warning(self, counts: Counts) -> str | None:
        """Return a job's warning about text that the tokenizer does not know, or None."""
        return self.coverage.warning(counts) if self.coverage else None


class _TextEncoding(Tokenizing):
    """The operator of `encoder`, for texts, pairs, completions and lists of words."""

    def __init__(self, step: Encoder, context: Context) -> None:
        """Build the `ColumnEncoder` for this context, and declare what it reads and inserts."""
        super().__init__(step.tokenizer, step.output_prefix, context)
        self._completes, self._label_column = step.completion_column is not None, step.label_column
        second = step.completion_column if self._completes else step.pair_column
        purpose: Purpose = "stream" if context.is_stream else None
        use = Use(
            "completion" if self._completes else purpose,
            paired=step.pair_column is not None,
            labelled=self._completes or step.label_column is not None,
            ids_alone=context.keeps_ids_alone,
        )
        options = values_of(step) | {"fields": self.computed(step.fields)}  # type: ignore[arg-type]
        self.encoder = ColumnEncoder(step.tokenizer, use, step.add_prefix_space, **options)
        settings, tokenizer = self.encoder.options, step.tokenizer.tokenizer
        self.fields, self.made = tuple(step.fields or settings.fields), self.encoder.schema
        self.reads = Reads(
            (step.column,) if second is None else (step.column, second),
            required=(step.label_column,) if step.label_column else (),
            structured=step.label_column is not None,
            stored=tuple(name for name in self.fields if name in SOURCE_COLUMNS),
        )
        self.holds_gil = tokenizer.engine != "kernel"
        inserted = [slot.id for slot in self.encoder.template.slots if slot.sequence is None]
        pad = settings.padding
        self.extra_ids = (*inserted, *([pad.pad_id] if pad else []))
        if pad:
            self.most_rows = _PADDED_TOKENS // (pad.length or _USUAL_PADDING) or 1
        self._settled = {
            "fields": self.fields,
            "eos": NONE if settings.eos is None else settings.eos,
        }
        if settings.bos is not None:
            self._settled["bos"] = settings.bos
        if pad and tokenizer.id_to_token(pad.pad_id) == pad.pad_token:
            self._settled["pad_token"] = pad.pad_id
        if context.is_job:
            self.coverage = Coverage(tokenizer, inserted, pad.pad_id if pad else None)
        else:
            remakable = FIELD_TYPES.keys() - {OVERFLOW}
            self.prepare_for_maps(step, context, remakable, self.encoder.rows_are_independent)

    def row_function(self) -> RowFunction | None:
        """Return a function that encodes one text without Arrow, or None if options bar it."""
        column, *others = *self.reads.texts, *self.reads.required, *self.reads.stored
        if others or not self.old_tokens or not (single := self.encoder.single(self.prefix)):
            return None
        return single.row_function(column, self.old_tokens.signs)

    def settled(self) -> dict[str, Any]:
        """Return the chosen `fields` and `eos`, and any `bos` and `pad_token`, by option name."""
        return self._settled

    def tokenize(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with their fields, repeated for overflow. A job counts their text."""
        made = self._encode(rows, counts)
        sources = np.from_dlpack(made[OVERFLOW]) if OVERFLOW in made else None
        columns = prefixed(made, self.prefix)
        encoded = rows.with_columns(columns) if sources is None else rows.take(sources, columns)
        if self.coverage is None or not is_text(rows.columns[self.reads.texts[0]].type):
            return encoded
        texts = [whole_texts(rows.columns[name]) for name in self.reads.texts]
        sizes: Any = sum(np.diff(each.starts) for each in texts)
        counts.text_bytes += int(sizes.sum())
        self.coverage.count(texts[0], made["input_ids"], counts)
        if sources is not None:  # only a document's first row has its text
            sizes = sizes[sources] * (np.diff(sources, prepend=-1) > 0)
        return encoded.traced(text_bytes=sizes)

    def _encode(self, rows: Rows, counts: Counts) -> arrays.Columns:
        """Read the texts in the form that the options call for, and return their fields."""
        first, *second = self.reads.texts
        if self._completes:
            return self.encoder.completed(
                text_column(rows, first), text_column(rows, *second), counts
            )
        if self._label_column is None:
            texts = text_or_words(rows, first)
            pairs = text_or_words(rows, second[0]) if second else None
            return self.encoder.columns(texts, pairs, None, counts)
        labels = word_labels(rows, self._label_column)
        is_batch = not rows.is_row and labels.null_count < len(labels)
        pairs = text_or_words(rows, second[0], must_be_words=True) if second else None
        words = text_or_words(rows, first, must_be_words=True)
        if is_batch and rows.is_row:
            raise InputError(f"column {first!r} holds text, not lists of words")
        return self.encoder.columns(words, pairs, labels)


class _OverflowNumbering(StatefulOperator):
    """Makes rows of overflow refer to their document's number in the shard, not in its batch."""

    name = Encoder.name

    def __init__(self, column: str) -> None:
        self._column, self._documents = column, 0

    def start(self) -> StatefulOperator:
        """Return a copy that numbers documents from 0."""
        return _OverflowNumbering(self._column)

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with the count of earlier batches' documents added to their numbers."""
        numbers = np.from_dlpack(arrays.one_array(rows[self._column])) + self._documents
        self._documents = int(numbers[-1]) + 1
        return rows.with_columns({self._column: arrays.integers(numbers, pa.int32())})


def prefixed(columns: arrays.Columns, prefix: str) -> arrays.Columns:
    """Return the columns with the prefix before each name."""
    return {prefix + name: column for name, column in columns.items()} if prefix else columns
