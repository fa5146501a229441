"""Finds where the records in a block of bytes begin and end.

Each function has a kernel version and a Python one. kernel/read/records.h defines the records.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ..buffers import Padded, unpadded

if kernel.AVAILABLE:
    from ...kernel import _native

# A row for each record: its start, its stop, and how many lines lie before it.
Spans = NDArray[np.uint32]

_SPACES = b" \t\v\f"
_BETWEEN_VALUES = re.compile(rb"[\s,]*")
_WORD_END = re.compile(rb'[\s,[\]{"]')
_STRUCTURE = re.compile(rb'\\+"?|["[\]{}]')


class Cut(NamedTuple):
    """The whole records that were found in a block of bytes."""

    spans: Spans
    taken: int  # the bytes before a record that is not yet whole
    # Whether those bytes end inside a top-level JSON array.
    in_array: bool = False


def count_lines(data: Padded) -> int:
    """Return the number of line feeds in the data."""
    return _native.read.count_lines(data) if kernel.AVAILABLE else unpadded(data).count(b"\n")


def cut_lines(data: Padded) -> Spans:
    """Return the span of each line that is not blank, without its line ending."""
    if kernel.AVAILABLE:
        return _native.read.cut_lines(data)[0].reshape(-1, 3)
    spans, start = [], 0
    for number, line in enumerate(unpadded(data).splitlines(keepends=True)):
        if not line.isspace():
            spans.append((start, start + len(line.rstrip(b"\r\n")), number))
        start += len(line)
    return np.array(spans, np.uint32).reshape(-1, 3)


def cut_separated(data: Padded, separator: bytes, last: bool) -> Cut:
    """Find the texts between separators, without blank lines around them.

    Text after the final separator counts only if this is the `last` block of the file.
    """
    if kernel.AVAILABLE:
        spans, taken, _ = _native.read.cut_separated(data, separator, last)
        return Cut(spans.reshape(-1, 3), taken)
    text, bounds, start = unpadded(data), [], 0
    for piece in text.split(separator)[: None if last else -1]:
        if piece.strip():
            before, after = piece[: -len(piece.lstrip())], piece[len(piece.rstrip()) :]
            first = start + len(before.rstrip(_SPACES))
            bounds.append((first, start + len(piece) - len(after.lstrip(_SPACES))))
        start += len(piece) + len(separator)
    return Cut(_with_lines(text, bounds), min(start, len(text)))


def cut_values(data: Padded, in_array: bool) -> Cut:
    """Find the whole JSON values in the data, taking a top-level array's items one by one.

    `in_array` says whether the data begins inside such an array.
    """
    if kernel.AVAILABLE:
        spans, taken, in_array = _native.read.cut_values(data, in_array)
        return Cut(spans.reshape(-1, 3), taken, in_array)
    text, bounds, at = unpadded(data), [], 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (at := gap.end()) < len(text):
        if text.startswith(b"]" if in_array else b"[", at):
            in_array, at = not in_array, at + 1
        elif stop := _end_of_value(text, at):
            bounds.append((at, stop))
            at = stop
        else:
            break
    return Cut(_with_lines(text, bounds), at, in_array)


def _end_of_value(text: bytes, start: int) -> int | None:
    """Return the end of the JSON value that begins at `start`, or None if it is incomplete."""
    if text[start] not in b'{["':
        end = _WORD_END.search(text, start + 1)
        return end.start() if end else None
    depth, in_string = 0, False
    for found in _STRUCTURE.finditer(text, start):
        token = found[0]
        if token.endswith(b'"'):
            in_string ^= len(token) % 2 == 1
        elif not in_string:
            depth += (token in b"[{") - (token in b"]}")
        if not depth and not in_string:
            return found.end()
    return None


def _with_lines(text: bytes, bounds: Iterable[tuple[int, int]]) -> Spans:
    """Convert (start, stop) pairs to spans, by adding the number of lines before each."""
    spans, line, counted = [], 0, 0
    for start, stop in bounds:
        line += text.count(b"\n", counted, start)
        counted = start
        spans.append((start, stop, line))
    return np.array(spans, np.uint32).reshape(-1, 3)
