"""Encodes conversations into Arrow columns of tokens and labels."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...engine.interface import Request, Texts, TokenColumns
from ...errors import InputError, RowError
from ...options import Names
from ...tokenizer.sources import Loaded
from ..encode.fields import IGNORED, FieldBuilder
from ..encode.recipe import recipe_of
from ..encode.settings import Settings
from ..pickling import Picklable
from .masks import learned_runs, mask_of
from .options import FIELD_TYPES, OF_THE_TEXT, ChatColumns, ChatOptions, ChatSettings, settle
from .reading import has_only_null_defaults, messages_differ_in_keys, read_rows
from .seams import adds_no_prefix, parted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Column, Columns
    from ...engine.interface import Engine
    from ...tokenizer import Tokenizer
    from .rows import ChatRow

_FUNCTIONS = "functions"  # OpenAI's older name for tools
# For each of an encoder's `columns`, how to tell that the nulls in a Python value are real.
_NULL_TESTS = (
    *(messages_differ_in_keys, messages_differ_in_keys),
    *(has_only_null_defaults, None, None, has_only_null_defaults),
)


class EncodedChats(NamedTuple):
    """The output columns for a batch of conversations, with counts of what was cut or masked."""

    columns: Columns
    sources: (
        NDArray[np.int32] | None
    )  # the input row of each row, if some conversation gave several
    texts: Texts  # as the template rendered them
    cut_tokens: NDArray[np.int64]  # how many tokens max_length cut from each row
    emptied: list[int]  # the rows in which max_length left nothing to learn
    unanswered: list[int]  # the rows that had nothing to learn even before that


class ChatColumnEncoder(Picklable):
    """Encodes a column of conversations into token columns. It can be pickled.

    It takes the options of `streamtok.chat_encoder`. `columns` names the input columns: those of
    `ChatColumns`, and then `functions`, which is read along with `tools`. None stands for unused.
    """

    def __init__(
        self,
        loaded: Loaded,
        asked: ChatOptions,
        fields: Names = None,
        max_length: int | None = None,
        column: str = "messages",
        completion_column: str | None = None,
    ) -> None:
        """Check the options against the tokenizer, and compile the template and the engine."""
        columns = ChatColumns.of(asked, column, completion_column)
        self._load(loaded.tokenizer, settle(loaded, asked, columns, fields, max_length).to_json())

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        """Build the renderer and the engine's request, from the JSON of `ChatSettings`."""
        from .forging import ForgeryProof
        from .renderer import Renderer  # it imports Jinja
        from .rows import AddedTexts

        self.options = settings = ChatSettings.from_json(options)
        self.schema = pa.schema({name: FIELD_TYPES[name] for name in settings.fields})
        names = settings.columns
        reads_functions = names.tools_column == "tools" and _FUNCTIONS not in names
        self.columns = (*names, _FUNCTIONS if reads_functions else None)
        self._required = settings.columns.required()
        self._engine = tokenizer._engine()
        self._request = Request(
            offsets="char" if settings.is_masked else None,
            exact_offsets=settings.is_masked,
            split_special_tokens=settings.split_special_tokens,
        )
        added = tokenizer._spec.added.tokens  # without the copies of `get_added_tokens_decoder`
        pipeline = tokenizer._pipeline()
        self._stripping = {token.id for token in pipeline.added if token.lstrip or token.rstrip}
        contents = {id: token.content for id, token in added.items()}
        special = frozenset(contents[token.id] for token in pipeline.added if token.special)
        others = frozenset(contents.values()) - special
        self._renderer = Renderer(settings, AddedTexts(special, others))
        self._forgery_proof = ForgeryProof(pipeline, contents)
        self._of_the_text = None
        if fields := tuple(name for name in settings.fields if name in OF_THE_TEXT):
            plain = Settings(
                fields,
                add_special_tokens=False,
                split_special_tokens=settings.split_special_tokens,
                exact_offsets=True,
            )
            self._of_the_text = recipe_of(tokenizer, plain, sides=1)

    def reads(self, present: Collection[str]) -> list[str]:
        """Return the names among the columns `present` that `encode` reads.

        Raises `InputError` if a required column is not among them.
        """
        for option, name in self._required.items():
            if name not in present:
                names = ", ".join(map(repr, present))
                raise InputError(f"there is no column {name!r}: set `{option}` to one of {names}")
        return [name for name in self.columns if name is not None and name in present]

    def encode(
        self, batch: Mapping[str, Column | Iterable[Any]], may_split: bool = True
    ) -> EncodedChats:
        """Encode the columns that `reads` names, given in Arrow or as Python values.

        A null conversation or completion gets null fields. Without `may_split`, a conversation
        that would take several rows is refused. Raises `RowError` with the number of the input row.
        """
        rows, sources = self._render(batch, may_split)
        try:
            return self._encode(rows, sources, _Fields)
        except RowError as error:
            raise RowError(sources[error.row], error.cause) from None

    def encode_row(self, row: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the fields of one conversation as Python values, without going through Arrow.

        Return None if `encode` is needed: for a null, for fields of the text, or for a warning.
        """
        if self._of_the_text:
            return None
        rows, sources = self._render({name: [row[name]] for name in self.reads(row)}, False)
        if rows[0] is None:
            return None
        encoded = self._encode(rows, sources, _RowFields)
        return None if encoded.emptied or encoded.unanswered else encoded.columns

    def _render(
        self, batch: Mapping[str, Column | Iterable[Any]], may_split: bool
    ) -> tuple[list[ChatRow | None], list[int]]:
        """Render a batch's conversations, and return the rows of text and each one's input row.

        A null conversation or completion gives None. Raises `RowError` for one that is refused,
        such as one that takes several rows without `may_split`.
        """
        chats, *others = (
            read_rows(batch[name], test) if name and name in batch else None
            for name, test in zip(self.columns, _NULL_TESTS, strict=True)
        )
        assert chats is not None
        if completions := others[0]:
            chats = [
                None if rest is None else c for c, rest in zip(chats, completions, strict=True)
            ]
        if any(column and column.count(None) < len(column) for column in others):
            cells = zip(chats, *(column or [None] * len(chats) for column in others), strict=True)
        else:
            cells = zip(chats)
        rows: list[ChatRow | None] = []
        sources: list[int] = []
        render = self._renderer.rows
        for source, row in enumerate(cells):
            try:
                made = [None] if row[0] is None else render(may_split, *row)
            except InputError as error:
                raise RowError(source, str(error)) from None
            except RecursionError:
                raise RowError(source, "it is nested too deeply: flatten it") from None
            rows += made
            sources += [source] * len(made)
        return rows, sources

    def _encode(
        self, given: list[ChatRow | None], sources: list[int], builder: type[_Fields]
    ) -> EncodedChats:
        """Tokenize rendered rows, mask and truncate them, and build the output columns.

        `sources` has the input row of each row, and `builder` makes Arrow columns or Python values.
        """
        from .rows import ChatRow

        rows = [row or ChatRow("", []) for row in given]
        valid = np.array([row is not None for row in given]) if None in given else None
        texts = read = _texts([row.text for row in rows], valid)
        engine, check = self._engine, None
        if any(row.forged for row in rows):
            respelled, engine, check = self._forgery_proof.reader(rows)
            read = _texts(respelled, valid)
        if any(row.seams for row in rows) and adds_no_prefix(self._engine):
            engine = parted(engine, read, rows, self._request)
        tokens = engine.encode(read, self._request)
        if check:
            check(tokens)
        if self.options.is_masked:
            mask = mask_of(learned_runs(rows, tokens, self._stripping), len(tokens.ids))
        else:
            mask = np.ones(len(tokens.ids), bool)
        had_some = has_some = _any_in_rows(mask, tokens.starts)
        starts, kept = self._truncated(tokens.starts)
        ids = tokens.ids
        if kept is not None:
            ids, mask = ids[kept], mask[kept]
            has_some = _any_in_rows(mask, starts)
        made = builder(texts, starts, ids, mask)
        columns = {}
        for name, column in self._text_fields(engine, read).items():
            values = pa.chunked_array(column).combine_chunks().flatten()
            values = values if kept is None else values.take(kept)
            columns[name] = arrays.lists(FIELD_TYPES[name], values, starts, valid)
        is_idle = not has_some.all()
        is_split = bool(sources) and sources[-1] + 1 < len(sources)
        return EncodedChats(
            {n: columns[n] if n in columns else getattr(made, n)() for n in self.options.fields},
            np.array(sources, np.int32) if is_split else None,
            texts,
            np.zeros(len(rows), np.int64) if kept is None else np.diff(tokens.starts - starts),
            np.flatnonzero(had_some & ~has_some).tolist() if is_idle else [],
            [at for at in np.flatnonzero(~had_some).tolist() if given[at]] if is_idle else [],
        )

    def _text_fields(self, engine: Engine, texts: Texts) -> Columns:
        """Return the wanted columns of offsets, tokens and word ids, before truncation."""
        if (recipe := self._of_the_text) is None:
            return {}
        tokens: TokenColumns = engine.encode(texts, recipe.request)
        if recipe.blanks and not recipe.request.spellings:
            tokens = recipe.blanks.spell(tokens, engine, texts, recipe.request)
        return FieldBuilder(recipe, texts, tokens).build()

    def _truncated(
        self, starts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64] | None]:
        """Return the rows' starts once cut to `max_length`, and the kept tokens' indices.

        The indices are None if no row is cut.
        """
        most = self.options.max_length
        if most is None or (lengths := np.diff(starts)).max(initial=0) <= most:
            return starts, None
        kept = np.minimum(lengths, most)
        firsts = starts[1:] - kept if self.options.truncation_side == "left" else starts[:-1]
        starts = np.concatenate([[0], np.cumsum(kept)])
        return starts, np.repeat(firsts - starts[:-1], kept) + np.arange(starts[-1])


def _texts(texts: list[str], valid: NDArray[np.bool_] | None) -> Texts:
    """Return strings as the engine's UTF-8 buffer, or raise `RowError` for a lone surrogate."""
    try:
        encoded = [*map(str.encode, texts)]
    except UnicodeEncodeError as error:
        cause = "it holds a lone surrogate, which is not text: remove or replace it"
        raise RowError(texts.index(error.object), cause) from None
    starts = np.array([0, *accumulate(map(len, encoded))], np.int64)
    return Texts(np.frombuffer(b"".join(encoded), np.uint8), starts, valid)


def _any_in_rows(mask: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return for each row whether `mask` is true for any of its tokens, which `starts` delimits."""
    found = starts[1:] > starts[:-1]
    found[found] = np.logical_or.reduceat(mask, starts[:-1][found])
    return found


class _Fields:
    """Builds the output columns from flat ids and a mask, each by the method of its name."""

    def __init__(
        self,
        texts: Texts,
        starts: NDArray[np.int64],
        ids: NDArray[np.int32],
        mask: NDArray[np.bool_],
    ) -> None:
        self._texts, self._starts, self._ids, self._mask = texts, starts, ids, mask

    def input_ids(self) -> arrays.Column:
        """Return the token ids, as one list for each row."""
        return self._lists(self._ids, pa.int32())

    def labels(self) -> arrays.Column:
        """Return each token's id where it is learned, and -100 elsewhere."""
        return self._lists(np.where(self._mask, self._ids, np.int32(IGNORED)), pa.int32())

    def assistant_masks(self) -> arrays.Column:
        """Return 1 for each token that is learned, and 0 for the others."""
        return self._lists(self._mask.view(np.int8), pa.int8())

    def attention_mask(self) -> arrays.Column:
        """Return 1 for every token, since chats are not padded."""
        return self._lists(np.ones(len(self._ids), np.int8), pa.int8())

    def length(self) -> arrays.Column:
        """Return the number of tokens in each row."""
        lengths = np.diff(self._starts).astype(np.int32)
        return arrays.integers(lengths, pa.int32(), self._texts.valid)

    def text(self) -> arrays.Column:
        """Return each row's rendered text, which truncation does not cut."""
        return arrays.strings(self._texts.data, self._texts.starts, self._texts.valid)

    def _lists(self, values: NDArray[Any], kind: pa.DataType) -> arrays.Column:
        """Return one value for each token as a column of lists, one list for each row."""
        flat = arrays.integers(values, kind)
        return arrays.lists(pa.list_(kind), flat, self._starts, self._texts.valid)


class _RowFields(_Fields):
    """Builds the fields of a single row that is not null, as Python values."""

    def length(self) -> int:
        """Return the row's number of tokens."""
        return len(self._ids)

    def text(self) -> str:
        """Return the row's rendered text, which truncation does not cut."""
        return self._texts.data.tobytes().decode()

    def _lists(self, values: NDArray[Any], kind: pa.DataType) -> Any:
        """Return the values as one Python list."""
        return values.tolist()
