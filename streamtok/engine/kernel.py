"""Runs a pipeline on the kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from ..errors import RowError, TokenizerError
from ..kernel._native import encode as native
from ..storage.spilling import Spill
from ..text.spans import Span
from .compiler import KernelTables, compile_pipeline
from .forks import compiled_property
from .interface import Request, Row, Text, Texts, TextStages, TokenColumns
from .threads import most_threads

MEMO_BYTES = 208 * 2**20
# Offsets take twice the size of their text. Those of a longer row go to a temporary file.
_SPILLED_ROW_BYTES = 128 << 20

_IDS = Request(), Request(split_special_tokens=True)
_OFFSETS = tuple(request._replace(offsets="char") for request in _IDS)
_ROWS = tuple(request._replace(words=True, spellings=True) for request in _OFFSETS)

# Starting a thread takes about as long as encoding half of this.
_THREAD_BYTES = 32 << 10
# How many full memos the threads that help the calling one have between them.
_HELPER_MEMOS = 4
_WORD_BYTES = 6  # a guess, which sets only the number of threads
_BARE = native.Lister([(0, ())])  # one text, with nothing around it


@dataclass
class _EncoderFactory:
    """Makes the kernel's encoders. It is apart from the engine, which would else be in a cycle."""

    compiled: KernelTables
    memo_bytes: int
    expected_bytes: int = 0

    def make(self, request: Request, share: int = 1) -> native.Encoder:
        """Return an encoder for the request, whose memo is one `share`-th of the full size."""
        compiled = self.compiled
        whole_segments = (
            (request.words and not compiled.can_number_words)
            or compiled.model.is_random
            or (request.spellings and compiled.has_inner_spellings)
        )
        encoder = native.Encoder(
            compiled.program,
            compiled.model,
            offsets=request.offsets or ("byte" if request.spellings and whole_segments else None),
            words=request.words,
            spellings=request.spellings,
            skip_special=request.split_special_tokens,
            exact_offsets=request.exact_offsets,
            whole_segments=whole_segments,
            memo_bytes=self.memo_bytes // share,
        )
        encoder.expect(self.expected_bytes)
        return encoder


class KernelEngine:
    """The `Engine` that runs a pipeline on the kernel."""

    name: Literal["kernel", "python"] = "kernel"
    reason: str | None = None

    def __init__(self, pipeline: TextStages, *, memo_bytes: int = MEMO_BYTES) -> None:
        """Compile the pipeline. Raises `UnsupportedError` if the kernel cannot run it."""
        self._model = pipeline.model
        self._factory = _EncoderFactory(compile_pipeline(pipeline), memo_bytes)
        # An encoder holds a memo, and serves one thread at a time. Taking it from a list needs no
        # lock, which a fork could leave held.
        self._idle: dict[Request, list[native.Encoder]] = defaultdict(list)
        self._idle_helpers: dict[Request, list[native.Encoder]] = defaultdict(list)
        self._text_encoders: dict[Request, native.TextEncoder] = {}
        self._for_ids = [self._text_encoder(request) for request in _IDS]
        self._for_offsets = [self._text_encoder(request) for request in _OFFSETS]

    def expect(self, text_bytes: int) -> None:
        """Tell the encoders that are made from now on how many bytes of text to expect."""
        self._factory.expected_bytes = max(int(text_bytes), 0)

    def _text_encoder(self, request: Request) -> native.TextEncoder:
        """Return the kernel's encoder of single texts for a request, making it on first use."""
        if (encoder := self._text_encoders.get(request)) is None:
            make = partial(self._factory.make, request)
            encoder = native.TextEncoder(self._idle[request], make, TokenizerError)
            self._text_encoders[request] = encoder
        return encoder

    def _take(self, idle: list[native.Encoder], request: Request, share: int = 1) -> native.Encoder:
        """Remove and return an idle encoder, or make one with a `share`-th of a full memo."""
        try:
            return idle.pop()
        except IndexError:
            return self._factory.make(request, share)

    def encode(self, texts: Texts, request: Request) -> TokenColumns:
        """Encode many rows on this thread. Raises `RowError` for a row that the kernel refuses.

        With a huge row, the offsets are mapped from a temporary file.
        """
        spill = Spill() if request.offsets and _has_huge_row(texts) else None
        idle = self._idle[request._replace(prefix=(), suffix=())]
        encoder = self._take(idle, request)
        try:
            starts, ids, offsets, words, spellings = encoder.rows(
                *(texts.data, texts.starts, texts.valid, request.prefix, request.suffix),
                spill.write if spill else None,
            )
        except native.TextError as error:
            cause, row = error.args
            raise RowError(row, cause) from None
        finally:
            idle.append(encoder)
        if spill:
            spill.write(offsets.data)
            offsets = np.frombuffer(spill.mapped(), np.int32)
        return TokenColumns(
            starts,
            ids,
            offsets.reshape(-1, 2) if request.offsets else None,
            words if request.words else None,
            spellings,
        )

    def text_encoder(self, request: Request) -> Callable[[Text], native.Encoded]:
        """Return a function that encodes one text or tuple of words, by a direct kernel call.

        Words are numbered by their place in the tuple, whatever the request.
        """
        return self._text_encoder(request).encode

    def short_encoder(self, request: Request, most: int) -> Callable[[str], list[int] | None]:
        """Return a function that gives a short text's ids, with the request's prefix and suffix.

        It gives None for a long text, one with over `most` tokens, and one with a lone surrogate.
        """
        encoder = self._text_encoder(request._replace(prefix=(), suffix=()))
        return native.ShortEncoder(encoder, request.prefix, request.suffix, most).ids

    def encode_text(self, text: Text, request: Request) -> native.Encoded:
        """Encode one text, or tuple of words, into the kernel's own form of the result."""
        return self._text_encoder(request).encode(text)

    def encode_texts(
        self, texts: tuple[Any, ...], are_words: bool, request: Request
    ) -> list[native.Encoded]:
        """Encode many texts, or with `are_words` lists of words, on threads if they are large.

        Raises `TypeError` or `UnicodeError` for non-text, and `TokenizerError` for a refused one.
        """
        size = sum(map(len, texts)) * (_WORD_BYTES if are_words else 1)
        wanted = min(size // _THREAD_BYTES, len(texts))
        most = most_threads() if wanted > 1 else 1
        share = -(-(most - 1) // _HELPER_MEMOS)
        idle, idle_helpers = self._idle[request], self._idle_helpers[request]
        own = self._take(idle, request)
        helpers = [self._take(idle_helpers, request, share) for _ in range(min(wanted, most) - 1)]
        try:
            return native.encode_texts([own, *helpers], texts, are_words, size)
        except native.TextError as error:
            raise TokenizerError(error.args[0]) from None
        finally:
            idle.append(own)
            idle_helpers.extend(reversed(helpers))

    @compiled_property
    def _strings(self) -> dict[int, str]:
        """The token string of each of the model's ids."""
        return self._model._strings

    @staticmethod
    def ids_of(encoded: native.Encoded) -> list[int]:
        """Return all the ids of an encoded text, ignoring its truncation."""
        return _BARE.ids((None,), (encoded.window(0, len(encoded)),), None)

    def row_of(self, encoded: native.Encoded) -> Row:
        """Return the untruncated `Row` of a text encoded with offsets, words and spellings."""
        encoded = encoded.window(0, len(encoded))
        ids, spellings, strings = self.ids_of(encoded), encoded.spellings(), self._strings
        tokens = [spellings[at] if at in spellings else strings[id] for at, id in enumerate(ids)]
        offsets = _BARE.offsets((None,), (encoded,), None, None) or []
        return Row(ids, tokens, offsets, _BARE.words((None,), (encoded,), None))

    def encode_row(self, text: str, split_special_tokens: bool) -> Row:
        """Return the ids, token strings, character offsets and word numbers of one text."""
        return self.row_of(self.encode_text(text, _ROWS[split_special_tokens]))

    def encode_offsets(self, text: str, split_special_tokens: bool) -> tuple[list[int], list[Span]]:
        """Return the ids of one text, and their offsets in characters."""
        return self._for_offsets[split_special_tokens].ids_and_offsets(text)

    def encode_ids(self, text: str, split_special_tokens: bool) -> list[int]:
        """Return the ids of one text."""
        return self._for_ids[split_special_tokens].ids(text)


def _has_huge_row(texts: Texts) -> bool:
    """Whether a row is so long that its offsets should go to a temporary file."""
    return (
        len(texts.data) > _SPILLED_ROW_BYTES
        and np.diff(texts.starts).max(initial=0) > _SPILLED_ROW_BYTES
    )
