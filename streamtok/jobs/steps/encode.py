"""The options of a job's encoding, and the steps that they call for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...corpus.columns import ORIGIN_FIELDS
from ...errors import InputError
from ...options import as_names, build, changed, declared, option
from ...pipeline.chat.options import ChatOptions
from ...pipeline.encode.columns import ColumnEncoder
from ...pipeline.encode.options import EncodeOptions
from ...pipeline.encode.settings import Use
from ...pipeline.encode.special_tokens import Purpose
from ...tokenizer.sources import LoadOptions
from .base import Context, Step
from .chat import ChatEncoding
from .encoding import OVERFLOW
from .encoding import Encoding as Encoding

# Packing has no place for a value that belongs to a whole document.
_NOT_PER_TOKEN = ("length", "text", OVERFLOW, *ORIGIN_FIELDS)


@dataclass(frozen=True)
class Encode(LoadOptions, ChatOptions, EncodeOptions, Step):
    tokenizer: Any = None
    chat: bool = option(
        False,
        "The column, by default messages, holds conversations: render them with the chat "
        "template, and store input_ids and labels.",
    )
    completion_column: str | None = option(
        None,
        "The column of completions, which follow the prompts in the column to encode. Only they "
        "are learned.",
        "C",
    )

    def prepare(self, context: Context) -> Sequence[Step]:
        asked = self._fields(context)
        # Ids are always made, since they are what is counted.
        made = ["input_ids", *(name for name in asked if name not in (*ORIGIN_FIELDS, "input_ids"))]
        given = {member.name: getattr(self, member.name) for member, _ in declared(self)}
        if self.chat:
            return [ChatEncoding(self.tokenizer, given, context.texts, asked, made)]
        if unused := changed(build(ChatOptions, given)):
            raise InputError(f"{next(iter(unused))} is for conversations: add chat")
        options = {m.name: given[m.name] for m, _ in declared(LoadOptions, EncodeOptions)}
        if asked:
            options["fields"] = made
        if self.truncation is None and self.max_length is not None:
            options["truncation"] = True
        purpose: Purpose = (
            "completion" if context.completes else "stream" if context.ids_only else None
        )
        use = Use(purpose, len(context.texts) > 1 and not context.completes, context.completes)
        encoder = ColumnEncoder(self.tokenizer, use, **options)
        fields = asked or encoder.options.fields
        encoding = Encoding(encoder, self.tokenizer, context.texts, fields, context.completes)
        return [encoding, _NumberOverflow()] if OVERFLOW in asked else [encoding]

    def _fields(self, context: Context) -> tuple[str, ...]:
        """The fields to store. With none, the encoder chooses."""
        asked = as_names(self.fields)
        if self.chat and not asked:
            needs_labels = self.train_on != "all" and not self.add_generation_prompt
            if context.format_ids_only and needs_labels:
                raise InputError(
                    f"{context.format_ids_only} stores ids alone, and would lose the labels: "
                    "choose parquet or arrow, or set train_on to all to learn every token"
                )
            asked = ("input_ids",) if context.format_ids_only else self.default_fields()
        elif context.completes and not asked and context.ids_only:
            if context.format_ids_only:
                raise InputError(
                    f"{context.format_ids_only} stores ids alone, and would lose the labels: "
                    "choose parquet or arrow, or set fields to input_ids to learn the prompts too"
                )
            asked = ("input_ids", "labels")
        if not context.ids_only:
            return asked
        others = [name for name in asked if name not in ("input_ids", "seq_lengths")]
        for name in others:
            if context.format_ids_only:
                fault = f"{context.format_ids_only} stores ids alone"
            elif name in _NOT_PER_TOKEN:
                fault = "packing stores ids alone, or fields with a value for each token"
            else:
                continue
            raise InputError(f"{fault}: leave {name!r} out of the fields")
        return ("input_ids", *others)


class _NumberOverflow(Step):
    """Makes overflowing rows refer to their document's number in the shard, not in its batch."""

    name: ClassVar = "encode"
    has_state: ClassVar = True

    def __init__(self) -> None:
        self._documents = 0

    def identity(self) -> dict[str, Any]:
        return {}

    def start(self) -> Step:
        return _NumberOverflow()

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        numbers = np.add(np.from_dlpack(batch[OVERFLOW].combine_chunks()), self._documents)
        self._documents = int(numbers[-1]) + 1
        column = arrays.integers(numbers, pa.int32())
        return [batch.set_column(batch.column_names.index(OVERFLOW), OVERFLOW, column)]
