"""Adds the tokens and labels of conversations."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...errors import InputError
from ...options import build, changed
from ...pipeline.chat.encode import ChatColumnEncoder
from ...pipeline.chat.options import ChatOptions
from ...pipeline.encode.columns import ColumnEncoder
from ...pipeline.encode.options import EncodeOptions
from ...tokenizer.sources import LoadOptions, load
from ..coverage import CUT_CHATS, CUT_FROM_CHATS, NOTHING_TO_LEARN
from .encoding import Encoding

# These columns take what `count` needs from `feed`. No schema has them, so they are not stored.
_TEXT, _CUT, _IDLE = "\0text", "\0cut", "\0idle"


class ChatEncoding(Encoding):
    """`given` are the options of `Encode`, and `made` the fields to compute."""

    holds_gil: ClassVar = True
    reads_structure = True
    column: str = "messages"

    def __init__(
        self,
        source: Any,
        given: Mapping[str, Any],
        texts: tuple[str, ...],
        fields: tuple[str, ...],
        made: Sequence[str],
    ) -> None:
        asked, encoding = build(ChatOptions, given), build(EncodeOptions, given)
        unused = changed(encoding).keys() - {"fields", "max_length"}
        if encoding.truncation is True and encoding.max_length is not None:
            unused.remove("truncation")
        if unused or len(texts) > 1:
            raise InputError(f"{min(unused, default='pair_column')} is not for chats: leave it out")
        loaded = load(source, build(LoadOptions, given))
        names = texts[0], given.get("completion_column")
        self._chats = ChatColumnEncoder(loaded, asked, made, encoding.max_length, *names)
        columns = self._chats.options.columns
        self.reads = tuple(filter(None, columns[1:]))
        self.needs = tuple(name for name in self.reads if name in columns.required().values())
        # What the job records and counts is that of the rendered text, with no token added.
        plain = ColumnEncoder(
            loaded.tokenizer, add_special_tokens=False, truncation=False, padding=False
        )
        plain.revision, plain.config_changes = loaded.revision, loaded.config_changes
        plain.options = plain.options._replace(fields=tuple(made))
        super().__init__(plain, source, (_TEXT,), fields)
        self._schema = self._chats.schema

    def identity(self) -> dict[str, Any]:
        """Return the settled options that shape the output, less those that are off."""
        settings = self._chats.options
        templates = repr((settings.template, settings.tool_template)).encode()
        options = {
            "chat": True,
            "fields": list(self.fields),
            **{key: name for key, name in settings.columns._asdict().items() if key != "column"},
            "chat_template": f"sha256:{hashlib.sha256(templates).hexdigest()[:16]}",
            "chat_template_kwargs": settings.variables,
            "chat_date": settings.date,
            "train_on": settings.train_on,
            "add_generation_prompt": settings.add_generation_prompt,
            "ignore": list(settings.ignore),
            "max_length": settings.max_length,
            "truncation_side": settings.max_length and settings.truncation_side,
            "split_special_tokens": settings.split_special_tokens,
        }
        return {name: value for name, value in options.items() if value}

    def chosen(self) -> dict[str, Any]:
        """Return the settled value of each option whose default depends on the day or the rest."""
        date = self._chats.options.date
        return {"fields": list(self.fields)} | ({"chat_date": date} if date else {})

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        names = self._chats.reads(batch.column_names)
        encoded = self._chats.encode({name: batch[name] for name in names})
        if encoded.sources is not None:
            batch = batch.take(arrays.integers(encoded.sources, pa.int32()))
        texts = encoded.texts
        idle = np.zeros(batch.num_rows, np.int8)
        idle[encoded.emptied + encoded.unanswered] = 1
        notes = {
            _TEXT: arrays.strings(texts.data, texts.starts, texts.valid),
            _CUT: arrays.integers(encoded.cut_tokens, pa.int64()),
            _IDLE: arrays.integers(idle, pa.int8()),
        }
        given = dict(zip(batch.column_names, batch.columns, strict=True))
        columns = given | encoded.columns | notes
        return [pa.Table.from_arrays(list(columns.values()), list(columns))]

    def count(self, batch: pa.Table, results: Sequence[pa.Table]) -> Mapping[str, int]:
        (table,) = results
        cut, idle = (np.from_dlpack(table[name].chunk(0)) for name in (_CUT, _IDLE))
        return {
            **super().count(table, results),
            CUT_CHATS: int(np.count_nonzero(cut)),
            CUT_FROM_CHATS: int(cut.sum()),
            NOTHING_TO_LEARN: int(np.count_nonzero(idle)),
        }
