"""`Encoding`: the tokens of one input, and look-ups between characters, tokens and words."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from ..stage.fields import MAX_ID, ignore_options, unsigned
from .padding import Fill, Padding
from .table import Span, Table, concatenate
from .truncation import Truncation

__all__ = ["Encoding"]

_new = object.__new__


class Deferred(Protocol):
    """Computes an encoding's columns on demand, each at less cost than the whole table.

    One instance serves many encodings, and `row` identifies one of them. `fill` is the padding to
    add to the column, if any.
    """

    @property
    def length(self) -> Callable[[Any], int]:
        """The function that gives a row's number of tokens, before padding."""

    @property
    def ids(self) -> Callable[[Any, Fill | None], list[int]]:
        """The function that gives a row's token ids, padded by a fill."""

    def mask(self, row: Any, name: str, fill: Fill | None, /) -> list[int]:
        """Return a row's `type_ids`, `attention_mask` or `special_tokens_mask`, by `name`."""

    def words(self, row: Any, fill: Fill | None, /) -> list[int | None]:
        """Return a row's word ids."""

    def offsets(self, row: Any, fill: Fill | None, /) -> list[Span] | None:
        """Return a row's offsets, or None if it takes `table` to compute them."""

    def ranges(self, row: Any, /) -> dict[int, Span]:
        """Return the (start, stop) tokens of each sequence of a row, before padding."""

    def table(self, row: Any, /) -> Table:
        """Return all the columns of a row, without padding."""


class _Padded(NamedTuple):
    """The padding that a deferred encoding has yet to get."""

    padding: Padding
    target: int


class Encoding:
    """The result of `Tokenizer.encode`. Each attribute is a new list, with an entry per token."""

    _source: Table | Deferred
    _row: Any = None
    _padded: _Padded | None = None
    _fills: Mapping[str, Fill | None] = dict.fromkeys(Padding().fills(0))
    # Cached, because a deferred source has to encode the text again to compute them.
    _known_offsets: list[Span] | None = None
    _known_words: list[int | None] | None = None
    _known_ids: list[int] | None = None  # of a short text, which are found as a list

    def __init__(self) -> None:
        """Make an encoding with no tokens."""
        self._set(Table.empty())

    @staticmethod
    def _of(table: Table) -> Encoding:
        """Return an encoding that wraps a finished table."""
        encoding = _new(Encoding)
        encoding._set(table)
        return encoding

    @staticmethod
    def _deferred(source: Deferred, row: Any) -> Encoding:
        """Return an encoding whose columns `source` will compute from `row` on demand."""
        encoding = _new(Encoding)
        encoding._source = source
        encoding._row = row
        return encoding

    def _set(self, table: Table) -> None:
        """Replace the encoding's content with a table."""
        self._source = table
        self._known_ids = None

    def _table(self) -> Table:
        """Return all the columns as a table, computing and padding them if they are deferred."""
        source = self._source
        if not isinstance(source, Table):
            source = source.table(self._row)
            if self._padded:
                source = self._padded.padding.apply(source, self._padded.target)
            self._source = source
        return source

    def _mask(self, name: str) -> list[int]:
        """Return a copy of `type_ids`, `attention_mask` or `special_tokens_mask`, by `name`."""
        source = self._source
        if isinstance(source, Table):
            return list(getattr(source, name))
        return source.mask(self._row, name, self._fills[name])

    def _ranges(self) -> dict[int, Span]:
        """Return the (start, stop) tokens of each sequence by its id, or {} if none is marked."""
        source = self._source
        if isinstance(source, Table):
            return source.ranges
        is_left = self._padded and self._padded.padding.direction == "left"
        shift = len(self) - source.length(self._row) if is_left else 0
        ranges = source.ranges(self._row).items()
        return {sequence: (start + shift, stop + shift) for sequence, (start, stop) in ranges}

    def _offsets(self) -> list[Span]:
        """Return the offsets without copying them. The caller must not change the list."""
        source = self._source
        if isinstance(source, Table):
            return source.offsets
        if self._known_offsets is None:
            self._known_offsets = source.offsets(self._row, self._fills["offsets"])
        return self._table().offsets if self._known_offsets is None else self._known_offsets

    def _words(self) -> list[int | None]:
        """Return the word ids without copying them. The caller must not change the list."""
        source = self._source
        if isinstance(source, Table):
            return source.words
        if self._known_words is None:
            self._known_words = source.words(self._row, self._fills["words"])
        return self._known_words

    @property
    def ids(self) -> list[int]:
        """The id of each token."""
        if (ids := self._known_ids) is not None:
            return ids.copy()
        source = self._source
        if type(source) is Table:
            return source.ids.copy()
        return source.ids(self._row, self._fills["ids"])  # type: ignore[operator]

    @property
    def tokens(self) -> list[str]:
        """The string of each token."""
        return self._table().tokens.copy()

    @property
    def offsets(self) -> list[Span]:
        """Where each token starts and ends in its text, in characters."""
        return self._offsets().copy()

    @property
    def word_ids(self) -> list[int | None]:
        """The number of each token's word within its sequence; None for inserted tokens."""
        return self._words().copy()

    @property
    def words(self) -> list[int | None]:
        """The deprecated name of `word_ids`."""
        warnings.warn("`words` is now called `word_ids`", DeprecationWarning, stacklevel=2)
        return self.word_ids

    @property
    def type_ids(self) -> list[int]:
        """The type id of each token, by which a model tells the sides of a pair apart."""
        return self._mask("type_ids")

    @property
    def attention_mask(self) -> list[int]:
        """0 for padding, and 1 for all else."""
        return self._mask("attention_mask")

    @property
    def special_tokens_mask(self) -> list[int]:
        """1 for padding and for what the post-processor inserted; 0 for tokens of the text."""
        return self._mask("special_tokens_mask")

    @property
    def overflowing(self) -> list[Encoding]:
        """The windows that hold what truncation cut off."""
        return list(map(Encoding._of, self._table().overflowing))

    @property
    def n_sequences(self) -> int:
        """The number of sequences: 1 for a single text, and 2 for a pair."""
        return len(self._ranges()) or 1

    @property
    def sequence_ids(self) -> list[int | None]:
        """0 or 1 for the side of a pair that a token comes from; None for inserted tokens."""
        ranges = self._ranges()
        sequences: list[int | None] = [None] * len(self)
        for sequence in range(len(ranges) or 1):
            start, stop = ranges.get(sequence, (0, len(self)))
            sequences[start:stop] = [sequence] * (stop - start)
        return sequences

    def _range(self, sequence_index: int) -> range:
        """Return the indices of one sequence's tokens, or of all if no such sequence is marked."""
        sequence = unsigned(sequence_index, "sequence_index")
        return range(*self._ranges().get(sequence, (0, len(self))))

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """Return the (start, stop) token indices of a word, or None if it has no tokens."""
        wanted = unsigned(word_index, "word_index")
        words = self._words()
        found = []
        for token in self._range(sequence_index):
            word = words[token]
            if word == wanted:
                found.append(token)
            elif word is not None and word > wanted:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        """Return the (start, stop) characters of a word, or None if it has no tokens."""
        tokens = self.word_to_tokens(word_index, sequence_index)
        if tokens is None:
            return None
        offsets = self._offsets()
        return offsets[tokens[0]][0], offsets[tokens[1] - 1][1]

    def token_to_sequence(self, token_index: int) -> int | None:
        """Return the id of the sequence that a token belongs to, or None if to none."""
        token = unsigned(token_index, "token_index")
        # With no ranges, `tokenizers` also counts the place just past the end.
        ranges = self._ranges() or {0: (0, len(self) + 1)}
        return next((key for key, (start, stop) in ranges.items() if start <= token < stop), None)

    def _is_in_sequence(self, token_index: int) -> bool:
        """Whether the token exists and lies in a sequence, as all do if no sequence is marked."""
        return self.token_to_sequence(token_index) is not None and token_index < len(self)

    def token_to_chars(self, token_index: int) -> Span | None:
        """Return a token's (start, stop) characters, or None if it is in no sequence."""
        return self._offsets()[token_index] if self._is_in_sequence(token_index) else None

    def token_to_word(self, token_index: int) -> int | None:
        """Return the index of a token's word, or None if it belongs to none."""
        return self._words()[token_index] if self._is_in_sequence(token_index) else None

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """Return the index of the first token that covers a character, or None."""
        position = unsigned(char_pos, "char_pos")
        offsets = self._offsets()
        tokens = self._range(sequence_index)
        return next((at for at in tokens if offsets[at][0] <= position < offsets[at][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """Return the index of the word that covers a character, or None."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def set_sequence_id(self, sequence_id: int) -> None:
        """Mark all tokens as belonging to this sequence."""
        table = self._table()
        ranges = {**table.ranges, unsigned(sequence_id, "sequence_id"): (0, len(self))}
        self._set(replace(table, ranges=ranges))

    def pad(
        self,
        length: int,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        **unknown: Any,
    ) -> None:
        """Pad this encoding and its overflow windows to `length` tokens, in place."""
        ignore_options("pad", unknown)
        padding = Padding(
            length=unsigned(length, "length"),
            pad_id=unsigned(pad_id, "pad_id", MAX_ID),
            pad_token=pad_token,
            pad_type_id=unsigned(pad_type_id, "pad_type_id", MAX_ID),
            direction=direction,
        )
        self._set(padding.apply(self._table(), padding.target(len(self))))

    def truncate(self, max_length: int, stride: int = 0, direction: str = "right") -> None:
        """Keep `max_length` tokens, and move the rest to `overflowing`."""
        truncation = Truncation(
            unsigned(max_length, "max_length"), unsigned(stride, "stride"), direction=direction
        )
        self._set(truncation.apply([self._table()], reserved=0)[0])

    @staticmethod
    def merge(encodings: Iterable[Encoding], growing_offsets: bool = True) -> Encoding:
        """Join encodings. With `growing_offsets`, each one's offsets start at the last's end."""
        return Encoding._of(concatenate(map(table_of, encodings), growing_offsets))

    def __len__(self) -> int:
        """Return the number of tokens, padding included."""
        if (ids := self._known_ids) is not None:
            return len(ids)
        source = self._source
        if isinstance(source, Table):
            return len(source.ids)
        length = source.length(self._row)
        return length if self._padded is None else max(length, self._padded.target)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle: all the columns, computed now if they are deferred."""
        return {"_source": self._table()}

    def __repr__(self) -> str:
        return (
            f"Encoding(num_tokens={len(self)}, attributes=[ids, type_ids, tokens, offsets, "
            "attention_mask, special_tokens_mask, overflowing])"
        )


def padded(encodings: list[Encoding], padding: Padding, target: int) -> list[Encoding]:
    """Pad encodings to `target` tokens in place, and return them.

    They must be new: a deferred one would keep any column that it has already cached.
    """
    shared, fills = _Padded(padding, target), padding.fills(target)
    for encoding in encodings:
        if isinstance(encoding._source, Table):
            encoding._source = padding.apply(encoding._source, target)
        else:
            encoding._padded, encoding._fills = shared, fills
    return encodings


def table_of(encoding: Encoding) -> Table:
    """Return the columns of an encoding. Raises `TypeError` for any other object."""
    if not isinstance(encoding, Encoding):
        raise TypeError(f"expected an Encoding, not {type(encoding).__name__}")
    return encoding._table()


def tables_of(encoding: Encoding, pair: Encoding | None) -> list[Table]:
    """Return the table of an encoding, followed by that of `pair` if there is one."""
    return [table_of(encoding)] if pair is None else [table_of(encoding), table_of(pair)]
