"""`streamtok.chat_encoder`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..columns.chat.encode import ChatColumnEncoder
from ..columns.chat.messages import read_rows
from ..columns.chat.options import ChatOptions
from ..errors import InputError
from ..errors.warning import warn
from ..options.declaring import build, taking
from ..options.values import Names
from ..tokenizer.sources import LoadOptions, load
from .batch import Batch
from .function import MapFunction
from .mapping import MappingBatch
from .packer import is_arrow
from .pandas import PandasBatch


@taking(ChatOptions, LoadOptions)
def chat_encoder(
    tokenizer: Any,
    column: str = "messages",
    *,
    max_length: int | None = None,
    fields: Names = ("input_ids", "labels"),
    **options: Any,
) -> ChatEncoder:
    """Return a function that renders and tokenizes conversations, for `dataset.map` and the like.

        dataset.map(streamtok.chat_encoder("HuggingFaceTB/SmolLM2-135M-Instruct"), batched=True)

    The ids are those of `apply_chat_template`. `labels` repeats them where the assistant speaks,
    and is -100 elsewhere. The template needs no `{% generation %}` for that.

    Args:
        tokenizer: A chat model's folder, Hub id or `transformers` tokenizer. With `chat_template`,
            anything that `streamtok.encoder` takes.
        column: The column of conversations: lists of messages, or their JSON text.
        max_length: The most tokens to keep of a conversation.
        fields: Any of input_ids, labels, assistant_masks, attention_mask, length, text,
            offset_mapping, tokens and word_ids.
    """
    asked = build(ChatOptions, options)
    loaded = load(tokenizer, build(LoadOptions, options))
    columns = ChatColumnEncoder(loaded, asked, fields, max_length)
    return ChatEncoder(columns, column, asked.tools_column)


@dataclass(frozen=True, eq=False, repr=False)
class ChatEncoder(MapFunction):
    """The function that `chat_encoder` returns."""

    _columns: ChatColumnEncoder
    _column: str = "messages"
    _tools_column: str | None = None

    def _apply(self, batch: Batch) -> Any:
        for name in filter(None, (self._column, self._tools_column)):
            if name not in batch.names:
                raise InputError(
                    f"there is no column {name!r}: set `column` and `tools_column` among "
                    f"{', '.join(map(repr, batch.names))}"
                )
        if type(batch) is MappingBatch:
            batch.is_row = _is_one_conversation(batch.source[self._column])
        tools = _rows(batch, self._tools_column) if self._tools_column else None
        encoded = self._columns.encode(_rows(batch, self._column), tools)
        most = self._columns.options.max_length
        _report(encoded.emptied, f"max_length={most} cuts off all that the assistant says")
        _report(encoded.unanswered, "the assistant says nothing")
        return batch.add(encoded.columns)

    def __repr__(self) -> str:
        return f"chat_encoder(column={self._column!r}, fields={self._columns.options.fields!r})"


def _is_one_conversation(value: Any) -> bool:
    if value is None or isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__"):
        return True
    first = next(iter(value), None)
    return isinstance(first, Mapping) or hasattr(first, "role")


def _rows(batch: Batch, name: str) -> list[Any]:
    """Python values are not put through Arrow, which would merge the types of their fields."""
    if isinstance(batch, MappingBatch) and not is_arrow(batch, name):
        return read_rows([batch.source[name]] if batch.is_row else batch.source[name])
    if isinstance(batch, PandasBatch) and (series := batch.source[name]).dtype == object:
        return read_rows(series.where(series.notna(), None).tolist())
    return read_rows(batch.column(name, pa.large_string()))


def _report(rows: list[int], cause: str) -> None:
    if rows:
        more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        named = f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"
        warn(f"nothing to learn in {named} of a batch: {cause}, so every label is -100")
