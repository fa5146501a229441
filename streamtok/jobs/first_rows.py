"""Runs a job's first steps on its first rows, to learn which columns they make."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from ..corpus import Source
from .parts import Piece, Reader
from .steps.base import Step
from .steps.holdout import Side
from .timers import Timers
from .units import Span, Unit
from .worker import pipeline_of


def first_result(steps: Sequence[Step], reader: Reader, sources: list[Source]) -> pa.Table | None:
    """Return the first table that has rows. Both sides of a holdout get the same."""
    steps = [step for step in steps if not isinstance(step, Side)]
    pipeline = pipeline_of(reader, steps, Timers(), len(steps))
    for file, layout in sources:
        for section in layout.sections:
            with closing(reader.read(Unit((Span("", file, layout.columns, section),)))) as events:
                for piece in (event for event in events if isinstance(event, Piece)):
                    for made in pipeline.results_of(piece)[0]:
                        for table in filter(len, made.tables):
                            return table
    return None
