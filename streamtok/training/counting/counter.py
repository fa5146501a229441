"""Splits texts into words as a tokenizer does, and counts them."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ...engine.interface import Texts, TextStages
from ...engine.python import PythonEngine
from ...engine.select import NOT_BUILT, warn_once
from ...engine.trace import byte_level_steps
from ...errors import InputError, RowError, UnsupportedError
from ...models import BPE
from ...text.byte_alphabet import BYTE_OF_CHAR
from ...text.stage import Json
from .counts import WordCounts
from .runs import SortedRun
from .words import Words

# Beyond these, larger tables only miss the processor's caches more often.
_MOST_WORD_BYTES = 1 << 28
_MOST_CHUNK_BYTES = 1 << 23

_Times = NDArray[np.uint64]  # how often each row counts


class _WordSplitter(Protocol):
    """Splits texts into words, and adds those to a `WordCounts`."""

    def count(self, texts: Texts, times: _Times) -> None:
        """Count each row's words `times` times. Some may be held back until `flush`.

        A bad row is refused before any row is counted.
        """

    def flush(self) -> None:
        """Count what was held back."""


class WordCounter:
    """Counts words within `memory` bytes. Added tokens are not words. Threads may share one.

    If the kernel cannot split them, `on_slow` is told why.
    """

    def __init__(
        self, pipeline: TextStages, memory: int, on_slow: Callable[[str], None] = warn_once
    ) -> None:
        """Start with no counts, and give the table of words at most a third of `memory`."""
        self._on_slow = on_slow
        self.pipeline = replace(pipeline, model=BPE())
        self.byte_level = byte_level_steps(pipeline)[-1:] == [True]
        self._memory = memory
        self._counts = WordCounts(min(memory // 3, _MOST_WORD_BYTES))
        self._splitter: _WordSplitter | None = None
        self._lock = threading.Lock()

    def feed(self, texts: Texts, times: _Times | None = None) -> None:
        """Count the words of a batch of texts. `times` gives each row a weight."""
        if times is None:
            times = np.ones(len(texts.starts) - 1, np.uint64)
        if texts.valid is not None:
            times = times * texts.valid
        with self._lock:
            self._splitter = self._splitter or self._new_splitter()
            self._splitter.count(texts, times)

    def releases_gil(self) -> bool:
        """Whether counting runs in the kernel without the GIL, so that threads can speed it up."""
        with self._lock:
            self._splitter = self._splitter or self._new_splitter()
            return isinstance(self._splitter, _KernelSplitter)

    def add_run(self, run: SortedRun) -> None:
        """Add word counts that were made elsewhere."""
        with self._lock:
            self._counts.add_run(run)

    def total(self) -> SortedRun:
        """Return the counts of all words so far. Counting may go on afterwards."""
        with self._lock:
            if self._splitter:
                self._splitter.flush()
            return self._counts.total()

    def take(self) -> SortedRun:
        """Return the counts of all words so far, and reset the counter."""
        run = self.total()
        self._counts.forget()
        return run

    def _new_splitter(self) -> _WordSplitter:
        """Return the kernel's splitter, or tell `on_slow` why not and return the Python one."""
        try:
            limit = min(self._memory // 8, _MOST_CHUNK_BYTES)
            return _KernelSplitter(self.pipeline, self.byte_level, self._counts, limit)
        except UnsupportedError as error:
            self._on_slow(str(error))
            return _PythonSplitter(self.pipeline, self.byte_level, self._counts)


class _KernelSplitter:
    """The `_WordSplitter` in the kernel: it counts chunks, and splits each distinct one once."""

    def __init__(
        self, pipeline: TextStages, byte_level: bool, counts: WordCounts, limit: int
    ) -> None:
        """Compile the tokenizer's splitting for the kernel, or raise `UnsupportedError`.

        `limit` is the bytes that the chunks which are held back may take.
        """
        if not kernel.AVAILABLE:
            raise UnsupportedError(NOT_BUILT)
        from ...engine.compiler import compile_splitter
        from ...kernel._native import encode, train

        splitter = compile_splitter(pipeline)
        if splitter.byte_level != byte_level:
            raise UnsupportedError("it seeks added tokens after the ByteLevel normalizer")
        assert isinstance(counts.table, train.WordTable)
        self._chunks = train.ChunkCounter(splitter.program, counts.table, limit)
        self._spill = counts.spill
        self._refusal = encode.TextError

    def count(self, texts: Texts, times: _Times) -> None:
        """Count each row's chunks `times` times. Their words may be held back until `flush`.

        A chunk is a stretch of text that splits into words by itself.
        """
        self._run(self._chunks.count, texts.data, texts.starts, times)

    def flush(self) -> None:
        """Split the chunks that were held back, and count their words."""
        self._run(self._chunks.flush)

    def _run(self, method: Callable[..., None], *arguments: object) -> None:
        """Call a kernel method with the spill callback. Raises `InputError` for bad text."""
        try:
            method(*arguments, self._spill)
        except self._refusal as error:
            cause, row = error.args
            raise (RowError(row, cause) if row >= 0 else InputError(cause)) from None


class _PythonSplitter:
    """The `_WordSplitter` that runs the Python stages."""

    def __init__(self, pipeline: TextStages, byte_level: bool, counts: WordCounts) -> None:
        """Make the Python engine that splits texts into words for `counts`."""
        self._counts = counts
        self._engine = PythonEngine(pipeline, "it only splits")
        self._byte_level = byte_level

    def count(self, texts: Texts, times: _Times) -> None:
        """Split each row into words, and count them `times` times. Added tokens are left out."""
        for text, weight in zip(_decoded_rows(texts), times[times > 0].tolist(), strict=True):
            words = Counter(word for word, added in self._engine.words(text) if added is None)
            counts = (count * weight for count in words.values())
            self._counts.add(Words.of_bytes([self._stored(word) for word in words], counts))

    def flush(self) -> None:
        """Do nothing, since this splitter holds nothing back."""
        pass

    def _stored(self, word: str) -> bytes:
        """Return a word as the bytes that are counted: UTF-8, or the bytes of a byte-level word."""
        return word.translate(BYTE_OF_CHAR).encode("latin-1") if self._byte_level else word.encode()


def _decoded_rows(texts: Texts) -> list[str]:
    """Return the texts that are not null as strings. Invalid UTF-8 is a `RowError`."""
    rows = []
    for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
        if texts.valid is None or texts.valid[row]:
            try:
                rows.append(str(texts.data[start:stop].data, "utf-8"))
            except UnicodeDecodeError as error:
                cause = f"the text is not valid UTF-8 (at byte {error.start})"
                raise RowError(row, f"{cause}; fix or remove this row") from None
    return rows


def splitting_rules(pipeline: TextStages) -> Json:
    """Return, as JSON, everything in a tokenizer that decides how text splits into words.

    Counts can be added only if this is the same.
    """
    stages = {"normalizer": pipeline.normalizer, "pre-tokenizer": pipeline.pre_tokenizer}
    rules: Json = {
        name: None if stage is None else stage.to_json() for name, stage in stages.items()
    }
    rules["added tokens"] = sorted(list(token[1:-1]) for token in pipeline.added)
    return rules


def differences(ours: Json, theirs: Json) -> str:
    """Return the keys of `ours` whose value differs in `theirs`, joined by "and", or "".

    Both are results of `splitting_rules`.
    """
    return " and ".join(name for name in ours if ours[name] != theirs.get(name))
