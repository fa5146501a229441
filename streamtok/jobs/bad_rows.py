"""Finds the rows of a batch that a function refuses, and applies it to the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa

from ..corpus import Batch, Problem
from ..errors import RowError
from .steps.chain import UnplacedError

Result = TypeVar("Result")


def apply_to_good_rows(
    function: Callable[[pa.Table], Result], url: str, batch: Batch, skip: bool
) -> tuple[list[Result], list[Problem]]:
    """Apply a function that may raise `RowError` to the batch, or to its runs of good rows."""
    results = []
    problems: list[Problem] = []
    spans = [(0, batch.table.num_rows)]
    while spans and (skip or not problems):
        start, stop = spans.pop()
        try:
            if start < stop:
                results.append(function(batch.table.slice(start, stop - start)))
        except UnplacedError as error:
            if stop - start == 1:
                problems.append(Problem(url, batch.place(start), error.cause))
            else:
                spans += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        except RowError as error:
            row = start + error.row
            problems.append(Problem(url, batch.place(row), error.cause))
            spans += [(row + 1, stop), (start, row)]
    return results, problems
