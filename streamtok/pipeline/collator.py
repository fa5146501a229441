"""`streamtok.collator`: rows of ids to the tensors that a causal language model takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import InputError
from .encode.fields import IGNORED
from .pack.documents import ranges, starts_of
from .pack.loss_masks import LABELS, LOSS_COLUMNS, learned_tokens

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TRUNCATED = "If the trainer truncates rows, as SFTTrainer does, give it max_length=None"


def collator() -> Collator:
    """Return a function that turns rows into PyTorch tensors in which no document sees another.

        Trainer(model, arguments, train_dataset=packed, data_collator=streamtok.collator())
        DataLoader(rows, batch_size=8, collate_fn=streamtok.collator())

    It takes packed rows, unpacked rows and windows, of lists, NumPy arrays or tensors. The result
    is for `model(**batch)`: `input_ids` and `labels`, padded on the right to the longest row, and
    what tells a `transformers` model where each document ends. Labels are not shifted. Rows with
    neither labels nor a loss mask are learned whole.

    A row counts as packed if it has `seq_lengths` or `position_ids`. The `Trainer` of
    `transformers` removes the first, so pack plain text for it with `position_ids=True`. Packed
    rows do not suit models with recurrent or convolutional layers, or with ALiBi.
    """
    return Collator()


@dataclass(frozen=True)
class Collator:
    """Turns a list of rows into a batch of PyTorch tensors. `collator` makes one."""

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Return the rows padded into tensors for `model(**batch)`, or raise `InputError`."""
        try:
            import torch
        except ImportError:
            raise InputError("the collator makes PyTorch tensors: pip install torch") from None
        if isinstance(rows, Mapping) or len(rows) == 0:
            raise InputError("the collator takes a list of one or more rows: set a batch size")
        return {
            name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
            for name, value in _collated([_read(row) for row in rows]).items()
        }


class _LabelledRow(NamedTuple):
    """One row's ids and labels without padding, and the lengths of its documents."""

    ids: NDArray[Any]
    labels: NDArray[Any]
    seq_lengths: NDArray[np.int64] | None  # None if the row is not packed


def _collated(rows: Sequence[_LabelledRow]) -> dict[str, Any]:
    """Pad rows into a batch, and return the model's keyword arguments as NumPy arrays."""
    lengths = np.array([len(row.ids) for row in rows])
    width = max(int(lengths.max()), 1)
    is_token = np.arange(width) < lengths[:, None]
    # Any id serves as padding, which no token attends to and no label names.
    ids, labels = np.zeros(is_token.shape, np.int64), np.full(is_token.shape, IGNORED, np.int64)
    for at, row in enumerate(rows):
        ids[at, : len(row.ids)], labels[at, : len(row.ids)] = row.ids, row.labels
    if all(row.seq_lengths is None for row in rows):
        return {"input_ids": ids, LABELS: labels, "attention_mask": is_token.astype(np.int64)}

    # A row's padding is one more document, since `transformers` looks for the borders of documents
    # only if it gets no attention mask, and keeps no cache.
    each = (
        np.append(length if row.seq_lengths is None else row.seq_lengths, width - length)
        for row, length in zip(rows, lengths, strict=True)
    )
    sizes = np.concatenate([*each])
    sizes = sizes[sizes > 0]
    positions = ranges(np.zeros_like(sizes), sizes).reshape(ids.shape)
    labels[positions == 0] = IGNORED
    borders, longest = starts_of(sizes).astype(np.int32), int(sizes.max())
    return {
        # Flash attention takes the borders from these four. The first must stay first: for an
        # iterable dataset, `accelerate` cuts every tensor to the length of the batch's first.
        "cu_seq_lens_q": borders,
        "cu_seq_lens_k": borders,
        "max_length_q": longest,
        "max_length_k": longest,
        "input_ids": ids,
        LABELS: labels,
        "position_ids": positions,
        # With this, a convolutional or recurrent layer keeps documents apart, or says it cannot.
        "seq_idx": np.arange(len(sizes), dtype=np.int32).repeat(sizes).reshape(ids.shape),
        "use_cache": False,
    }


def _read(row: Mapping[str, Any]) -> _LabelledRow:
    """Check one input row, and return its ids, labels and document lengths without padding."""
    if not isinstance(row, Mapping) or row.get("input_ids") is None:
        raise InputError(
            "a row has no input_ids: tokenize first, with `streamtok.encoder` or `chat_encoder`, "
            "and filter out null rows"
        )
    names = ("input_ids", "attention_mask", "position_ids", *LOSS_COLUMNS)
    columns = {name: _numbers(row, name) for name in names if name in row}
    for name, values in columns.items():
        if len(values) != len(columns["input_ids"]):
            raise InputError(
                f"a row has {len(columns['input_ids'])} ids but {len(values)} values in {name!r}: "
                f"correct that column, or remove it. {_TRUNCATED}"
            )
    if (mask := columns.get("attention_mask")) is not None and not mask.all():
        columns = {name: values[mask != 0] for name, values in columns.items()}
    ids = columns["input_ids"]
    labels = columns.get(LABELS, ids)
    if len(ids) and {ids.dtype.kind, labels.dtype.kind} - {"i", "u"}:
        raise InputError("input_ids and labels must hold whole numbers")
    if masks := {name: values for name, values in columns.items() if name in LOSS_COLUMNS}:
        labels = np.where(learned_tokens(masks), labels.astype(np.int64), IGNORED)
    return _LabelledRow(ids, labels, _seq_lengths(row, len(ids), columns.get("position_ids")))


def _seq_lengths(
    row: Mapping[str, Any], tokens: int, positions: NDArray[Any] | None
) -> NDArray[np.int64] | None:
    """Return the length of each document in a packed row of `tokens` ids, or None if unpacked.

    The lengths come from the row's `seq_lengths`, or else from where its `positions` start anew.
    Raises `InputError` if `seq_lengths` do not add up to `tokens`.
    """
    if "seq_lengths" in row:
        lengths = _numbers(row, "seq_lengths").astype(np.int64)
        if lengths.sum() != tokens or (lengths < 0).any():
            raise InputError(
                f"a packed row has {tokens} ids, but its seq_lengths add up to {lengths.sum()}. "
                f"{_TRUNCATED}"
            )
        return lengths
    if positions is None:
        return None
    return np.diff(np.flatnonzero(np.diff(positions) != 1) + 1, prepend=0, append=tokens)


def _numbers(row: Mapping[str, Any], name: str) -> NDArray[Any]:
    """Return the field `name` of a row as a flat NumPy array, or raise `InputError`."""
    value = row[name]
    values = np.asarray(value.cpu() if hasattr(value, "cpu") else value)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise InputError(f"{name!r} must be a flat list of numbers in each row, for a causal model")
    return values
