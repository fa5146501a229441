"""Runs a pipeline on the kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np

from ..errors import RowError, TokenizerError
from ..kernel._native import encode as native
from ..storage.spilling import Spill
from ..text.spans import Span
from .compiler import compile_pipeline
from .interface import Pipeline, Request, Row, Texts, Tokens

MEMO_BYTES = 208 * 2**20
# Offsets take twice the size of their text. Those of a longer row go to a temporary file.
_SPILLED_ROW_BYTES = 128 << 20

_IDS = Request(), Request(split_special_tokens=True)
_OFFSETS = tuple(request._replace(offsets="char") for request in _IDS)
_ROWS = tuple(request._replace(words=True, spellings=True) for request in _OFFSETS)

T = TypeVar("T")


class KernelEngine:
    name: Literal["kernel", "python"] = "kernel"
    reason: str | None = None

    def __init__(
        self, pipeline: Pipeline, *, portable: bool = False, memo_bytes: int = MEMO_BYTES
    ) -> None:
        """Raises `UnsupportedError` if the kernel cannot run the pipeline."""
        self._model = pipeline.model
        self._compiled = compile_pipeline(pipeline, portable)
        self._memo_bytes = memo_bytes
        self._expected_bytes = 0
        # An encoder holds a memo, and serves one thread at a time. Taking it from a list needs no
        # lock, which a fork could leave held.
        self._idle: dict[Request, list[native.Encoder]] = defaultdict(list)

    def expect(self, text_bytes: int) -> None:
        self._expected_bytes = max(int(text_bytes), 0)

    def _new_encoder(self, request: Request) -> native.Encoder:
        compiled = self._compiled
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
            memo_bytes=self._memo_bytes,
        )
        encoder.expect(self._expected_bytes)
        return encoder

    def _run(self, request: Request, method: Callable[..., T], *arguments: object) -> T:
        idle = self._idle[request]
        try:
            encoder = idle.pop()
        except IndexError:
            encoder = self._new_encoder(request)
        try:
            return method(encoder, *arguments)
        except native.TextError as error:
            cause, row = error.args
            if method is native.Encoder.rows:
                raise RowError(row, cause) from None
            raise TokenizerError(cause) from None
        finally:
            idle.append(encoder)

    def encode(self, texts: Texts, request: Request) -> Tokens:
        spill = Spill() if request.offsets and _has_huge_row(texts) else None
        starts, ids, offsets, words, spellings = self._run(
            request._replace(prefix=(), suffix=()),
            native.Encoder.rows,
            *(texts.data, texts.starts, texts.valid, request.prefix, request.suffix),
            spill and spill.write,
        )
        if spill:
            spill.write(offsets.data)
            offsets = np.frombuffer(spill.mapped(), np.int32)
        return Tokens(
            starts,
            ids,
            offsets.reshape(-1, 2) if request.offsets else None,
            words if request.words else None,
            spellings,
        )

    def encode_row(self, text: str, split_special_tokens: bool) -> Row:
        ids, offsets, words, spellings = self._run(
            _ROWS[split_special_tokens], native.Encoder.row, text
        )
        strings = self._model._strings
        tokens = [spellings[at] if at in spellings else strings[id] for at, id in enumerate(ids)]
        return Row(ids, tokens, offsets, words)

    def encode_offsets(self, text: str, split_special_tokens: bool) -> tuple[list[int], list[Span]]:
        return self._run(_OFFSETS[split_special_tokens], native.Encoder.row, text)[:2]

    def encode_ids(self, text: str, split_special_tokens: bool) -> list[int]:
        return self._run(_IDS[split_special_tokens], native.Encoder.ids, text)


def _has_huge_row(texts: Texts) -> bool:
    return (
        len(texts.data) > _SPILLED_ROW_BYTES
        and np.diff(texts.starts).max(initial=0) > _SPILLED_ROW_BYTES
    )
