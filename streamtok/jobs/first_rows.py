"""Runs a job's first steps on its first rows, to learn which columns they make."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from .parts import Reader
from .steps.base import Step
from .timers import Timers
from .units import Unit
from .worker import pipeline_of


def first_result(
    steps: Sequence[Step], count: int, reader: Reader, units: Sequence[Unit]
) -> pa.Table | None:
    """Return the first table with rows that the first `count` steps make of these units.

    The steps get the very batches that they get in the job.
    """
    pipeline = pipeline_of(reader, steps, Timers(), count)
    in_order = sorted(units, key=lambda unit: (unit.spans[0].file.url, unit.section.first_part))
    with closing(pipeline.parts(iter(in_order), inline=True)) as parts:
        results = (made for part in parts for block in part.results() for made in block)
        return next((table for made in results for table in made.tables if len(table)), None)
