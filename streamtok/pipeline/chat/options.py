"""The options of `streamtok.chat_encoder`, and how they are settled against a tokenizer."""

from __future__ import annotations

import json
import os
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from ...errors import InputError
from ...options import Names, as_names, check_number, option
from ...processors.base import layout_of
from ...processors.layout import Special
from ...storage.redacting import clean
from ...text.stage.files import blamed_on, decode_text, read_bytes
from ...tokenizer.loaders.defaults import Defaults
from ...tokenizer.sources import Loaded
from ..encode.settings import FIELD_TYPES as TEXT_FIELD_TYPES
from .reading import variables_of

# These are as `streamtok.encoder` gives them for the rendered text.
OF_THE_TEXT = ("offset_mapping", "tokens", "word_ids")
FIELD_TYPES = {
    **{name: TEXT_FIELD_TYPES[name] for name in ("input_ids", "labels")},
    "assistant_masks": TEXT_FIELD_TYPES["attention_mask"],
    **{name: TEXT_FIELD_TYPES[name] for name in ("attention_mask", "length")},
    "text": pa.string(),
    **{name: TEXT_FIELD_TYPES[name] for name in OF_THE_TEXT},
}
# A call whose format is not a constant, or has more than the day.
_TIME_OF_DAY = re.compile(r"""strftime_now\(\s*(?:[^\s'"]|.[^'"]*%-?[HIMSTXRcfprs])""")
_ENDS = ("eos_token", "bos_token")
IGNORABLE = ("reasoning", "system", "tool_calls", "content", "tools")


def _json_object(text: str) -> Any:
    """Return the JSON value of `--chat-template-kwargs`, or raise `InputError` if it is no JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--chat-template-kwargs takes a JSON object ({error})") from None


def _name_or_none(text: str) -> str | None:
    """Return a flag's column name, or None if it is empty or "none" in any case."""
    return None if text.lower() in ("", "none") else text


def _column_option(default: str, holds: str) -> Any:
    """Return the dataclass field of an option that names an optional input column.

    `default` is the column's usual name, and `holds` describes its contents for the help.
    """
    help = f"The column of each conversation's {holds}. Default: {default}, if the data has it."
    return option(
        default, f"{help} None, or none as a flag, reads no column.", "NAME", parse=_name_or_none
    )


@dataclass(frozen=True)
class ChatOptions:
    """The options of chat encoding that `chat_encoder` and a job share, as users give them."""

    tools_column: str | None = _column_option("tools", "tools, a list of JSON schemas")
    system_column: str | None = _column_option("system", "system prompt")
    chat_template_kwargs_column: str | None = _column_option(
        "chat_template_kwargs", "own variables for the template"
    )
    chat_template: str | os.PathLike[str] | None = option(
        None,
        "A Jinja template, its file, or the name of one of the tokenizer's. Default: its own.",
        "TEMPLATE",
    )
    train_on: Literal["assistant", "last", "all"] = option(
        "assistant",
        "What is learned: the assistant's messages (the default), the last of them, or all tokens.",
        "assistant|last|all",
    )
    add_generation_prompt: bool = option(
        False, "End each conversation with the assistant's header, and make no labels by default."
    )
    ignore: Names = option(
        (),
        f"What a template may leave out without the row being refused: {', '.join(IGNORABLE)}.",
        "A,B",
        parse=",".join,
        repeats=True,
        flag="--chat-ignore",
    )
    chat_template_kwargs: Mapping[str, Any] | None = option(
        None,
        "More variables for the template, such as enable_thinking.",
        "JSON",
        parse=_json_object,
    )
    chat_date: str | None = option(
        None, "The date, for a template that prints it. Default: today.", "YYYY-MM-DD"
    )

    def __post_init__(self) -> None:
        """Turn `ignore` into a tuple of names."""
        # A job's manifest gives the default back as a list, which must not count as a change.
        object.__setattr__(self, "ignore", as_names(self.ignore))

    def default_fields(self) -> tuple[str, ...]:
        """Return the fields that are made unless others are asked for."""
        return ("input_ids",) if self.add_generation_prompt else ("input_ids", "labels")


class ChatColumns(NamedTuple):
    """The names of the input columns. Each of the last three is optional under its usual name."""

    column: str = "messages"
    completion_column: str | None = None
    tools_column: str | None = ChatOptions.tools_column
    system_column: str | None = ChatOptions.system_column
    chat_template_kwargs_column: str | None = ChatOptions.chat_template_kwargs_column

    @classmethod
    def of(cls, asked: ChatOptions, column: str, completion_column: str | None) -> ChatColumns:
        """Return the input columns. An optional one that is also a main column becomes None.

        Raises `InputError` if `column` and `completion_column` are the same.
        """
        if completion_column == column:
            raise InputError("column and completion_column must be two columns")
        others = (getattr(asked, name) for name in cls._fields[2:])
        taken = (column, completion_column)
        return cls(*taken, *(None if name in taken else name for name in others))

    def required(self) -> dict[str, str]:
        """Return the columns that the data must have, by the options that name them."""
        usual = self._field_defaults | {"column": None}
        return {key: name for key, name in self._asdict().items() if name not in (None, usual[key])}


class ChatSettings(NamedTuple):
    """With the tokenizer's JSON, all that a chat encoder's answers depend on."""

    columns: ChatColumns
    fields: tuple[str, ...]
    template: str | None
    tool_template: str | None  # for conversations that have tools, if there is one for them
    variables: dict[str, Any]
    unnamed_tokens: tuple[str, ...]  # of bos_token and eos_token, those that it must not print
    date: str | None  # fixed here, so that it is the same in all workers, and in the cache key
    train_on: str
    add_generation_prompt: bool
    ignore: tuple[str, ...]
    max_length: int | None
    truncation_side: str
    split_special_tokens: bool

    @property
    def is_masked(self) -> bool:
        """Whether a field tells which tokens are learned."""
        return "labels" in self.fields or "assistant_masks" in self.fields

    def to_json(self) -> str:
        """Return the settings as a JSON object, which `from_json` reads."""
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> ChatSettings:
        """Return the settings that `to_json` wrote, with their lists as tuples again."""
        stored: dict[str, Any] = json.loads(text)
        stored |= {key: tuple(value) for key, value in stored.items() if type(value) is list}
        return cls(**stored)._replace(columns=ChatColumns(*stored["columns"]))


def settle(
    loaded: Loaded, asked: ChatOptions, columns: ChatColumns, fields: Names, max_length: int | None
) -> ChatSettings:
    """Return the settings, with open options taken from the tokenizer, or raise `InputError`."""
    tokenizer, defaults = loaded.tokenizer, loaded.defaults
    if asked.train_on not in ("assistant", "last", "all"):
        raise InputError(f"train_on must be 'assistant', 'last' or 'all', not {asked.train_on!r}")
    if max_length is not None:
        check_number("max_length", max_length, "a positive whole number", 1, 2**31)
    names = asked.default_fields() if fields is None else as_names(fields)
    if (unknown := [name for name in names if name not in FIELD_TYPES]) or not names:
        fault = f"a chat has no field {unknown[0]!r}" if unknown else "fields is empty"
        raise InputError(f"{fault}: choose among {', '.join(FIELD_TYPES)}")
    if unknown := [name for name in as_names(asked.ignore) if name not in IGNORABLE]:
        raise InputError(f"ignore cannot name {unknown[0]!r}: choose among {', '.join(IGNORABLE)}")
    given = _given_variables(asked)
    has_tools = bool(columns.tools_column) or given.get("tools") is not None
    template, tool_template = templates_of(asked, defaults, has_tools)
    sources = f"{template or ''}{tool_template or ''}"
    variables = dict(sorted((_bos(loaded, sources) | defaults.named_tokens() | given).items()))
    # A config that names no BOS means it, while no conversation can do without its EOS.
    needed = ("eos_token",) if defaults.has_config or defaults.token("eos") else _ENDS
    side = defaults.truncation_side or (tokenizer.truncation or {}).get("direction", "right")
    return ChatSettings(
        columns,
        names,
        template,
        tool_template,
        variables,
        tuple(name for name in needed if variables.get(name) is None),
        date_for(asked.chat_date, sources),
        asked.train_on,
        asked.add_generation_prompt,
        tuple(sorted(as_names(asked.ignore))),
        max_length,
        "left" if asked.add_generation_prompt else side,  # a prompt must keep its header
        tokenizer.encode_special_tokens,
    )


def templates_of(
    asked: ChatOptions, defaults: Defaults, has_tools: bool
) -> tuple[str | None, str | None]:
    """Return the text of the chat template and of the one for tools. One of them may be None.

    Raises `InputError` if no template is found. The one for tools is looked up only if `has_tools`
    and no template was given.
    """
    given = asked.chat_template
    if given is None:
        usual = defaults.chat_template("default")
        for_tools = defaults.chat_template("tool_use") if has_tools else None
        if usual is None and for_tools is None:
            raise InputError(
                "the tokenizer has no default chat template: pass the folder or Hub id of a chat "
                "model (a tokenizer.json holds none), or pass chat_template"
            )
        return usual, for_tools
    if isinstance(given, str):
        if "{{" in given or "{%" in given:
            return given, None
        if re.fullmatch(r"[\w-]+", given) and (named := defaults.chat_template(given)):
            return named, None
    if not isinstance(given, str | os.PathLike) or not os.path.isfile(given):
        shown = clean(given) if isinstance(given, str) else given
        raise InputError(
            f"chat_template {reprlib.repr(shown)} is not a Jinja template, a file, or the name of "
            "one of the tokenizer's templates"
        )
    with blamed_on(os.fspath(given)):
        return decode_text(read_bytes(os.fspath(given))), None


def _given_variables(asked: ChatOptions) -> dict[str, Any]:
    """Return a copy of `chat_template_kwargs` as plain JSON values, or raise `InputError`."""
    try:
        return variables_of(json.dumps({**(asked.chat_template_kwargs or {})}))
    except TypeError as error:
        raise InputError(f"chat_template_kwargs must be a dict of JSON values ({error})") from None


def _bos(loaded: Loaded, sources: str) -> dict[str, str]:
    """Return `{"bos_token": ...}` if the templates' text `sources` needs one guessed, or else {}.

    It is guessed only for a tokenizer with no config and no named EOS, such as a lone
    tokenizer.json. It is the token that the post-processor puts before every text, if there is one.
    """
    if "bos_token" not in sources or loaded.defaults.has_config or loaded.defaults.token("eos"):
        return {}
    first = layout_of(loaded.tokenizer.post_processor, False, True).items[0]
    return {"bos_token": first.token} if isinstance(first, Special) else {}


def date_for(given: str | None, sources: str) -> str | None:
    """Return the `given` date or today's in ISO form, or None if the templates print no date.

    It has the time of day if they may print that. Raises `InputError` if `given` is no date.
    `sources` is the templates' text.
    """
    try:
        now = datetime.now() if given is None else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"chat_date must be a date such as 2025-01-31, not {given!r}") from None
    if "strftime_now" not in sources:
        return None
    return now.isoformat(timespec="seconds") if _TIME_OF_DAY.search(sources) else str(now.date())
