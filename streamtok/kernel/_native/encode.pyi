from collections.abc import Callable, Iterable, Sequence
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
    def __init__(self, tokens: Iterable[str], ids: _Ids, /) -> None: ...
    def tokens(self) -> list[str]: ...
    def token(self, place: int, /) -> str: ...
    def ids(self) -> _Ids: ...
    def outlines(self) -> _Words: ...
    def as_bytes(self, bytes: _Bytes, /) -> Entries: ...

class Dictionary:
    def __init__(self, entries: Entries, /) -> None: ...
    @property
    def entries(self) -> Entries: ...
    @property
    def has_repeats(self) -> bool: ...
    def find(self, token: bytes, /) -> int: ...

class Automaton:
    def __init__(
        self, classes: CodeTable, moves: _Words, start: _Words, symbols: _Bytes, /
    ) -> None: ...

class Unknown:
    def __init__(self, id: int, error: str, /) -> None: ...

class Program:
    cuts_lie_in_words: bool
    def __init__(self, places: int, /) -> None: ...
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
        self,
        after: _Bytes,
        before: _Bytes,
        blanks: str,
        triples: tuple[str, str, str],
        may_start: _Bytes,
        /,
    ) -> None: ...

class Model:
    largest_id: int
    @property
    def is_random(self) -> bool: ...

def wordlevel(vocabulary: Entries, unknown: Unknown, /) -> Model: ...
def wordpiece(vocabulary: Entries, unknown: Unknown, prefix: str, max_chars: int, /) -> Model: ...
def unigram(
    pieces: Entries,
    scores: NDArray[np.float64],
    unknown: Unknown,
    fallback: _Ids,
    float32_sums: bool,
    /,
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
    product_ranks: NDArray[np.uint32],
) -> Model: ...
def superwords(early: Model, late: _Ids, ends_word: NDArray[np.bool_], /) -> Model: ...
def resolve_merges(
    vocabulary: Dictionary, merges: list[Any], prefix_bytes: int, /
) -> _Ids | None: ...
def find_model_tables(json: _Bytes, /) -> list[int] | None: ...
def read_vocab(json: _Bytes, /) -> Dictionary | None: ...
def read_pieces(json: _Bytes, /) -> tuple[Dictionary, NDArray[np.float64]] | None: ...
def read_merges(json: _Bytes, vocabulary: Dictionary, prefix_bytes: int, /) -> _Ids | None: ...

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
    def expect(self, text_bytes: int, /) -> None: ...
    def rows(
        self,
        data: _Bytes,
        starts: NDArray[np.int64],
        valid: NDArray[np.bool_] | None,
        prefix: Sequence[int],
        suffix: Sequence[int],
        drain: Callable[[bytes], object] | None,
    ) -> tuple[NDArray[np.int64], _Ids, _Ids, _Ids, dict[int, str]]: ...

class BlanksOfIds:
    def __init__(self, table: NDArray[np.int32], /) -> None: ...

_Items = tuple[Any, ...]

class Encoded:
    @property
    def text(self) -> str | tuple[str, ...]: ...
    @property
    def has_offsets(self) -> bool: ...
    @property
    def has_words(self) -> bool: ...
    def __len__(self) -> int: ...
    def window(self, start: int, stop: int, /) -> Encoded: ...
    def spellings(self) -> dict[int, str]: ...

_Row = tuple[Encoded, ...]
_Padding = tuple[Any, int, bool] | None

class Lister:
    def __init__(
        self, items: Sequence[tuple[int | None, Sequence[tuple[bool, bool]]]], /
    ) -> None: ...
    def length(self, row: _Row, /) -> int: ...
    def ids(self, values: _Items, row: _Row, padding: _Padding, /) -> list[int]: ...
    def words(self, values: _Items, row: _Row, padding: _Padding, /) -> list[Any]: ...
    def mask(self, values: _Items, row: _Row, padding: _Padding, /) -> list[int]: ...
    def offsets(
        self, values: _Items, row: _Row, padding: _Padding, blanks: BlanksOfIds | None, /
    ) -> list[tuple[int, int]] | None: ...

def encode_text(
    idle: list[Encoder],
    make: Callable[[], Encoder],
    error: type[Exception],
    text: str | tuple[str, ...],
    /,
) -> Encoded: ...
def encode_texts(
    encoders: Sequence[Encoder], texts: _Items, are_words: bool, expected_bytes: int, /
) -> list[Encoded]: ...
def trim(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    table: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
    /,
) -> None: ...
def trim_bytes(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    table: NDArray[np.int32],
    firsts: NDArray[np.int64],
    add_prefix_space: bool,
    data: _Bytes,
    starts: NDArray[np.int64],
    counts: NDArray[np.int64],
    sources: NDArray[np.int64],
    /,
) -> None: ...
def count_blanks(entries: Entries, blanks: str, /) -> NDArray[np.int32]: ...
def gather(
    values: _Bytes,
    extra: _Bytes,
    width: int,
    origins: NDArray[np.int64],
    lengths: NDArray[np.int64],
    /,
) -> _Bytes: ...
