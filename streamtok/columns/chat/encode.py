"""Encodes conversations into Arrow columns of tokens and labels."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...engine.interface import Request, Texts
from ...errors import InputError, RowError
from ...errors.warning import warn
from ...options.values import Names
from ...tokenizer.sources import Loaded
from .. import arrays
from ..encode import ColumnEncoder
from ..fields import IGNORED
from ..pickling import Picklable
from .masks import token_mask
from .messages import conversation, tool_list
from .options import FIELD_TYPES, OF_THE_TEXT, ChatOptions, ChatSettings, settle

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...tokenizer import Tokenizer
    from ..arrays import Columns
    from .template import ChatTemplate


class EncodedChats(NamedTuple):
    columns: Columns
    text: arrays.Column
    cut_tokens: NDArray[np.int64]  # of each row, by max_length
    emptied: list[int]  # the rows in which max_length left nothing to learn
    unanswered: list[int]  # the rows that never had anything


class ChatColumnEncoder(Picklable):
    """The options are those of `streamtok.chat_encoder`. It can be pickled."""

    def __init__(
        self, loaded: Loaded, asked: ChatOptions, fields: Names, max_length: int | None
    ) -> None:
        split = loaded.tokenizer.encode_special_tokens
        settings = settle(asked, fields, max_length, loaded.defaults, split)
        self._load(loaded.tokenizer, settings.to_json())

    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        self.options = settings = ChatSettings.from_json(options)
        self.schema = pa.schema({name: FIELD_TYPES[name] for name in settings.fields})
        self._engine = tokenizer._engine()
        has_mask = "labels" in settings.fields or "assistant_masks" in settings.fields
        self._is_masked = has_mask and settings.train_on != "all"
        self._request = Request(
            offsets="byte" if self._is_masked else None,
            exact_offsets=self._is_masked,
            split_special_tokens=settings.split_special_tokens,
        )
        added = tokenizer.get_added_tokens_decoder()
        self._stripping = [id for id, token in added.items() if token.lstrip or token.rstrip]
        stops = [token.content for token in added.values() if token.special]
        self._template, self._tool_template = (
            None if source is None else _compiled(source, settings, stops)
            for source in (settings.template, settings.tool_template)
        )
        self._of_the_text = None
        if fields := [name for name in settings.fields if name in OF_THE_TEXT]:
            self._of_the_text = ColumnEncoder(
                tokenizer,
                fields=fields,
                add_special_tokens=False,
                truncation=False,
                padding=False,
                split_special_tokens=settings.split_special_tokens,
            )

    def encode(self, chats: Sequence[Any], tools: Sequence[Any] | None = None) -> EncodedChats:
        """Take the plain values that `messages` reads. A null conversation gets null fields."""
        texts, rows, spans = self._render(chats, tools)
        tokens = self._engine.encode(texts, self._request)
        if self._is_masked:
            mask = token_mask(texts, tokens, rows, spans, self._stripping)
        else:
            mask = np.ones(len(tokens.ids), bool)
        had_some = _any_in_rows(mask, tokens.starts)
        starts, kept = self._truncated(tokens.starts)
        ids, mask = tokens.ids[kept], mask[kept]
        made = _Fields(texts, starts, ids, mask)
        columns = {
            name: getattr(made, name)() for name in self.options.fields if name not in OF_THE_TEXT
        }
        if self._of_the_text:
            for name, column in self._of_the_text.columns(made.text()).items():
                values = pa.chunked_array(column).combine_chunks().flatten()
                values = values if isinstance(kept, slice) else values.take(kept)
                columns[name] = arrays.lists(FIELD_TYPES[name], values, starts, texts.valid)
        unanswered = ~had_some if texts.valid is None else ~had_some & texts.valid
        has_some = had_some if isinstance(kept, slice) else _any_in_rows(mask, starts)
        return EncodedChats(
            {name: columns[name] for name in self.options.fields},
            made.text(),
            np.diff(tokens.starts) - np.diff(starts),
            np.flatnonzero(had_some & ~has_some).tolist(),
            np.flatnonzero(unanswered).tolist(),
        )

    def _render(
        self, chats: Sequence[Any], tools: Sequence[Any] | None
    ) -> tuple[Texts, NDArray[np.int64], NDArray[np.int64]]:
        texts, counts, spans = [], [], []
        omitted: set[str] = set()
        for row, chat in enumerate(chats):
            text = b""
            learned: list[tuple[int, int]] = []
            if chat is not None:
                try:
                    text, learned = self._render_one(chat, tools[row] if tools else None, omitted)
                except InputError as error:
                    raise RowError(row, str(error)) from None
                except UnicodeEncodeError:
                    cause = "it holds a lone surrogate, which is not text: remove or replace it"
                    raise RowError(row, cause) from None
                except Exception as error:  # a template can fail in any way that Python can
                    cause = f"the chat template fails on it ({type(error).__name__}: {error})"
                    raise RowError(row, f"{cause}: correct the row, or the template") from None
            texts.append(text)
            counts.append(len(learned))
            spans += learned
        for warning in sorted(omitted):
            warn(warning)
        valid = np.array([chat is not None for chat in chats], bool)
        return (
            Texts(
                np.frombuffer(b"".join(texts), np.uint8),
                np.cumsum([0, *map(len, texts)], dtype=np.int64),
                None if valid.all() else valid,
            ),
            np.repeat(np.arange(len(counts)), np.array(counts, np.int64)),
            np.array(spans, np.int64).reshape(-1, 2),
        )

    def _render_one(
        self, chat: Any, tools: Any, omitted: set[str]
    ) -> tuple[bytes, list[tuple[int, int]]]:
        messages = conversation(chat)
        tools = self.options.variables.get("tools") if tools is None else tool_list(tools)
        template = (tools is not None and self._tool_template) or self._template
        if template is None:
            raise InputError("the tokenizer has no template for a conversation without tools")
        if self._is_masked:
            rendered = template.render(messages, tools, self.options.train_on == "last")
        else:
            rendered = template.text(messages, tools), []
        omitted.update(template.omissions.of(messages, tools))
        return rendered

    def _truncated(
        self, starts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], slice | NDArray[np.int64]]:
        """Return where the rows start once they are cut, and which tokens they keep."""
        lengths, most = np.diff(starts), self.options.max_length
        if most is None or lengths.max(initial=0) <= most:
            return starts, slice(None)
        kept = np.minimum(lengths, most)
        firsts = starts[1:] - kept if self.options.truncation_side == "left" else starts[:-1]
        starts = np.concatenate([[0], np.cumsum(kept)])
        return starts, np.repeat(firsts - starts[:-1], kept) + np.arange(starts[-1])


def _compiled(source: str, settings: ChatSettings, stops: list[str]) -> ChatTemplate:
    from jinja2 import TemplateSyntaxError

    from .template import ChatTemplate

    now = None if settings.date is None else datetime.fromisoformat(settings.date)
    try:
        return ChatTemplate(source, settings.variables, now, stops)
    except TemplateSyntaxError as error:
        cause = f"line {error.lineno}: {error.message}"
    except (SyntaxError, RecursionError, MemoryError) as error:
        cause = f"{type(error).__name__}: {error}"
    raise InputError(f"the chat template is not valid Jinja ({cause})")


def _any_in_rows(mask: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.bool_]:
    found = np.diff(starts) > 0
    found[found] = np.logical_or.reduceat(mask, starts[:-1][found])
    return found


class _Fields:
    """Each field is the method of its name."""

    def __init__(
        self,
        texts: Texts,
        starts: NDArray[np.int64],
        ids: NDArray[np.int32],
        mask: NDArray[np.bool_],
    ) -> None:
        self._texts, self._starts, self._ids, self._mask = texts, starts, ids, mask

    def input_ids(self) -> arrays.Column:
        return self._lists(self._ids, pa.int32())

    def labels(self) -> arrays.Column:
        return self._lists(np.where(self._mask, self._ids, np.int32(IGNORED)), pa.int32())

    def assistant_masks(self) -> arrays.Column:
        return self._lists(self._mask.view(np.int8), pa.int8())

    def attention_mask(self) -> arrays.Column:
        return self._lists(np.ones(len(self._ids), np.int8), pa.int8())

    def length(self) -> arrays.Column:
        lengths = np.diff(self._starts).astype(np.int32)
        return arrays.integers(lengths, pa.int32(), self._texts.valid)

    def text(self) -> arrays.Column:
        return arrays.strings(self._texts.data, self._texts.starts, self._texts.valid)

    def _lists(self, values: NDArray[Any], kind: pa.DataType) -> arrays.Column:
        flat = arrays.integers(values, kind)
        return arrays.lists(pa.list_(kind), flat, self._starts, self._texts.valid)
