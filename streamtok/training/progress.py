"""Shows how far training has come, on standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with a stage's name, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    pass


def json_lines(stage: str, done: int, total: int | None) -> None:
    print(json.dumps({"stage": stage, "current": done, "total": total or 0}), file=sys.stderr)


@contextmanager
def progress_bars(wanted: bool) -> Iterator[Progress]:
    """Draw a bar for each stage, if standard error is a terminal."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield silent
        return
    from rich import progress
    from rich.console import Console

    tasks: dict[str, progress.TaskID] = {}
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    # No thread redraws the bars, since workers may be forked while they show.
    with progress.Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bars:

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total, refresh=True)

        yield show
