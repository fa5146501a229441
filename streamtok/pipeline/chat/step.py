"""`streamtok.chat_encoder`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...adapters.arrays import Column
from ...adapters.batch import Batch
from ...adapters.mapping import MappingBatch
from ...adapters.pandas import PandasBatch
from ...errors import InputError, warn
from ...options import Names, build, taking
from ...tokenizer.sources import LoadOptions, load
from ..function import MapFunction
from ..pack.step import is_arrow
from .encode import ChatColumnEncoder, EncodedChats
from .options import ChatOptions

_TEXT = pa.large_string()


@taking(ChatOptions, LoadOptions)
def chat_encoder(
    tokenizer: Any,
    column: str = "messages",
    *,
    completion_column: str | None = None,
    max_length: int | None = None,
    fields: Names = None,
    output_prefix: str = "",
    **options: Any,
) -> ChatEncoder:
    """Return a function that renders and tokenizes conversations, for `dataset.map` and the like.

        dataset.map(streamtok.chat_encoder("HuggingFaceTB/SmolLM2-135M-Instruct"), batched=True)

    The ids are those of `apply_chat_template`, once the messages have the form that the template
    expects. `labels` repeats them where the assistant speaks, and is -100 elsewhere. A row is
    refused if the template leaves out a part of it. Where the template drops the reasoning of
    earlier turns, a conversation becomes several rows, which needs `batched=True`.

    Args:
        tokenizer: A chat model's folder, Hub id or `transformers` tokenizer. With `chat_template`,
            anything that `streamtok.encoder` takes.
        column: The column of conversations: lists of messages, or their JSON text.
        completion_column: The column of the messages that follow those of `column`. Only these
            are learned.
        max_length: The most tokens to keep of a row.
        fields: Any of input_ids, labels, assistant_masks, attention_mask, length, text,
            offset_mapping, tokens and word_ids. Default: input_ids and labels.
        output_prefix: Put before the name of each field.
    """
    if not isinstance(output_prefix, str):
        raise InputError(f"output_prefix must be a string, not {output_prefix!r}")
    loaded, asked = load(tokenizer, build(LoadOptions, options)), build(ChatOptions, options)
    chats = ChatColumnEncoder(loaded, asked, fields, max_length, column, completion_column)
    return ChatEncoder(chats, output_prefix)


@dataclass(frozen=True, eq=False, repr=False)
class ChatEncoder(MapFunction):
    """The function that `chat_encoder` returns."""

    _chats: ChatColumnEncoder
    _output_prefix: str = ""

    def _apply(self, batch: Batch) -> Any:
        names = self._chats.reads(batch.names)
        if type(batch) is MappingBatch:
            batch.is_row = _is_one_conversation(batch.source[names[0]])
        encoded = self._chats.encode(
            {name: _cells(batch, name) for name in names}, not batch.is_row
        )
        if encoded.emptied or encoded.unanswered:
            most = self._chats.options.max_length
            _report(encoded, encoded.emptied, f"max_length={most} cuts off all that is learned")
            _report(encoded, encoded.unanswered, "the assistant says nothing that is learned")
        columns = {self._output_prefix + name: values for name, values in encoded.columns.items()}
        if encoded.sources is None:
            return batch.add(columns)
        expand = batch.expand_whole if batch.goes_to_writer else batch.expand
        return expand(columns, encoded.sources)

    def __repr__(self) -> str:
        settings = self._chats.options
        return f"chat_encoder(column={settings.columns.column!r}, fields={settings.fields!r})"


def _is_one_conversation(value: Any) -> bool:
    if value is None or isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__"):
        return True
    first = next(iter(value), None)
    return isinstance(first, Mapping) or hasattr(first, "role")


def _cells(batch: Batch, name: str) -> Column | Iterable[Any]:
    """Return a column as it is. Arrow would merge the types of the fields of Python values."""
    if isinstance(batch, MappingBatch) and not is_arrow(batch, name):
        return [batch.source[name]] if batch.is_row else batch.source[name]
    if isinstance(batch, PandasBatch) and (series := batch.source[name]).dtype == object:
        return series.where(series.notna(), None).tolist()
    return batch.column(name, _TEXT)


def _report(encoded: EncodedChats, rows: list[int], cause: str) -> None:
    """Warn of output rows that have nothing to learn, by the numbers of their input rows."""
    rows = rows if encoded.sources is None else sorted({*encoded.sources[rows].tolist()})
    if rows:
        more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        named = f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"
        warn(f"nothing to learn in {named} of a batch: {cause}, so every label is -100")
