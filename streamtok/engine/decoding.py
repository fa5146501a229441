"""Decodes many rows of ids at once.

The kernel runs any chain of this form, in which every part is optional:

    decoders of single tokens;  ByteFallback, edits;  Fuse, edits
    decoders of single tokens;  ByteLevel, edits

where an edit is Strip, Metaspace, or Replace of a string. What happens to single tokens is worked
out here for the whole vocabulary, by the Python decoders themselves. Other chains run in Python.
"""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..decoders import ByteFallback, ByteLevel, Decoder, Fuse, Metaspace, Replace, Sequence, Strip
from ..decoders.base import TokenwiseDecoder
from ..decoders.byte_tokens import FALLBACK_BYTES, byte_level_bytes
from ..errors import UnsupportedError
from .interface import Texts
from .threads import most_threads

if TYPE_CHECKING or kernel.AVAILABLE:
    from ..kernel._native import decode as native

# Tables have a slot for every id up to the largest, so they are for vocabularies with few holes.
_MAX_HOLES = 1 << 20

_PLACES = [(False, False), (True, False), (False, True), (True, True)]  # (first, last)


class BatchDecoder:
    """Decodes rows of ids, on the kernel if it can run the decoder. Threads may share it."""

    def __init__(
        self, token_strings: Mapping[int, str], special_ids: frozenset[int], decoder: Decoder | None
    ) -> None:
        """Compile the decoder for the kernel, or note in `reason` why Python must run it."""
        self._strings = token_strings
        self._special_ids = special_ids
        self._decoder = _Spaced() if decoder is None else decoder
        self._native: native.Decoder | None = None
        self.reason: str | None = None  # why this is not the kernel
        try:
            self._native = _compile(token_strings, special_ids, self._decoder)
        except UnsupportedError as error:
            self.reason = str(error)

    @property
    def name(self) -> Literal["kernel", "python"]:
        """Which engine decodes: "kernel" or "python"."""
        return "python" if self._native is None else "kernel"

    def decode(
        self,
        ids: NDArray[np.int32] | NDArray[np.int64],
        starts: NDArray[np.int64],
        skip_special_tokens: bool,
    ) -> Texts:
        """Decode a batch into UTF-8, leaving out unknown ids.

        Row i has the ids from `starts[i]` to `starts[i + 1]`.
        """
        if self._native is not None:
            aligned = np.require(ids, requirements=["C", "A"])
            return Texts(*self._native.decode(aligned, starts, bool(skip_special_tokens)))
        rows = [
            self.decode_row(ids[start:end], skip_special_tokens).encode()
            for start, end in pairwise(starts.tolist())
        ]
        data = np.frombuffer(b"".join(rows), np.uint8)
        return Texts(data, np.cumsum([0, *map(len, rows)], dtype=np.int64))

    def decode_row(self, ids: array[int] | NDArray[Any], skip_special_tokens: bool) -> str:
        """Return the text of a row of ids, less unknown ones; in Python if the kernel cannot."""
        row = ids.tolist()
        if (text := self.decode_list(row, skip_special_tokens)) is not None:
            return text
        strings = self._strings
        skipped = self._special_ids if skip_special_tokens else frozenset()
        return self._decoder.decode(
            [strings[id] for id in row if id in strings and id not in skipped]
        )

    def decode_list(self, row: Any, skip_special_tokens: bool) -> str | None:
        """Return the text of a list of 32-bit `int`s, decoded by the kernel.

        Return None for any other kind of row, or if the kernel does not run this decoder.
        """
        decoder = self._native
        return None if decoder is None else decoder.decode_list(row, bool(skip_special_tokens))

    def decode_lists(self, rows: list[Any], skip_special_tokens: bool) -> list[str] | None:
        """Like `decode_list` for many rows, on threads. Return None if any row would give None."""
        if self._native is None:
            return None
        threads = min(most_threads(), len(rows)) if len(rows) > 1 else 1
        return self._native.decode_lists(tuple(rows), bool(skip_special_tokens), threads)


class _Spaced(TokenwiseDecoder):
    """Joins tokens with spaces, as a tokenizer without a decoder does."""

    _minds_first = True

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Put a space before each token, or return the tokens unchanged if `first` is true."""
        return tokens if first else [" " + token for token in tokens]


class _DecoderPlan(NamedTuple):
    """A decoder's steps, grouped by what the kernel applies them to."""

    on_tokens: list[TokenwiseDecoder]
    byte_fallback: bool
    on_pieces: list[TokenwiseDecoder]  # on runs of bytes, and on the tokens between them
    byte_level: bool
    on_rows: list[Decoder]


def _steps(decoder: Decoder) -> Iterator[Decoder]:
    """Yield a decoder's steps, with sequences flattened."""
    if isinstance(decoder, Sequence):
        for step in decoder:
            yield from _steps(step)
    else:
        yield decoder


def _arrange(decoder: Decoder) -> _DecoderPlan:
    """Group a decoder's steps into the form that the module's docstring gives."""
    steps = deque(_steps(decoder))

    def take_tokenwise() -> list[TokenwiseDecoder]:
        """Remove and return the leading steps that rewrite single tokens."""
        taken = []
        while steps and isinstance(step := steps[0], TokenwiseDecoder):
            taken.append(step)
            steps.popleft()
        return taken

    def take(kind: type[Decoder]) -> bool:
        """Remove the next step if it is of this class, and return whether it was."""
        return bool(steps and isinstance(steps[0], kind) and steps.popleft())

    on_tokens = take_tokenwise()
    byte_fallback = take(ByteFallback)
    on_pieces = take_tokenwise()
    byte_level = not byte_fallback and take(ByteLevel)
    # The next step, if any, is Fuse, or one that is refused for being no edit.
    on_rows = [step for step in steps if not isinstance(step, Fuse)]
    return _DecoderPlan(on_tokens, byte_fallback, on_pieces, byte_level, on_rows)


def _edit(step: Decoder, first: bool) -> native.Edit:
    """Return the kernel's form of a decoder that edits text, or raise `UnsupportedError`.

    `first` says that the edited text starts the row, where `Metaspace` deletes its replacement
    character if a prefix is in use.
    """
    match step:
        case Strip():
            return native.Edit.strip(step.content, step.start, step.stop)
        case Metaspace():
            return native.Edit.replace(step.replacement, step._space(first))
        case Replace() if step._pattern.source and not step._pattern.is_regex:
            return native.Edit.replace(step._pattern.source, step.content)
    raise UnsupportedError(f"the kernel cannot run {step!r} at its place in the decoder")


def _compile(
    strings: Mapping[int, str], special_ids: frozenset[int], decoder: Decoder
) -> native.Decoder:
    """Build the kernel's decoder, or raise `UnsupportedError` with the reason."""
    if not kernel.AVAILABLE:
        raise UnsupportedError("the kernel is not built")
    chain = _arrange(decoder)
    first_run_edits = [_edit(step, first=True) for step in chain.on_pieces]
    run_edits = [_edit(step, first=False) for step in chain.on_pieces]
    row_edits = [_edit(step, first=True) for step in chain.on_rows]

    size = max(strings, default=-1) + 1
    if size - len(strings) > _MAX_HOLES:
        raise UnsupportedError("the ids of the vocabulary lie too far apart for a table")
    kinds = np.zeros(size, np.uint8)
    kinds[np.fromiter(strings, np.int64, len(strings))] = native.ORDINARY
    kinds[[id for id in special_ids if id in strings]] = native.SPECIAL
    tokens = [strings.get(id, "") for id in range(size)]

    tokenwise = chain.on_tokens + chain.on_pieces
    minds_first = any(step._minds_first for step in tokenwise)
    minds_last = any(step._minds_last for step in tokenwise)
    places = [(first and minds_first, last and minds_last) for first, last in _PLACES]
    tables = {place: _token_bytes(chain, tokens, *place) for place in dict.fromkeys(places)}
    byte_ids = tables[False, False][1]
    if any(ids != byte_ids for _, ids in tables.values()):
        raise UnsupportedError("whether a token is a byte depends on its place in the text")
    kinds[byte_ids] |= native.BYTE
    return native.Decoder(
        kinds,
        [data for data, _ in tables.values()],
        [list(tables).index(place) for place in places],
        first_run_edits,
        run_edits,
        chain.byte_level,
        row_edits,
    )


def _token_bytes(
    chain: _DecoderPlan, tokens: list[str], first: bool, last: bool
) -> tuple[list[bytes], list[int]]:
    """Return each token's decoded bytes, and the ids of those that are `<0xXX>` byte tokens.

    `tokens` is indexed by id. `first` and `last` say where in a text each is taken to stand.
    """
    for step in chain.on_tokens:
        tokens = step._rewrite(tokens, first, last)
    fallbacks = {}
    if chain.byte_fallback:
        fallbacks = {id: token for id, token in enumerate(tokens) if token in FALLBACK_BYTES}
    for step in chain.on_pieces:
        tokens = step._rewrite(tokens, first, last)
    data = list(map(byte_level_bytes if chain.byte_level else str.encode, tokens))
    for id, token in fallbacks.items():
        data[id] = bytes([FALLBACK_BYTES[token]])
    return data, list(fallbacks)
