"""The errors and warnings that streamtok gives. Each message names the cause and the remedy."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping

RESUME = "Finished shards are kept: run the same command again to go on"


class StreamtokError(Exception):
    """Base of every error that the user, and not a fault in streamtok, can fix."""


class TokenizerError(StreamtokError, ValueError):
    """A tokenizer file or stage is malformed, or cannot encode the text that it was given."""


class TokenizerFileError(TokenizerError, OSError):
    """A tokenizer's file cannot be found, read or written."""


class InputError(StreamtokError, ValueError):
    """Data or options cannot be used as given."""


class RowError(InputError):
    """One or more rows cannot be processed. `row` is the index of the first in its batch.

    Each layer that passes the error on adds its own offset to `row`, and names its file.

    `causes` has the cause by row, for this one and for any other that the same pass found. A job
    that skips bad rows then needs no further pass for those.
    """

    def __init__(self, row: int, cause: str) -> None:
        """Make the error of one row, which is then the only entry of `causes`."""
        super().__init__(row, cause)
        self.row = row
        self.cause = cause
        self.causes: Mapping[int, str] = {row: cause}

    @classmethod
    def of(cls, causes: Mapping[int, str]) -> RowError:
        """Return one error for `causes`, a cause by row index. Its message names the lowest row."""
        error = cls(first := min(causes), causes[first])
        error.causes = causes
        return error

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


class JobError(StreamtokError):
    """A job cannot go on: a worker died, storage failed, or another run holds the folder."""


class UnsupportedError(Exception):
    """The kernel cannot run a tokenizer, so the Python stages will. The message says why."""


_OUR_FRAMES = ("streamtok.", "functools")  # the second computes our cached properties


def warn(message: str) -> None:
    """Issue a warning that points at the line of the first caller outside streamtok."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
