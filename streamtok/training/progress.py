"""Shows how far training has come, on standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..terminal import ProgressBar

# Called with a stage's name, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Ignore a report of progress. It is the `Progress` function that shows nothing."""
    pass


def json_lines(stage: str, done: int, total: int | None) -> None:
    """Write a report of progress to standard error as a line of JSON."""
    print(json.dumps({"stage": stage, "current": done, "total": total or 0}), file=sys.stderr)


def in_kilobytes(progress: Progress, stage: str) -> Callable[[int, int | None], None]:
    """Return a function that takes bytes done and in all, and reports them as kB of `stage`."""
    return lambda done, size: progress(stage, done // 1000, size and size // 1000)


@contextmanager
def progress_bars(wanted: bool, logs: bool = False) -> Iterator[Progress]:
    """Give a `Progress` function that draws a bar if `wanted` and standard error is a terminal.

    Elsewhere it writes log lines if `logs`, and otherwise nothing.
    """
    if not (wanted and sys.stderr and (logs or sys.stderr.isatty())):
        yield silent
        return
    with ProgressBar() as bar:

        def show(stage: str, done: int, total: int | None) -> None:
            """Update the bar with a stage's progress."""
            detail = f"{done:,} of {total:,}" if total else f"{done:,}"
            bar.update(stage, done / total if total else None, detail)

        yield show
