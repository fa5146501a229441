"""Ends the documents of a mix with the EOS, where their source was encoded without one."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...errors import RowError
from ...options import option
from ...pipeline.counts import Counts
from ...pipeline.encode.markers import engine_without
from ...pipeline.encode.options import token_or_id
from ...pipeline.encode.special_tokens import AUTO, NONE, no_eos, template_ends, token_id
from ...shards.formats.labels import IGNORED, LABELS, loss_values
from ...shards.reading.ends import has_open_ends, holds_chats, lacks_eos, named_eos
from ...shards.reading.folder import JobFolder
from ...tokenizer import Tokenizer
from ...tokenizer.loaders.defaults import Defaults
from .columns import FIELD_TYPES

# In other fields, the EOS has the value of the token before it.
_OF_THE_EOS = {
    "offset_mapping": (0, 0),
    "special_tokens_mask": 1,
    "word_ids": None,
    "sequence_ids": None,
}


@dataclass(frozen=True)
class MixEos:
    """The option that chooses the EOS of a mix."""

    eos: str | int | None = option(
        None,
        "The token to end the documents of sources that lack it: its text, its id, auto for the "
        "one that their tokenizer's config named, or none. Default: auto for packed rows, for "
        "formats that store ids alone, and where another source has its EOS; otherwise none.",
        "TOKEN",
        parse=token_or_id,
    )

    def settle(self, folders: Sequence[JobFolder], is_stream: bool) -> list[int | None]:
        """Return the EOS id to add to each source's documents, or None where none is added.

        `is_stream` says that the mix is packed, or that its format stores ids alone.

        Raises `InputError` if a source needs one, and none is known.
        """
        if self.eos is None:
            some_end = any("eos" in f.manifest.options or holds_chats(f) for f in folders)
            wanted = [(is_stream or some_end) and has_open_ends(folder) for folder in folders]
        else:
            wanted = [self.eos != NONE and not holds_chats(folder) for folder in folders]
        if not any(wanted):
            return [None] * len(folders)
        tokenizer, id = folders[0].tokenizer, named_eos(folders)
        named = None if id is None else tokenizer.id_to_token(id)
        asked = AUTO if self.eos is None and named else self.eos
        eos = token_id(tokenizer, Defaults(token=lambda role: named), "eos", asked)
        lacking = [want and lacks_eos(f, eos) for f, want in zip(folders, wanted, strict=True)]
        if eos is None and any(lacking):
            raise no_eos(tokenizer, "stream")
        return [eos if lacks else None for lacks in lacking]


class EosAdder:
    """Appends the EOS to each document, and spells it as text where a document mentions it."""

    def __init__(self, tokenizer: Tokenizer, eos: int, loss_columns: Collection[str]) -> None:
        """Look up the special tokens, and the ids that spell the EOS as plain text."""
        self._loss_columns = tuple(loss_columns)
        self._eos, self._token = eos, tokenizer.id_to_token(eos) or ""
        added = tokenizer.get_added_tokens_decoder().items()
        self._specials = [id for id, token in added if token.special]
        self._bos = template_ends(tokenizer).bos
        engine = engine_without(tokenizer._current().compiled.pipeline, [eos])
        self._spelling = np.array(engine.encode_ids(self._token, False) or [eos])
        self._strings = {id: tokenizer.id_to_token(id) for id in (eos, *self._spelling.tolist())}

    def ended(self, batch: pa.Table, counts: Counts) -> pa.Table:
        """Return the documents with their EOS, in every column that has a value for each token.

        Raises `RowError` for a document that seems to be marked up with the EOS already.
        """
        ids, lengths = IdRows.of(batch["input_ids"].combine_chunks())
        lasts = np.cumsum(lengths) - 1
        inner = self._inner_places(ids, lasts)
        self._refuse_markup(ids, lasts, lengths, inner)
        counts.marker_rows += len(np.unique(np.searchsorted(lasts, inner)))
        # Each token is repeated once for every new token that takes its values in other columns.
        repeats = np.ones(len(ids), np.int64)
        repeats[inner] = len(self._spelling)
        unended = ids[lasts] != self._eos
        repeats[lasts[unended]] += 1
        ends = np.cumsum(repeats)
        sources, starts = np.repeat(np.arange(len(ids)), repeats), np.append(0, ends[lasts])
        new_ids, added = ids[sources], starts[1:][unended] - 1
        new_ids[ends[inner, None] - np.arange(len(self._spelling), 0, -1)] = self._spelling
        new_ids[added] = self._eos
        own = {name: arrays.one_array(batch[name]) for name in self._loss_columns}
        loss, columns = loss_values(own, own, lengths), {}
        for name in batch.schema.names:
            column, kind = batch[name], FIELD_TYPES.get(name)
            if name in loss:
                flat = loss[name][sources]
                if name == LABELS:
                    _relabel(flat, ids[sources], new_ids)
                items = arrays.integers(flat, column.type.value_type)
                column = arrays.lists(column.type, items, starts, None)
            elif column.type == kind and name != LABELS and pa.types.is_list(kind):
                values = self._values(name, column.combine_chunks(), sources, new_ids, added)
                column = arrays.lists(kind, values, starts, None)
            elif column.type == kind and name == "length":
                column = arrays.integers(np.diff(starts).astype(np.int32), kind)
            columns[name] = column
        return pa.table(columns, metadata=batch.schema.metadata)

    def _inner_places(self, ids: NDArray[Any], lasts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the indices in `ids` of each EOS that is neither first nor last in its document.

        `lasts` has the index of each document's last token. There are none unless the EOS is a
        special token.
        """
        found = np.flatnonzero(ids == self._eos) if self._eos in self._specials else lasts[:0]
        inner: NDArray[np.int64] = np.setdiff1d(found, np.concatenate([[0], lasts, lasts + 1]))
        return inner

    def _refuse_markup(
        self, ids: NDArray[Any], lasts: NDArray[Any], lengths: NDArray[Any], inner: NDArray[Any]
    ) -> None:
        """Raise `RowError` for a document whose inner EOS seems meant as a mark, not as text.

        That is one that also ends with the EOS, or begins with a special token after any BOS.
        `lasts` and `inner` are the indices in `ids` of the last tokens and of each inner EOS.
        """
        rows = np.unique(np.searchsorted(lasts, inner))
        firsts = lasts[rows] + 1 - lengths[rows]
        firsts += ids[firsts] == self._bos
        marked = np.isin(ids[firsts], self._specials) | (ids[lasts[rows]] == self._eos)
        for row in rows[marked][:1]:
            raise RowError(
                int(row),
                f"the document has {self._token!r} within it, and seems to be marked up already: "
                "mix with --eos none, or encode that source with --eos",
            )

    def _values(
        self,
        name: str,
        column: pa.Array,
        sources: NDArray[np.int64],
        ids: NDArray[Any],
        added: NDArray[np.int64],
    ) -> pa.Array:
        """Return the field `name`'s value for each of the new `ids`, as one flat array.

        `sources` has the index in the old `column` of each token's value. The tokens at `added` are
        the appended EOS.
        """
        if name == "input_ids":
            return arrays.integers(ids.astype(np.int32, copy=False), pa.int32())
        values = column.flatten()
        if name == "tokens":
            pairs = zip(ids.tolist(), values.take(sources).to_pylist(), strict=True)
            return pa.array([self._strings.get(id, old) for id, old in pairs], pa.string())
        if name in _OF_THE_EOS:
            sources = sources.copy()
            sources[added] = len(values)
            values = pa.concat_arrays([values, pa.array([_OF_THE_EOS[name]], values.type)])
        return values.take(arrays.integers(sources, pa.int64()))


def _relabel(labels: NDArray[Any], old_ids: NDArray[Any], new_ids: NDArray[Any]) -> None:
    """Update `labels` in place where ids changed: to the new id, or else to `IGNORED`.

    A token gets its new id only if its label was its old id.
    """
    new = np.flatnonzero(old_ids != new_ids)
    labels[new] = np.where(labels[new] == old_ids[new], new_ids[new], IGNORED)
