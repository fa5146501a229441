"""`streamtok.chat_encoder`."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...errors import InputError, warn
from ...options import Names, as_names, build, counted, given_of, names_option, taking
from ...tokenizer.sources import Loaded, LoadOptions
from ..counts import Counts
from ..encode.coverage import Coverage
from ..encode.step import Tokenizing, prefixed
from ..pickling import StepTokenizer
from ..rows import SOURCE_COLUMNS, Rows
from ..step import Context, Operator, Reads, RowFunction, Step
from .encode import ChatColumnEncoder
from .options import ChatOptions, date_for, templates_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ...keywords import ChatEncoderKeywords


@taking(ChatOptions, LoadOptions)
def chat_encoder(
    tokenizer: Any,
    column: str = "messages",
    *,
    completion_column: str | None = None,
    max_length: int | None = None,
    fields: Names = None,
    output_prefix: str = "",
    **options: Unpack[ChatEncoderKeywords],
) -> ChatEncoder:
    """Return a function that renders and tokenizes conversations, for `dataset.map` and the like.

        dataset.map(streamtok.chat_encoder("HuggingFaceTB/SmolLM2-135M-Instruct"), batched=True)

    The ids are those of `apply_chat_template`, once the messages have the form that the template
    expects. `labels` repeats them where the assistant speaks, and is -100 elsewhere. A row is
    refused if the template leaves out a part of it. Where the template drops the reasoning of
    earlier turns, a conversation becomes several rows, which needs `batched=True`.

    Args:
        tokenizer: A chat model's folder, Hub id or `transformers` tokenizer. With `chat_template`,
            anything that `streamtok.encoder` takes.
        column: The column of conversations: lists of messages, or their JSON text.
        completion_column: The column of the messages that follow those of `column`. Only these
            are learned.
        max_length: The most tokens to keep of a row.
        fields: Any of input_ids, labels, assistant_masks, attention_mask, length, text,
            offset_mapping, tokens and word_ids. Default: input_ids and labels.
        output_prefix: Put before the name of each field.
    """
    return ChatEncoder.loading(
        StepTokenizer(tokenizer, build(LoadOptions, options)),
        column=column,
        completion_column=completion_column,
        max_length=max_length,
        fields=fields,
        output_prefix=output_prefix,
        **given_of(options, ChatOptions),
    ).checked()


@dataclass(frozen=True, eq=False, repr=False)
class ChatEncoder(ChatOptions, Step):
    """The step that `chat_encoder` returns."""

    name: ClassVar = "encode"
    repeats_columns: ClassVar = False

    tokenizer: StepTokenizer = None  # type: ignore[assignment]
    column: str = "messages"
    completion_column: str | None = None
    max_length: int | None = None
    fields: Names = names_option("What to compute. Default: input_ids and labels.")
    output_prefix: str = ""
    # What `loading` has looked up, so that the step pickles whole, and stays the same tomorrow.
    templates: tuple[str | None, str | None] = (None, None)
    named_tokens: Mapping[str, str] | None = None

    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def loading(cls, tokenizer: StepTokenizer, **options: Any) -> ChatEncoder:
        """Make the step, with its template read from the tokenizer or from the file it names."""
        step = cls.of(tokenizer=tokenizer, **options)
        templates = templates_of(step, tokenizer.defaults, has_tools=True)
        looked_up = {
            "templates": templates,
            "named_tokens": dict(sorted(tokenizer.defaults.named_tokens().items())),
            "chat_date": date_for(step.chat_date, "".join(filter(None, templates))),
            "chat_template": None,
            "fields": None if step.fields is None else as_names(step.fields),
        }
        return step.choosing(looked_up)

    def bind(self, context: Context) -> Sequence[Operator]:
        """Choose the fields, and return the one operator that encodes conversations.

        Raises `InputError` for a bad option, or if the output format would lose the default labels.
        """
        if not isinstance(self.output_prefix, str):
            raise InputError(f"output_prefix must be a string, not {self.output_prefix!r}")
        fields = self.default_fields() if self.fields is None else as_names(self.fields)
        if self.fields is None and "labels" in fields and context.stream_format:
            if self.train_on == "all":
                fields = ("input_ids",)
            else:
                context.check_stores_labels("set train_on to all to learn every token")
        return [_ChatEncoding(self, fields, context)]

    def identity(self, operators: Sequence[Any]) -> dict[str, Any]:
        """Return the settled options that shape the output, less those that are off."""
        settings = operators[0].chats.options
        templates = repr((settings.template, settings.tool_template)).encode()
        options = {
            "chat": True,
            "fields": list(operators[0].fields),
            **{key: name for key, name in settings.columns._asdict().items() if key != "column"},
            "chat_template": f"sha256:{hashlib.sha256(templates).hexdigest()[:16]}",
            "chat_template_kwargs": settings.variables,
            "chat_date": settings.date,
            "train_on": settings.train_on,
            "add_generation_prompt": settings.add_generation_prompt,
            "ignore": list(settings.ignore),
            "max_length": settings.max_length,
            "truncation_side": settings.max_length and settings.truncation_side,
            "split_special_tokens": settings.split_special_tokens,
            "output_prefix": self.output_prefix,
        }
        return {name: value for name, value in options.items() if value}

    def __repr__(self) -> str:
        encoding: Any = self._operators[0]
        return f"chat_encoder(column={self.column!r}, fields={encoding.fields!r})"


class _ChatEncoding(Tokenizing):
    """The operator of `chat_encoder`, which renders, tokenizes and labels conversations."""

    holds_gil = True

    def __init__(self, step: ChatEncoder, fields: tuple[str, ...], context: Context) -> None:
        """Build the encoder from the step's stored templates, and declare the columns it reads."""
        super().__init__(step.tokenizer, step.output_prefix, context)
        defaults = step.tokenizer.defaults._replace(
            chat_template=dict(zip(("default", "tool_use"), step.templates, strict=True)).get,
            named_tokens=lambda: dict(step.named_tokens or {}),
        )
        self.chats = ChatColumnEncoder(
            Loaded(step.tokenizer.tokenizer, defaults),
            step,
            self.computed(fields),
            step.max_length,
            step.column,
            step.completion_column,
        )
        self.fields, self.made = fields, self.chats.schema
        _, _, tools, _, variables, functions = self.chats.columns
        self.json_columns = tuple(filter(None, (tools, variables, functions)))
        columns = self.chats.options.columns
        others, required = [*filter(None, self.chats.columns[1:])], columns.required().values()
        self.reads = Reads(
            (step.column,),
            required=tuple(name for name in others if name in required),
            optional=tuple(name for name in others if name not in required),
            structured=True,
            stored=tuple(name for name in fields if name in SOURCE_COLUMNS),
        )
        if context.is_job:
            self.coverage = Coverage(step.tokenizer.tokenizer)
        else:
            remakable = ["attention_mask", "offset_mapping", "word_ids", "length"]
            # A later step that masks tokens would not know of a field that is made unasked.
            remakable += ["assistant_masks"] * ("labels" in fields and not context.later)
            self.prepare_for_maps(step, context, remakable, is_rowwise=True)

    def settled(self) -> dict[str, Any]:
        """Return the `fields` and `chat_date` options, as this operator has settled them."""
        return {"fields": self.fields, "chat_date": self.chats.options.date}

    def row_function(self) -> RowFunction | None:
        """Return a function that encodes one conversation without Arrow, or None.

        It is None in a job, or if a source column is among the fields.
        """
        if self.reads.stored or not self.old_tokens:
            return None
        chats, prefix, signs = self.chats, self.prefix, self.old_tokens.signs
        [column] = self.reads.texts

        def answer(row: dict[str, Any]) -> dict[str, Any] | None:
            """Return the fields of a dict with one conversation, or None if `apply` must run."""
            if not _is_one_conversation(row.get(column)) or not signs.isdisjoint(row):
                return None
            fields = chats.encode_row(row)
            return fields and prefixed(fields, prefix)

        return answer

    def tokenize(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows with their fields, repeated where a conversation takes several.

        A job counts what was cut or has nothing to learn. A map function warns of the latter.
        """
        names = self.chats.reads(rows.names)
        rows.settle_shape(names[0], _is_one_conversation)
        encoded = self.chats.encode({name: rows.cells(name) for name in names}, not rows.is_row)
        columns, sources = prefixed(encoded.columns, self.prefix), encoded.sources
        rows = rows.with_columns(columns) if sources is None else rows.take(sources, columns)
        if self.coverage is None:
            if encoded.emptied or encoded.unanswered:
                most = self.chats.options.max_length
                _report(rows, encoded.emptied, f"max_length={most} cuts off all that is learned")
                _report(rows, encoded.unanswered, "the assistant says nothing that is learned")
            return rows
        sizes = np.diff(encoded.texts.starts)
        counts.text_bytes += int(sizes.sum())
        counts.truncated_chats += int(np.count_nonzero(encoded.cut_tokens))
        counts.truncated_chat_tokens += int(encoded.cut_tokens.sum())
        counts.unlearned_chats += len({*encoded.emptied, *encoded.unanswered})
        self.coverage.count(encoded.texts, encoded.columns["input_ids"], counts)
        return rows.traced(text_bytes=sizes)

    def warning(self, counts: Counts) -> str | None:
        """Return one warning of unknown text, cut chats and chats with no labels, or None."""
        warnings = [super().warning(counts)]
        if rows := counts.truncated_chats:
            tokens = counted(counts.truncated_chat_tokens, "token")
            warnings.append(f"max_length left out {tokens} of {counted(rows, 'long row')}")
        if rows := counts.unlearned_chats:
            chats = counted(rows, "conversation")
            warnings.append(f"every label is -100 in {chats}, so nothing is learned there")
        return "; ".join(filter(None, warnings)) or None


def _is_one_conversation(value: Any) -> bool:
    """Whether a cell given to a map function is one row's value, and not a batch's list of them.

    A list is one row's only if its first item is a message. None, text and a dict always are.
    """
    if value is None or isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__"):
        return True
    first = next(iter(value), None)
    return isinstance(first, Mapping) or hasattr(first, "role")


def _report(rows: Rows, idle: list[int], cause: str) -> None:
    """Warn of the `idle` rows, which have nothing to learn, by the numbers of their input rows."""
    if not idle:
        return
    numbers = sorted({*rows.origins[idle].tolist()})
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    named = f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more} of a batch"
    where = counted(len(numbers), "row") if rows.is_row else named
    warn(f"nothing to learn in {where}: {cause}, so every label is -100")
