"""Runs a pipeline on the Python stages. This defines the answers that the kernel must give."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from ..errors import RowError, TokenizerError
from ..models.base import Piece
from ..text.normalized import NormalizedString
from ..text.pretokenized import PreTokenizedString, TextPiece, Token
from ..text.spans import Span, in_chars
from .added_matcher import AddedMatcher
from .interface import Request, Row, Texts, TextStages, TokenColumns

_MEMO_WORDS = 2**15
_MEMO_WORD_LENGTH = 32


class PythonEngine:
    """The `Engine` that runs the Python stages."""

    name: Literal["kernel", "python"] = "python"

    def __init__(self, pipeline: TextStages, reason: str) -> None:
        """Build the added tokens' matchers and a memo of words. `reason` is why no kernel runs."""
        self.reason: str | None = reason
        self._pipeline = pipeline
        self._raw = AddedMatcher(token for token in pipeline.added if not token.normalized)
        self._normalized = AddedMatcher(token for token in pipeline.added if token.normalized)
        self._memo = lru_cache(_MEMO_WORDS)(pipeline.model._split)

    def words(self, text: str, split_special_tokens: bool = False) -> list[tuple[str, int | None]]:
        """Return each piece of a text as (string, id): an added token's id, or else None."""
        splits = self.splits(text, split_special_tokens)
        return [(piece.normalized, tokens[0].id if tokens else None) for piece, tokens in splits]

    def splits(
        self, text: str, split_special_tokens: bool = False, spellings: bool = True
    ) -> list[TextPiece]:
        """Return the pieces of a text after added tokens, the normalizer and the pre-tokenizer.

        With `split_special_tokens`, special tokens are plain text. `_cut` explains `spellings`.
        """
        normalizer, pre_tokenizer = self._pipeline.normalizer, self._pipeline.pre_tokenizer
        splits = []
        for split in _cut(NormalizedString(text), self._raw, split_special_tokens, spellings):
            if split.tokens is not None:
                splits.append(split)
                continue
            if normalizer is not None:
                normalizer.normalize(split.text)
            splits += _cut(split.text, self._normalized, split_special_tokens, spellings)
        pretokenized = PreTokenizedString._of(text, splits)
        if pre_tokenizer is not None:
            pre_tokenizer.pre_tokenize(pretokenized)
        return pretokenized._splits

    def _pieces(self, split: TextPiece, exact_offsets: bool) -> list[Piece]:
        """Return the tokens of one piece: its added token, or what the model makes of it."""
        if split.tokens is not None:
            return [(token.id, token.value, *token.offsets) for token in split.tokens]
        word, model = split.text.normalized, self._pipeline.model
        if len(word) > _MEMO_WORD_LENGTH or model._is_random:
            return model._split(word, exact_offsets)
        return self._memo(word, exact_offsets)

    def _row(self, text: str, request: Request) -> Row:
        """Encode one text into ids, token strings and word numbers, and offsets if requested."""
        row = Row([], [], [], [])
        splits = self.splits(text, request.split_special_tokens, request.spellings)
        for word, split in enumerate(splits):
            pieces = self._pieces(split, request.exact_offsets)
            row.ids.extend(piece[0] for piece in pieces)
            row.tokens.extend(piece[1] for piece in pieces)
            row.words.extend([word] * len(pieces))
            if request.offsets:
                ranges = (piece[2:] for piece in pieces)
                row.offsets.extend(split.text._locate(ranges, request.exact_offsets))
        if request.offsets == "char":
            return row._replace(offsets=in_chars(text, row.offsets))
        return row

    def encode_row(self, text: str, split_special_tokens: bool) -> Row:
        """Return the ids, token strings, character offsets and word numbers of one text."""
        request = Request("char", spellings=True, split_special_tokens=split_special_tokens)
        return self._row(text, request)

    def encode_ids(self, text: str, split_special_tokens: bool) -> list[int]:
        """Return the ids of one text."""
        return self._row(text, Request(split_special_tokens=split_special_tokens)).ids

    def encode_offsets(self, text: str, split_special_tokens: bool) -> tuple[list[int], list[Span]]:
        """Return the ids of one text, and their offsets in characters."""
        row = self._row(text, Request("char", split_special_tokens=split_special_tokens))
        return row.ids, row.offsets

    def expect(self, text_bytes: int) -> None:
        """Do nothing: this engine's memo has a fixed size."""

    def encode(self, texts: Texts, request: Request) -> TokenColumns:
        """Encode the rows one by one. Raises `RowError` for invalid UTF-8 or a refused text."""
        before, after = len(request.prefix), len(request.suffix)
        strings = self._pipeline.model._strings
        starts = [0]
        ids: list[int] = []
        offsets: list[Span] = []
        words: list[int] = []
        spellings: dict[int, str] = {}
        for number, (start, end) in enumerate(pairwise(texts.starts.tolist())):
            if texts.valid is None or texts.valid[number]:
                try:
                    row = self._row(_decoded(texts.data[start:end].tobytes()), request)
                except TokenizerError as error:
                    raise RowError(number, str(error)) from None
                if request.spellings:
                    tokens = enumerate(zip(row.ids, row.tokens, strict=True), len(ids) + before)
                    spellings |= {at: text for at, (id, text) in tokens if text != strings.get(id)}
                ids += [*request.prefix, *row.ids, *request.suffix]
                offsets += [(0, 0)] * before + row.offsets + [(0, 0)] * after
                words += [-1] * before + row.words + [-1] * after
            starts.append(len(ids))
        return TokenColumns(
            np.array(starts, np.int64),
            np.array(ids, np.int32),
            np.array(offsets, np.int32).reshape(-1, 2) if request.offsets else None,
            np.array(words, np.int32) if request.words else None,
            spellings,
        )


def _decoded(data: bytes) -> str:
    """Decode UTF-8, or raise `TokenizerError` with the remedy."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise TokenizerError(
            f"the text is not valid UTF-8 (at byte {error.start}); fix or remove this row"
        ) from None


def _cut(
    text: NormalizedString, matcher: AddedMatcher, skip_special: bool, spellings: bool
) -> list[TextPiece]:
    """Split a text into pieces at the matcher's added tokens. Only their pieces have `tokens` set.

    With `skip_special`, special tokens are plain text. Without `spellings`, the piece of a token
    that lies in spaces which an earlier one swallowed keeps only its two end characters.
    """
    splits = []
    reached = 0
    for start, end, id in matcher.split(text.normalized, skip_special):
        is_whole = id is None or spellings or end > reached or end - start < 3
        reached = max(reached, end)
        piece = text._slice(start, end, 1 if is_whole else end - start - 1)
        value = piece.normalized
        splits.append(
            TextPiece(piece, None if id is None else [Token(id, value, (0, len(value.encode())))])
        )
    return splits
