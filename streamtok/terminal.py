"""Messages and the progress bar, on standard error."""

from __future__ import annotations

import re
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 10.0


class ProgressBar:
    """Shows progress as a bar on a terminal, and elsewhere as a log line every ten seconds.

    Each step has a line of its own, which never goes back. It starts no thread, so the process can
    still fork safely.
    """

    def __init__(self, quiet: bool = False, start: str = "Starting") -> None:
        """Prepare a bar that, on a terminal, shows `start` until the first step begins."""
        self._quiet, self._start = quiet, start
        self._on_terminal = sys.stderr.isatty()
        self._bar: Progress | None = None
        self._title, self._fraction = "", 0.0
        self._due = time.monotonic() + (0 if self._on_terminal else _LOG_SECONDS)

    def update(self, title: str, fraction: float | None, detail: str) -> None:
        """Show how far the step called `title` has come. `fraction` is None if that is unknown.

        It does nothing if quiet, or if the last update was too recent. On a terminal, a new
        title is always shown.
        """
        now, is_new = time.monotonic(), title != self._title
        if self._quiet or (now < self._due and not (is_new and self._on_terminal)):
            return
        self._fraction = max(fraction or 0, 0 if is_new else self._fraction)
        fraction = None if fraction is None else self._fraction
        if self._on_terminal:
            self._draw(title, fraction, detail)
        else:
            say(f"{title}: {'' if fraction is None else f'{fraction:.0%}, '}{detail}")
        self._title = title
        self._due = now + (_REDRAW_SECONDS if self._on_terminal else _LOG_SECONDS)

    def __enter__(self) -> ProgressBar:
        """Return the bar, which on a terminal now shows its starting title, unless quiet."""
        if self._on_terminal:
            self.update(self._start, None, "")
        return self

    def __exit__(self, *failure: object) -> None:
        """Erase the bar, if one was drawn."""
        if self._bar:
            self._bar.stop()

    def _draw(self, title: str, fraction: float | None, detail: str) -> None:
        """Redraw the bar. A new title adds a line, and completes that of the step before."""
        bar = self._bar = self._bar or _start_bar()
        if title != self._title:
            if self._title == self._start:
                bar.remove_task(bar.task_ids[-1])
            elif bar.task_ids:
                bar.update(bar.task_ids[-1], total=1, completed=1, detail="")
            bar.add_task(title, total=None, detail="")
        shown = {} if fraction is None else {"total": 1, "completed": fraction}
        bar.update(bar.task_ids[-1], **shown, detail=printable(detail), refresh=True)  # type: ignore[arg-type]


def _start_bar() -> Progress:
    """Start and return a `rich` bar on standard error, drawn on request and erased at the end."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.start()
    return bar


# Controls (but for the line feed), overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text with control characters escaped, but for line feeds.

    A file name or data then cannot command the terminal.
    """
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    """Print a message on standard error, with control characters escaped."""
    print(printable(message), file=sys.stderr, flush=True)
