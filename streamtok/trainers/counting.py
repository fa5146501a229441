"""Splits texts into words as a pipeline does, and counts them."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

from .. import kernel
from ..engine.interface import Pipeline, Texts
from ..engine.python import PythonEngine
from ..errors import RowError, UnsupportedError
from ..models import BPE
from ..pre_tokenizers import ByteLevel, PreTokenizer, Sequence
from ..stage import Json
from ..text.byte_alphabet import BYTE_CHARS
from .counts import WordCounts
from .runs import Run
from .words import Words

_TO_BYTES = {ord(char): byte for byte, char in enumerate(BYTE_CHARS)}
# Beyond these, larger tables only miss the processor's caches more often.
_MOST_WORD_BYTES = 1 << 28
_MOST_CHUNK_BYTES = 1 << 24


class _Splitter(Protocol):
    def count(self, texts: Texts, counts: WordCounts) -> None:
        """Count the words of the texts, or hold some back. A bad row is refused before any is."""

    def flush(self, counts: WordCounts) -> None:
        """Count what was held back."""


class WordCounter:
    """Counts words within `memory` bytes. Added tokens are not words. Threads may share one."""

    def __init__(self, pipeline: Pipeline, memory: int) -> None:
        self.pipeline = replace(pipeline, model=BPE())
        self.byte_level = _ends_in_byte_level(pipeline.pre_tokenizer)
        self._memory = memory
        self._counts = WordCounts(min(memory // 3, _MOST_WORD_BYTES))
        self._splitter: _Splitter | None = None
        self._lock = threading.Lock()

    def feed(self, texts: Texts) -> None:
        with self._lock:
            self._splitter = self._splitter or self._new_splitter()
            self._splitter.count(texts, self._counts)

    def add_run(self, run: Run) -> None:
        with self._lock:
            self._counts.add_run(run)

    def total(self) -> Run:
        with self._lock:
            if self._splitter:
                self._splitter.flush(self._counts)
            return self._counts.total()

    def _new_splitter(self) -> _Splitter:
        return _PythonSplitter(self.pipeline, self.byte_level)


class _PythonSplitter:
    def __init__(self, pipeline: Pipeline, byte_level: bool) -> None:
        self._engine = PythonEngine(pipeline, "it only splits")
        self._byte_level = byte_level

    def count(self, texts: Texts, counts: WordCounts) -> None:
        for text in _decoded_rows(texts):
            words = Counter(word for word, added in self._engine.words(text) if added is None)
            counts.add(Words.of_bytes([self._stored(word) for word in words], words.values()))

    def flush(self, counts: WordCounts) -> None:
        pass

    def _stored(self, word: str) -> bytes:
        return word.translate(_TO_BYTES).encode("latin-1") if self._byte_level else word.encode()


def _decoded_rows(texts: Texts) -> list[str]:
    rows = []
    for row, (start, stop) in enumerate(pairwise(texts.starts.tolist())):
        if texts.valid is None or texts.valid[row]:
            try:
                rows.append(str(texts.data[start:stop].data, "utf-8"))
            except UnicodeDecodeError as error:
                cause = f"the text is not valid UTF-8 (at byte {error.start})"
                raise RowError(row, f"{cause}; mend or remove this row") from None
    return rows


def _ends_in_byte_level(step: PreTokenizer | None) -> bool:
    while isinstance(step, Sequence) and len(step):
        step = step[len(step) - 1]
    return isinstance(step, ByteLevel)


def splitting_rules(pipeline: Pipeline) -> Json:
    """Return all that decides the words of a text. Counts can be added only if it is the same."""
    stages = {"normalizer": pipeline.normalizer, "pre-tokenizer": pipeline.pre_tokenizer}
    rules: Json = {
        name: None if stage is None else stage.to_json() for name, stage in stages.items()
    }
    rules["added tokens"] = sorted(list(token[1:-1]) for token in pipeline.added)
    return rules


def differences(ours: Json, theirs: Json) -> str:
    """Name the splitting rules that differ."""
    return " and ".join(name for name in ours if ours[name] != theirs.get(name))
