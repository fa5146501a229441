"""Finds the rows of a batch that a function refuses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from ...adapters.text_arrays import is_text, whole_texts
from ...corpus.interface import NOT_UTF8
from ...errors import RowError
from ...pipeline.rows import Rows

# A try takes this many times the rows that the last one got through before it failed.
_LOOK_AHEAD = 8


def refused_rows(function: Callable[[Rows], object], rows: Rows) -> dict[int, str]:
    """Return the cause for each row that the function refuses, by calling it on slices.

    A function that names only its first bad row costs one short call for each.
    """
    causes: dict[int, str] = {}
    at, count = 0, _LOOK_AHEAD
    while at < len(rows):
        try:
            function(rows.take(np.arange(at, min(at + count, len(rows)))))
        except RowError as error:
            causes.update((at + row, cause) for row, cause in error.causes.items())
            passed = max(error.causes) + 1
            at, count = at + passed, _LOOK_AHEAD * passed
        else:
            at, count = at + count, 2 * count
    return causes


def invalid_utf8(rows: Rows, names: Iterable[str]) -> dict[int, str]:
    """Return the cause for each row in which one of these columns is not UTF-8."""
    causes = {}
    for name in names:
        if name in rows.columns and is_text(rows.columns[name].type):
            texts = whole_texts(rows.columns[name])
            data, valid = texts.data.data, texts.valid
            for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
                try:
                    str(data[start:stop], "utf-8")
                except UnicodeDecodeError:
                    if valid is None or valid[row]:
                        causes[row] = NOT_UTF8
    return causes
