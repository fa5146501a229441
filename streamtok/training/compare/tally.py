"""What a worker counts in a batch: for each group, its text and each tokenizer's tokens."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...adapters.text_arrays import whole_texts
from ...engine.interface import Request, Texts
from ...engine.trace import byte_level_steps
from ...errors import InputError
from ...models import BPE
from ...models.base import BYTE_TOKENS
from ...pipeline.rows import Rows
from ...text.byte_alphabet import BYTE_CHARS
from ...tokenizer import Tokenizer
from ..algorithms.alphabet import Affixes
from ..algorithms.bpe import bpe_like
from ..pruning.usage import Usage
from ..renumbering import tokenizer_of, unk_token_of

MOST_GROUPS = 1000
_SAMPLE_BYTES = 400
_SAMPLE_ROWS = 16
_DROPPED = "<a character that was dropped>"
_UTF8_BYTES = {BYTE_CHARS[byte] for byte in range(0xF5) if byte not in (0xC0, 0xC1)}


class Candidate:
    """One of the tokenizers that are compared."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        """Find the tokenizer's unknown and byte tokens, and prepare to count what it drops."""
        self.tokenizer, self._usage = tokenizer, Usage(tokenizer)
        self.vocab_size = len(self._usage.tokens)
        model = tokenizer.model
        places = {token: at for at, token in enumerate(self._usage.tokens)}
        fallback = BYTE_TOKENS if getattr(model, "byte_fallback", False) else []
        self._unknown = [places[token] for token in [unk_token_of(model)] if token in places]
        self._bytes = [places[token] for token in fallback if token in places]
        self._marking = _marking_dropped(tokenizer)

    def encode(self, texts: Texts) -> Callable[[NDArray[np.intp]], TokenTotals]:
        """Encode the texts, and return a function that gives the token counts of chosen rows."""
        marking, mark = self._marking or (self.tokenizer, None)
        found = marked = marking._engine().encode(texts, Request())
        if drops := mark is not None and bool((marked.ids == mark).any()):
            found = self.tokenizer._engine().encode(texts, Request())

        def count(rows: NDArray[np.intp]) -> TokenTotals:
            """Return the token counts of these rows of the batch."""
            counts = self._usage.count(ids := _of_rows(found.ids, found.starts, rows))
            unknown, fallback = int(counts[self._unknown].sum()), int(counts[self._bytes].sum())
            dropped = (_of_rows(marked.ids, marked.starts, rows) == mark).sum() if drops else 0
            return TokenTotals(len(ids), unknown, int(dropped), fallback, np.packbits(counts > 0))

        return count


def _marking_dropped(tokenizer: Tokenizer) -> tuple[Tokenizer, int] | None:
    """Return a copy of a BPE tokenizer that encodes what it would drop as a new id, and that id.

    Return None if it drops nothing. BPE drops what it lacks, unless it has an unknown token.
    """
    model = tokenizer.model
    if not isinstance(model, BPE) or model.unk_token is not None:
        return None
    if model.byte_fallback and len(model._ids_of({*BYTE_TOKENS})) == len(BYTE_TOKENS):
        return None
    is_bytewise = any(byte_level_steps(tokenizer._pipeline())) and not any(Affixes.of(model))
    if is_bytewise and len(model._ids_of(_UTF8_BYTES)) == len(_UTF8_BYTES):
        return None
    mark = max(tokenizer.get_vocab().values(), default=-1) + 1
    vocab = model.vocab | {_DROPPED: mark}
    marking = bpe_like(model, vocab, model.merges, unk_token=_DROPPED, fuse_unk=False)
    copy = tokenizer_of(replace(tokenizer._spec, model=marking))
    copy.encode_special_tokens = tokenizer.encode_special_tokens
    return copy, mark


@dataclass(frozen=True)
class TokenTotals:
    """One tokenizer's token counts on some text. Two can be added."""

    count: int
    unknown: int
    dropped: int  # characters, or bytes for a byte-level model, that got no token at all
    fallback: int
    used: NDArray[np.uint8]  # a bit for each token of the vocabulary

    def __add__(self, other: TokenTotals) -> TokenTotals:
        """Return the sums of the counts, with the tokens that either has used."""
        return TokenTotals(
            self.count + other.count,
            self.unknown + other.unknown,
            self.dropped + other.dropped,
            self.fallback + other.fallback,
            self.used | other.used,
        )


@dataclass(frozen=True)
class Group:
    """The counts for one group of documents: their size, each tokenizer's tokens, and a sample."""

    documents: int
    text_bytes: int
    words: int
    tokens: Sequence[TokenTotals]  # of each tokenizer
    sample: bytes

    def __add__(self, other: Group) -> Group:
        """Return the sums of the counts, with the sample that `_preference` puts first."""
        return Group(
            self.documents + other.documents,
            self.text_bytes + other.text_bytes,
            self.words + other.words,
            [*map(operator.add, self.tokens, other.tokens)],
            min(self.sample, other.sample, key=_preference),
        )


@dataclass(frozen=True)
class Groups:
    """The counts of every group, by name. Two can be added."""

    by_name: dict[str | None, Group]  # None for the rows that name no group

    def __add__(self, other: Groups) -> Groups:
        """Return all groups, with those of one name added up. Too many are an `InputError`."""
        both = dict(self.by_name)
        for name, group in other.by_name.items():
            both[name] = both[name] + group if name in both else group
        _check_number(len(both))
        return Groups(both)


@dataclass(frozen=True)
class Tallying:
    """A callable that counts a batch with each tokenizer, in groups by the column `by`."""

    candidates: Sequence[Candidate]
    column: str
    by: str | None

    def __call__(self, batch: Rows) -> Groups:
        """Return each group's counts for one batch. Rows whose text is null are left out."""
        table = batch.table(dict.fromkeys(filter(None, (self.column, self.by))))
        texts = whole_texts(table[self.column])
        # The whole batch is encoded at once, so that an error has the right row.
        counters = [candidate.encode(texts) for candidate in self.candidates]
        valid = np.ones(len(table), bool) if texts.valid is None else texts.valid
        sizes, starts_word = np.diff(texts.starts), _word_starts(texts)
        groups = {}
        for name, rows in self._rows_by_group(table, valid):
            tokens = [count(rows) for count in counters]
            words = int(
                np.count_nonzero(_of_rows(starts_word, texts.starts - texts.starts[0], rows))
            )
            sample = _sample(
                texts, rows[np.argsort(-sizes[rows].clip(max=_SAMPLE_BYTES), kind="stable")]
            )
            groups[name] = Group(len(rows), int(sizes[rows].sum()), words, tokens, sample)
        return Groups(groups)

    def _rows_by_group(
        self, table: pa.Table, valid: NDArray[np.bool_]
    ) -> Iterator[tuple[str | None, NDArray[np.intp]]]:
        """Yield each group's name with the indices of its rows whose text is not null."""
        if self.by is None:
            if valid.any():
                yield None, np.flatnonzero(valid)
            return
        try:
            coded = (
                table[self.by].cast(pa.large_string()).combine_chunks().dictionary_encode("encode")
            )
        except pa.ArrowException as error:
            raise InputError(
                f"cannot group by {self.by!r} ({error}): name a column of labels"
            ) from None
        _check_number(len(coded.dictionary))
        codes = coded.indices.to_numpy()
        for code, name in enumerate(coded.dictionary.to_pylist()):
            if len(rows := np.flatnonzero((codes == code) & valid)):
                yield name, rows


def _check_number(groups: int) -> None:
    """Raise `InputError` if there are more than `MOST_GROUPS` groups."""
    if groups > MOST_GROUPS:
        raise InputError(f"by makes over {MOST_GROUPS:,} groups: name a column with fewer values")


def _of_rows(
    values: NDArray[Any], starts: NDArray[np.int64], rows: NDArray[np.intp]
) -> NDArray[Any]:
    """Return the values of the sorted `rows`, joined. Those of row i begin at `starts[i]`."""
    if len(rows) == len(starts) - 1:
        return values
    breaks = np.flatnonzero(np.diff(rows) > 1)
    firsts, lasts = rows[np.append(0, breaks + 1)], rows[np.append(breaks, len(rows) - 1)]
    return np.concatenate(
        [values[a:b] for a, b in zip(starts[firsts], starts[lasts + 1], strict=True)]
    )


def _word_starts(texts: Texts) -> NDArray[np.bool_]:
    """Return a mask of the bytes that start a word: a run between ASCII white space."""
    data, starts = texts.data[texts.starts[0] : texts.starts[-1]], texts.starts - texts.starts[0]
    inside = (data != ord(" ")) & ((data < ord("\t")) | (data > ord("\r")))
    marks: NDArray[np.bool_] = inside.copy()
    marks[1:] &= ~inside[:-1]
    heads = starts[starts < len(data)]
    marks[heads] = inside[heads]
    return marks


def _sample(texts: Texts, rows: NDArray[np.intp]) -> bytes:
    """Return the start of a text to show as a group's sample, from the first 16 of `rows`.

    Of their first 400 bytes each, it is the one that `_preference` puts first.
    """
    heads = (texts.data[texts.starts[row] : texts.starts[row + 1]] for row in rows[:_SAMPLE_ROWS])
    return min((head[:_SAMPLE_BYTES].tobytes() for head in heads), key=_preference)


def _preference(sample: bytes) -> tuple[int, int]:
    """Return the sort key for choosing a sample: the longest, then the lowest checksum.

    So the choice is the same however the work was divided.
    """
    return -len(sample), zlib.crc32(sample)
