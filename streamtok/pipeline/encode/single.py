"""Answers one text with Python lists, as `Tokenizer.encode` does, without NumPy or Arrow."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ...errors import StreamtokError
from .fields import IGNORED

if TYPE_CHECKING:
    from ...engine.kernel import KernelEngine
    from ...kernel._native.encode import Encoded
    from ..step import RowFunction
    from .boundaries import Boundaries
    from .recipe import Recipe

_LISTED = {
    *("input_ids", "offset_mapping", "attention_mask", "token_type_ids", "special_tokens_mask"),
    *("word_ids", "labels", "length"),
}


class SingleEncoder:
    """Encodes one text into Python lists of its fields, through the kernel's `Lister`.

    It knows none of the rules for a BOS or EOS in a text, and declines any text that may have one.
    """

    @staticmethod
    def serves(recipe: Recipe) -> bool:
        """Tell whether the `Lister` can make all the fields of a recipe."""
        trims_bytes = recipe.blanks is not None and recipe.options.offset_unit == "byte"
        is_listed = _LISTED.issuperset(recipe.options.fields) and not recipe.request.spellings
        cut = recipe.options.truncation
        has_room = cut is None or cut.max_length > recipe.template.reserved
        return is_listed and has_room and not trims_bytes and recipe.template.around() is not None

    def __init__(
        self, engine: KernelEngine, recipe: Recipe, boundaries: Boundaries | None, prefix: str
    ) -> None:
        """Prepare the kernel's encoders, and a function that lists each field of the recipe."""
        from ...kernel._native.encode import Lister

        options, slots = recipe.options, recipe.template.slots
        self._encode = engine.text_encoder(recipe.bare().request)
        self._cut, self._padding = options.truncation, options.padding
        self._reserved = recipe.template.reserved
        self._room = self._cut.max_length - self._reserved if self._cut else None
        self._first = next(at for at, slot in enumerate(slots) if slot.sequence is not None)
        self._inserted = len(slots) - 1
        self._short_ids = None
        if options.fields == ("input_ids",) and not options.padding:
            before, after = recipe.template.around() or ((), ())
            request = recipe.request._replace(prefix=before, suffix=after)
            most = sys.maxsize if self._room is None else min(self._room, sys.maxsize)
            self._short_ids = engine.short_encoder(request, most)
        self._bos = boundaries.bos if boundaries else None
        self._markers = frozenset({options.bos, options.eos} - {None})
        self._minds_markers = bool(self._markers) or self._bos is not None
        self._marker_texts = [token.decode() for token in recipe.text_ends.tokens]

        lister = Lister([(slot.sequence, slot.trims) for slot in slots])
        self._length = lister.length
        self._ids = partial(lister.ids, tuple(slot.id for slot in slots))
        blanks = recipe.blanks.of_ids if recipe.blanks else None

        def mask(values: Any) -> Callable[..., Any]:
            """Return a function that lists a column with one of `values` for each slot."""
            return partial(lister.mask, tuple(values))

        def offsets(row: tuple[Encoded], fill: Any) -> Any:
            """Return a row's offsets as lists, or None if trimming needs a spelling."""
            return lister.offset_lists(((0, 0),) * len(slots), row, fill, blanks)

        def length(row: tuple[Encoded], fill: Any) -> int:
            """Return the number of a row's tokens, padding included."""
            return max(lister.length(row), fill[1] if fill else 0)

        # What lists each field, and the name of its padding in `Padding.fills`.
        makers: dict[str, tuple[Callable[..., Any], str]] = {
            "input_ids": (self._ids, "ids"),
            "labels": (self._ids, "labels"),
            "offset_mapping": (offsets, "offsets"),
            "attention_mask": (mask(1 for _ in slots), "attention_mask"),
            "token_type_ids": (mask(slot.type_id for slot in slots), "type_ids"),
            "special_tokens_mask": (mask(s.special_mask for s in slots), "special_tokens_mask"),
            "word_ids": (partial(lister.words, (None,) * len(slots)), "words"),
            "length": (length, "ids"),
        }
        self._fields = [(prefix + name, *makers[name]) for name in options.fields]

    def row_function(self, column: str, declined: frozenset[str]) -> RowFunction:
        """Return a function that gives the fields of a row's text in `column`, or else None.

        It gives None for a row that has one of the columns `declined`.
        """
        short_ids, ids_name, lacks = self._short_ids, self._fields[0][0], declined.isdisjoint
        minds_markers = self._minds_markers

        def answer(row: dict[str, Any]) -> dict[str, Any] | None:
            """Return the fields of a row's text, or None if `ColumnEncoder` must encode it."""
            if type(text := row.get(column)) is not str or not lacks(row):
                return None
            try:
                if short_ids and (ids := short_ids(text)) is not None:
                    return (
                        None if minds_markers and self._has_marker(text, ids) else {ids_name: ids}
                    )
                return self._listed(text)
            except (StreamtokError, UnicodeError):
                return None

        return answer

    def _listed(self, text: str) -> dict[str, Any] | None:
        """Return the fields of a text, or None if `ColumnEncoder` must encode it."""
        tokens = self._encode(text)
        if self._minds_markers:
            # The template's BOS matters only at the start.
            seen = tokens if self._markers else tokens.window(0, min(len(tokens), 1))
            if self._has_marker(text, self._ids((seen,), None)):
                return None
        if self._room is not None and len(tokens) > self._room:
            tokens = self._truncated(tokens)
        row = (tokens,)
        fills = self._padding and self._fills(self._length(row))
        answer = {}
        for name, make, padded in self._fields:
            value = answer[name] = make(row, fills and fills[padded])
            if value is None:  # trimming needs a token's spelling
                return None
        return answer

    def _has_marker(self, text: str, ids: list[int]) -> bool:
        """Whether a text may hold a BOS or EOS, by its ids or by the spelling of one.

        `ids` are the text's, with the template's special tokens around them.
        """
        first, stop = self._first, len(ids) - self._inserted + self._first
        if first < stop and ids[first] == self._bos:
            return True
        if not self._markers:
            return False
        if not self._markers.isdisjoint(ids[first:stop]):
            return True
        return any(map(text.__contains__, self._marker_texts))

    def _truncated(self, tokens: Encoded) -> Encoded:
        """Return the window of tokens that truncation keeps."""
        assert self._cut is not None
        [kept] = self._cut.kept([len(tokens)], self._reserved)
        return tokens.window(*self._cut.first_window(len(tokens), kept))

    def _fills(self, length: int) -> dict[str, Any]:
        """Return the padding of each column, `labels` included, for a row of `length` tokens.

        It has the form of `Padding.fills`.
        """
        assert self._padding is not None
        fills = self._padding.fills(self._padding.target(length))
        return fills | {"labels": (IGNORED, *fills["ids"][1:])}
