"""The types that go into an engine and come out of it.

An engine runs the part of a tokenizer that reads text: added tokens, normalizer, pre-tokenizer
and model. Truncation, post-processing and padding work on its output.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..models import Model
    from ..normalizers import Normalizer
    from ..pre_tokenizers import PreTokenizer
    from ..text.spans import Span

# A text, or the words of a pre-tokenized one.
Text = str | tuple[str, ...]


class Added(NamedTuple):
    """An added token with its final id. `pattern` is its content, normalized if `normalized`."""

    id: int
    pattern: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


@dataclass(frozen=True)
class TextStages:
    """A snapshot of the stages that read text. Nothing changes them afterwards."""

    added: tuple[Added, ...]
    normalizer: Normalizer | None
    pre_tokenizer: PreTokenizer | None
    model: Model


class Request(NamedTuple):
    """The columns to compute besides the ids, and the options that change them."""

    offsets: Literal["char", "byte"] | None = None
    words: bool = False
    spellings: bool = False
    split_special_tokens: bool = False
    exact_offsets: bool = False
    # Ids to put around each row that is not null, with offsets (0, 0) and word -1.
    prefix: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()


@dataclass(frozen=True)
class Texts:
    """Rows of unchecked UTF-8: row i is `data[starts[i]:starts[i + 1]]`, unless not `valid[i]`."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    valid: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class TokenColumns:
    """The tokens of all rows, end to end: row i has those from `starts[i]` to `starts[i + 1]`."""

    starts: NDArray[np.int64]
    ids: NDArray[np.int32]
    offsets: NDArray[np.int32] | None = None  # shape (tokens, 2), counted from the row's start
    words: NDArray[np.int32] | None = None
    # Token index to token string, wherever that may differ from `model.id_to_token(id)`: added
    # tokens, with the spaces that they swallow, and Unigram's unknown runs.
    spellings: dict[int, str] = field(default_factory=dict)


class Row(NamedTuple):
    """The tokens of one text, with offsets in characters."""

    ids: list[int]
    tokens: list[str]
    offsets: list[tuple[int, int]]
    words: list[int]


class Engine(Protocol):
    """Encodes text with one tokenizer's stages. Safe across threads, and after a fork."""

    name: Literal["kernel", "python"]
    reason: str | None  # why this is not the kernel

    def expect(self, text_bytes: int) -> None:
        """Hint at how many bytes of text each thread will encode. Only speed changes."""

    def encode(self, texts: Texts, request: Request) -> TokenColumns:
        """Encode many rows. Raises `RowError` for invalid UTF-8, or a text the model refuses."""

    def encode_row(self, text: str, split_special_tokens: bool) -> Row:
        """Encode one text. Raises `TokenizerError` if the model refuses it."""

    def encode_offsets(self, text: str, split_special_tokens: bool) -> tuple[list[int], list[Span]]:
        """Return the ids and offsets of `encode_row`, at less cost."""

    def encode_ids(self, text: str, split_special_tokens: bool) -> list[int]:
        """Return the ids of `encode_row`, at less cost."""


def texts_of(rows: Sequence[bytes]) -> Texts:
    """Return byte strings as the rows of one `Texts`."""
    import numpy as np

    starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return Texts(np.frombuffer(b"".join(rows), np.uint8), starts)
