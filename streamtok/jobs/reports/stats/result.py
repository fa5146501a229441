"""What `streamtok.stats` returns."""

from __future__ import annotations

import io
from dataclasses import dataclass

from .figures import OutputFigures

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Stats(OutputFigures):
    """The figures of a job's output, named as in `streamtok stats --json`. `str` gives tables."""

    def __repr__(self) -> str:
        """Return a short form with the folder and its numbers of documents and tokens."""
        return f"Stats({self.folder!r}, documents={self.documents}, tokens={self.tokens})"

    def __str__(self) -> str:
        """Return the tables that `streamtok stats` prints, as plain text."""
        from .tables import print_figures

        print_figures(self, text := io.StringIO(), _WIDTH)
        return "\n".join(map(str.rstrip, text.getvalue().splitlines()))
