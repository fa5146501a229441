"""Hashes the key of each row, to the same value in whichever format the row was stored."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .. import kernel
from ..adapters.text_arrays import is_text, whole_texts
from ..corpus.schemas import plain_type
from ..engine.interface import Texts, texts_of
from ..errors import InputError

if kernel.AVAILABLE:
    from ..kernel import _native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..adapters.arrays import Column


def key_texts(column: Column, described: str) -> Texts:
    """Return a column of text, integers or booleans as text, the way a CSV file has them.

    Raises `InputError` for any other type. `described` names the column in that error.
    """
    kind = plain_type(column.type)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        column = column.cast(pa.string())
    elif not is_text(kind):
        raise InputError(
            f"{described} holds {kind}, which formats write in different ways: "
            "choose a column of text or of whole numbers"
        )
    return whole_texts(column)


def is_blank(texts: Texts) -> NDArray[np.bool_]:
    """Return for each row whether it is null or empty."""
    empty: NDArray[np.bool_] = texts.starts[1:] == texts.starts[:-1]
    return empty if texts.valid is None else empty | ~texts.valid


def xxh64(texts: Texts) -> NDArray[np.uint64]:
    """Return the XXH64 of each row. A null has that of empty text."""
    if not kernel.AVAILABLE:
        from xxhash import xxh64_intdigest

        return np.fromiter(map(xxh64_intdigest, _rows(texts)), np.uint64)
    hashes = _native.hashes.xxh64(texts.data, texts.starts)
    if texts.valid is not None:  # Arrow lets a null cover any bytes
        hashes[~texts.valid] = xxh64(texts_of([b""]))
    return hashes


def xxh128(texts: Texts) -> NDArray[np.uint64]:
    """Return the low and the high half of each row's XXH3-128. A null has those of empty text."""
    if not kernel.AVAILABLE:
        from xxhash import xxh3_128_digest

        digests = np.frombuffer(b"".join(map(xxh3_128_digest, _rows(texts))), ">u8")
        return digests.reshape(-1, 2)[:, ::-1].astype(np.uint64)
    hashes = _native.hashes.xxh128(texts.data, texts.starts).reshape(-1, 2)
    if texts.valid is not None:
        hashes[~texts.valid] = xxh128(texts_of([b""]))
    return hashes


def _rows(texts: Texts) -> Iterator[Any]:
    """Yield the bytes of each row, and empty bytes for a null."""
    data = texts.data.data
    for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
        yield data[start:stop] if texts.valid is None or texts.valid[row] else b""
