"""Encodes Arrow columns of text into Arrow columns of tokens."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..engine.interface import Request, Texts
from ..errors import InputError, RowError, StreamtokError
from ..options.declaring import build, declared
from ..tokenizer.sources import LoadOptions, load
from .boundaries import Boundaries
from .fields import FieldBuilder, Recipe
from .options import EncodeOptions
from .pickling import Picklable
from .settings import FIELD_TYPES, Settings, keeping_documents, settle
from .template import Template, template_of, warn_of_missing_tokens
from .texts import as_texts, whole_texts
from .trimming import blank_counter_of

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer
    from .arrays import Column, Columns


# The engine can put ids around a text, but cannot spell them, nor number rows across chunks.
_NEED_ARRANGING = {"tokens", "overflow_to_sample_mapping"}


class ColumnEncoder(Picklable):
    """Gives what `Tokenizer.encode_batch` gives, with no Python object for a row or a token.

    The options are those of `streamtok.encoder`, without the column names. It can be pickled, and
    used from several threads. With `keep_documents`, as in a job, it truncates and pads only when
    asked to. `tokenizer`, `revision` and `config_changes` tell what was loaded, until pickled.
    """

    def __init__(self, tokenizer: Any, *, keep_documents: bool = False, **options: Any) -> None:
        loading = {member.name for member, _ in declared(LoadOptions)}
        asked = EncodeOptions(**{name: options[name] for name in options.keys() - loading})
        loaded = load(tokenizer, build(LoadOptions, options))
        self.tokenizer = loaded.tokenizer
        self.revision = loaded.revision
        self.config_changes = loaded.config_changes
        if keep_documents:
            asked = keeping_documents(self.tokenizer, asked)
        self._load(self.tokenizer, settle(self.tokenizer, loaded.defaults, asked).to_json())
        warn_of_missing_tokens(self._single.template, self.options, loaded.defaults)

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        self.options = Settings.from_json(options)
        self.schema = pa.schema({name: FIELD_TYPES[name] for name in self.options.fields})
        padding = self.options.padding
        self.rows_are_independent = "overflow_to_sample_mapping" not in self.options.fields and (
            padding is None or padding.length is not None
        )
        self._engine = tokenizer._engine()
        self._single = _recipe(tokenizer, self.options, sides=1)
        self._boundaries = {1: Boundaries.of(self._single)}
        # Some post-processors have no form for a pair, which matters only to those who pass one.
        self._pair: Recipe | str
        try:
            self._pair = _recipe(tokenizer, self.options, sides=2)
            self._boundaries[2] = Boundaries.of(self._pair)
        except StreamtokError as error:
            self._pair = str(error)

    def encode(self, texts: Column, pairs: Column | None = None) -> pa.Table:
        """Return a row for each text, and for each overflow if that field is asked for.

        Raises `RowError` for a text that cannot be encoded.
        """
        return pa.Table.from_arrays(list(self.columns(texts, pairs).values()), schema=self.schema)

    def columns(self, texts: Column, pairs: Column | None = None) -> Columns:
        """Return the columns of `encode` by name."""
        if pairs is not None:
            return self._encode_pairs(whole_texts(texts), whole_texts(pairs))
        if self._single.in_place and isinstance(texts, pa.ChunkedArray) and texts.num_chunks > 1:
            return self._encode_chunks(texts)
        return self._encode(self._single, whole_texts(texts))

    def _encode(self, recipe: Recipe, texts: Texts) -> Columns:
        tokens = self._engine.encode(texts, recipe.request)
        if recipe.blanks and not recipe.request.spellings:
            tokens = recipe.blanks.spell(tokens, self._engine, texts, recipe.request)
        if boundaries := self._boundaries[recipe.sides]:
            tokens = boundaries.without_repeats(tokens)
        return FieldBuilder(recipe, texts, tokens).build()

    def _encode_chunks(self, column: pa.ChunkedArray) -> Columns:
        """Encode rows that do not depend on each other, without joining large chunks first."""
        chunks: dict[str, list[pa.Array]] = {name: [] for name in self.options.fields}
        done = 0
        for texts in as_texts(column):
            try:
                part = self._encode(self._single, texts)
            except RowError as error:
                raise RowError(done + error.row, error.cause) from None
            for name, values in part.items():
                chunks[name] += values.chunks if isinstance(values, pa.ChunkedArray) else [values]
            done += len(texts.starts) - 1
        return {name: pa.chunked_array(values) for name, values in chunks.items()}

    def _encode_pairs(self, first: Texts, second: Texts) -> Columns:
        if isinstance(self._pair, str):
            raise InputError(self._pair)
        rows, other_rows = len(first.starts) - 1, len(second.starts) - 1
        if rows != other_rows:
            raise InputError(
                f"there are {rows} texts but {other_rows} second texts to pair them with"
            )
        try:
            return self._encode(self._pair, _stacked(first, second))
        except RowError as error:
            if error.row < rows:
                raise
            raise RowError(error.row - rows, f"in the second text: {error.cause}") from None


def _stacked(first: Texts, second: Texts) -> Texts:
    """Return the rows of `first`, then those of `second`."""
    both = first, second
    data = np.concatenate([texts.data[texts.starts[0] : texts.starts[-1]] for texts in both])
    starts = np.cumsum(np.concatenate([[0], *(np.diff(texts.starts) for texts in both)]))
    if first.valid is None and second.valid is None:
        return Texts(data, starts)
    every = np.ones(len(first.starts) - 1, bool)
    valid = np.concatenate([every if texts.valid is None else texts.valid for texts in both])
    return Texts(data, starts, valid)


def _recipe(tokenizer: Tokenizer, options: Settings, sides: int) -> Recipe:
    template = template_of(tokenizer, options, pair=sides == 2)
    _check_room(tokenizer, template, options)
    fields = options.fields
    if "token_type_ids" in fields:
        _check_type_ids(template, options)
    with_offsets = "offset_mapping" in fields
    trimmed = with_offsets and bool(template.trims)
    reshaped = options.truncation or options.padding or sides == 2
    around = None if reshaped or _NEED_ARRANGING.intersection(fields) else template.around()
    prefix, suffix = around or ((), ())
    compiled = tokenizer._current().compiled
    request = Request(
        # Trimming counts characters, so bytes are worked out after it.
        offsets=("char" if trimmed else options.offset_unit) if with_offsets else None,
        words="word_ids" in fields,
        # Trimming needs few spellings, and gets them later if it can.
        spellings="tokens" in fields or (trimmed and not compiled.can_read_twice),
        split_special_tokens=options.split_special_tokens,
        exact_offsets=options.exact_offsets,
        prefix=prefix,
        suffix=suffix,
    )
    blanks = blank_counter_of(compiled) if trimmed else None
    model = compiled.pipeline.model
    return Recipe(options, template, request, model, blanks, sides, around is not None)


def _check_room(tokenizer: Tokenizer, template: Template, options: Settings) -> None:
    """Such a length would cut nothing. In a tokenizer's own settings, that is what it means."""
    cut = options.truncation
    if cut and cut.max_length < template.reserved and asdict(cut) != tokenizer.truncation:
        raise InputError(
            f"max_length={cut.max_length} is less than the {template.reserved} special tokens of "
            "each row: raise it, or pass add_special_tokens=False"
        )


def _check_type_ids(template: Template, options: Settings) -> None:
    type_ids = [slot.type_id for slot in template.slots]
    if options.padding:
        type_ids.append(options.padding.pad_type_id)
    if max(type_ids, default=0) > np.iinfo(np.int8).max:
        raise InputError(
            f"the tokenizer uses the type id {max(type_ids)}, and token_type_ids holds up to 127: "
            "leave that field out"
        )
