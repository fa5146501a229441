from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Ids = NDArray[np.int32]
_Words = NDArray[np.uint32]

class TextError(Exception):
    """Its arguments are the cause and the row."""

class CodeTable:
    def __init__(self, edges: _Words, values: _Words, /) -> None: ...

class Strings:
    def __init__(self, data: _Bytes, starts: NDArray[np.int64], /) -> None: ...

class Entries:
    def __init__(self, tokens: Strings, ids: _Ids, /) -> None: ...

class Automaton:
    def __init__(self, classes: CodeTable, moves: _Words, start: _Words, /) -> None: ...

class Unknown:
    def __init__(self, id: int, error: str, /) -> None: ...

class Program:
    def __init__(self, places: int, portable: bool, /) -> None: ...
    def add_map(self, table: CodeTable, strings: Strings, /) -> None: ...
    def add_byte_map(self, strings: Strings, /) -> None: ...
    def add_replace(self, pattern: Automaton, content: str, /) -> None: ...
    def add_strip(self, spaces: CodeTable, left: bool, right: bool, /) -> None: ...
    def add_prefix(self, content: str, unless_present: bool, row_start_only: bool, /) -> None: ...
    def add_split(self, pattern: Automaton, drops: int, joins: int, /) -> None: ...
    def add_fixed_length(self, chars: int, /) -> None: ...
    def add_scripts(self, scripts: CodeTable, /) -> None: ...
    def add_unicode(self, table: CodeTable, parts: Strings, triples: _Words, /) -> None: ...
    def add_precompiled(self, units: _Words, replacements: str, kinds: CodeTable, /) -> None: ...
    def add_tokens(
        self, entries: Entries, options: _Bytes, kinds: CodeTable, outer: bool, /
    ) -> None: ...
    def set_cuts(
        self, after: _Bytes, before: _Bytes, blanks: str, may_start: _Bytes, /
    ) -> None: ...

class Model:
    largest_id: int
    @property
    def is_random(self) -> bool: ...

def wordlevel(vocabulary: Entries, unknown: Unknown, /) -> Model: ...
def wordpiece(vocabulary: Entries, unknown: Unknown, prefix: str, max_chars: int, /) -> Model: ...
def unigram(
    pieces: Entries, scores: NDArray[np.float64], unknown: Unknown, fallback: _Ids, /
) -> Model: ...
def bpe(
    merges: _Ids,
    chars: CodeTable | None,
    bytes: _Ids,
    vocabulary: Entries,
    prefix: str,
    suffix: str,
    unknown: Unknown | None,
    fuse_unknown: bool,
    ignore_merges: bool,
    replay_queue: bool,
    dropout: float,
) -> Model: ...
def resolve_merges(
    vocab: dict[str, int], merges: list[Any], prefix_bytes: int, /
) -> _Ids | None: ...

class Encoder:
    def __init__(
        self,
        program: Program,
        model: Model,
        offsets: Literal["char", "byte"] | None,
        words: bool,
        spellings: bool,
        skip_special: bool,
        exact_offsets: bool,
        whole_segments: bool,
        memo_bytes: int,
    ) -> None: ...
    def rows(
        self,
        data: _Bytes,
        starts: NDArray[np.int64],
        valid: NDArray[np.bool_] | None,
        prefix: Sequence[int],
        suffix: Sequence[int],
    ) -> tuple[NDArray[np.int64], _Ids, _Ids, _Ids, dict[int, str]]: ...
    def ids(self, text: str, /) -> list[int]: ...
    def row(
        self, text: str, /
    ) -> tuple[list[int], list[tuple[int, int]], list[int], dict[int, str]]: ...

def trim(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    table: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
    /,
) -> None: ...
