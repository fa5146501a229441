"""Encodes Arrow columns of text into Arrow columns of tokens."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ...adapters.text_arrays import as_texts, is_words, stacked, whole_texts
from ...engine.forks import compiled_property
from ...errors import InputError, RowError, StreamtokError, warn
from ...options import build, declared
from ...tokenizer.sources import LoadOptions
from ..counts import Counts
from ..pickling import Picklable, StepTokenizer
from .boundaries import Boundaries
from .completions import CompletionFields, Joined
from .fields import FieldBuilder
from .markers import Markers
from .options import EncodeOptions
from .recipe import Recipe, recipe_of
from .settings import FIELD_TYPES, Settings, Use, settle
from .single import SingleEncoder
from .template import Template, warn_of_missing_tokens
from .words import WordFields, WordLabels, WordLists, needs_spaces

if TYPE_CHECKING:
    from ...adapters.arrays import Column, Columns
    from ...engine.interface import Engine, Texts, TokenColumns
    from ...tokenizer import Tokenizer


class ColumnEncoder(Picklable):
    """Gives what `Tokenizer.encode_batch` gives, with no Python object for a row or a token.

    The options are those of `streamtok.encoder`, without the column names. It can be pickled, and
    used from several threads. Its methods add to `counts` what a summary should tell.
    """

    def __init__(
        self,
        tokenizer: Any,
        use: Use | None = None,
        add_prefix_space: bool | None = None,
        **options: Any,
    ) -> None:
        """Load the tokenizer, check and settle the options, and warn of settings not applied."""
        loading = {member.name for member, _ in declared(LoadOptions)}
        asked = EncodeOptions(**{name: options[name] for name in options.keys() - loading})
        is_loaded = isinstance(tokenizer, StepTokenizer)
        source = tokenizer if is_loaded else StepTokenizer(tokenizer, build(LoadOptions, options))
        settings = settle(source.tokenizer, source.defaults, asked, use or Use())
        self._load(source.tokenizer, settings._replace(add_prefix_space=add_prefix_space).to_json())
        _warn_of_own_settings(source, asked, self.options)
        warn_of_missing_tokens(self.template, self.options, source.defaults)

    @property
    def template(self) -> Template:
        """The template of a row of one text: the slots for its tokens and its special tokens."""
        return self._single.template

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        """Build the recipes for texts and pairs from the JSON of `Settings`."""
        self.options = Settings.from_json(options)
        self.schema = pa.schema({name: FIELD_TYPES[name] for name in self.options.fields})
        padding = self.options.padding
        self.rows_are_independent = "overflow_to_sample_mapping" not in self.options.fields and (
            padding is None or padding.length is not None
        )
        self._engine = tokenizer._engine()
        compiled = tokenizer._current().compiled
        self._added = compiled.pipeline.added
        self._markers = None
        if self.options.markers_as_text:
            ends = tuple(id for id in (self.options.bos, self.options.eos) if id is not None)
            self._markers = Markers(compiled.pipeline, ends, compiled.largest_id)
        self._single = recipe_of(tokenizer, self.options, sides=1)
        self._boundaries = {1: Boundaries.of(self._single)}
        # Some post-processors have no form for a pair, which matters only to those who pass one.
        self._pair: Recipe | str
        try:
            self._pair = recipe_of(tokenizer, self.options, sides=2)
            self._boundaries[2] = Boundaries.of(self._pair)
        except StreamtokError as error:
            self._pair = str(error)

    def encode(self, texts: Column, pairs: Column | None = None) -> pa.Table:
        """Return a row for each text, and for each overflow if that field is asked for.

        Raises `RowError` for a text that cannot be encoded.
        """
        return pa.Table.from_arrays(list(self.columns(texts, pairs).values()), schema=self.schema)

    def columns(
        self,
        texts: Column,
        pairs: Column | None = None,
        labels: Column | None = None,
        counts: Counts | None = None,
    ) -> Columns:
        """Return the columns of `encode` by name. Texts may be lists of words, with `labels`."""
        has_words = labels is not None or is_words(texts.type)
        if pairs is not None:
            has_words = has_words or is_words(pairs.type)
            return self._encode_pairs(texts, pairs, labels, has_words, counts)
        if has_words:
            return self._encode_words(self._single, [texts], labels)
        if self._single.in_place and isinstance(texts, pa.ChunkedArray) and texts.num_chunks > 1:
            return self._encode_chunks(texts, counts)
        return self._encode(self._single, whole_texts(texts), counts)

    def single(self, prefix: str) -> SingleEncoder | None:
        """Return a `SingleEncoder`, for one text at a time, or None if options or engine bar it.

        It puts `prefix` before the name of each field.
        """
        engine: Any = self._engine
        if engine.name != "kernel" or not SingleEncoder.serves(self._single):
            return None
        return SingleEncoder(engine, self._single, self._boundaries[1], prefix)

    def completed(
        self, prompts: Column, completions: Column, counts: Counts | None = None
    ) -> Columns:
        """Encode each prompt and its completion as one text, with labels for the completion."""
        joined = Joined.of(prompts, completions)
        shown = self._single.bare()
        if "labels" not in self.options.fields:
            return self._encode(self._single, joined.texts, counts)
        # Labels need exact offsets. Other ones take a second reading, which dropout rules out.
        if not shown.request.offsets or shown.request.exact_offsets or shown.model._is_random:
            exact = shown = shown.bare(offsets=shown.request.offsets or "byte", exact_offsets=True)
        else:
            exact = shown.bare(offsets="byte", exact_offsets=True, words=False)
        boundaries = Boundaries.of(shown)
        tokens = _once(boundaries, self._read(shown, joined.texts, counts))
        spans = tokens if exact is shown else _once(boundaries, self._read(exact, joined.texts))
        learned = joined.learned(spans, exact.request.offsets)
        return CompletionFields(shown, joined.texts, tokens, learned).build(counts)

    def _read(self, recipe: Recipe, texts: Texts, counts: Counts | None = None) -> TokenColumns:
        """Return the tokens of texts, with any BOS or EOS within them read as the options say."""
        texts = recipe.text_ends.prepared(texts)
        tokens = _tokens_of(recipe, self._engine, texts)
        if self._markers is None:
            return tokens
        read = partial(_tokens_of, recipe)
        return self._markers.as_text(tokens, texts, recipe.request, read, counts)

    def _encode(self, recipe: Recipe, texts: Texts, counts: Counts | None) -> Columns:
        """Return the fields of texts. For pairs, all first texts come before the second ones."""
        tokens = _once(self._boundaries[recipe.sides], self._read(recipe, texts, counts))
        return FieldBuilder(recipe, texts, tokens).build(counts)

    @compiled_property
    def _spaces_words(self) -> bool:
        """Whether each word of a list gets a space before it."""
        asked = self.options.add_prefix_space
        return needs_spaces(self._engine) if asked is None else asked

    def _encode_words(self, recipe: Recipe, lists: list[Column], labels: Column | None) -> Columns:
        """Return the fields of one column of lists of words, or of a pair of such columns."""
        words = WordLists.of(*lists)
        if self._spaces_words:
            words = words.with_spaces([token.pattern for token in self._added if token.special])
        rows = len(words.valid) // recipe.sides
        known = None if labels is None else WordLabels.of(labels, words, rows)
        recipe = recipe.bare(words=False)
        try:
            tokens = words.grouped(_tokens_of(recipe, self._engine, words.texts))
        except RowError as error:
            raise words.error(error.row, error.cause) from None
        if self._boundaries[recipe.sides]:
            tokens = _once(Boundaries.of(recipe), tokens)
        return WordFields(recipe, words, tokens, known).build()

    def _encode_chunks(self, column: pa.ChunkedArray, counts: Counts | None) -> Columns:
        """Encode rows that do not depend on each other, without joining large chunks first."""
        chunks: dict[str, list[pa.Array]] = {name: [] for name in self.options.fields}
        done = 0
        for texts in as_texts(column):
            try:
                part = self._encode(self._single, texts, counts)
            except RowError as error:
                raise RowError(done + error.row, error.cause) from None
            for name, values in part.items():
                chunks[name] += values.chunks if isinstance(values, pa.ChunkedArray) else [values]
            done += len(texts.starts) - 1
        return {name: pa.chunked_array(values) for name, values in chunks.items()}

    def _encode_pairs(
        self,
        first: Column,
        second: Column,
        labels: Column | None,
        has_words: bool,
        counts: Counts | None,
    ) -> Columns:
        """Return the fields of pairs of texts, or of pairs of lists of words."""
        if isinstance(self._pair, str):
            raise InputError(self._pair)
        rows, other_rows = len(first), len(second)
        if rows != other_rows:
            raise InputError(
                f"there are {rows} texts but {other_rows} second texts to pair them with"
            )
        try:
            if has_words:
                return self._encode_words(self._pair, [first, second], labels)
            texts = stacked(whole_texts(first), whole_texts(second))
            return self._encode(self._pair, texts, counts)
        except RowError as error:
            if error.row < rows:
                raise
            raise RowError(error.row - rows, f"in the second text: {error.cause}") from None


def _warn_of_own_settings(source: StepTokenizer, asked: EncodeOptions, settings: Settings) -> None:
    """Warn if a tokenizer object has truncation or padding enabled that is not applied.

    That is only for a setting that the options `asked` for leave open.
    """
    for name in ("truncation", "padding"):
        is_open = getattr(asked, name) is None and getattr(settings, name) is None
        if is_open and source.is_object and getattr(source.tokenizer, name):
            warn(f"the tokenizer's own {name} is not applied unless you pass {name}=")


def _tokens_of(recipe: Recipe, engine: Engine, texts: Texts) -> TokenColumns:
    """Run the engine on texts, and add the spellings that trimming their offsets needs."""
    tokens = engine.encode(texts, recipe.request)
    if recipe.blanks and not recipe.request.spellings:
        tokens = recipe.blanks.spell(tokens, engine, texts, recipe.request)
    return tokens


def _once(boundaries: Boundaries | None, tokens: TokenColumns) -> TokenColumns:
    """Return the tokens without a text's own BOS or EOS that `boundaries`, if any, would double."""
    return boundaries.without_repeats(tokens) if boundaries else tokens
