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
from ...errors.warning import warn
from ...options.declaring import option
from ...options.values import Names, as_names, check_number
from ...stage.files import blamed_on, decode_text, read_bytes
from ...tokenizer.loaders.defaults import Defaults
from ..settings import FIELD_TYPES as TEXT_FIELD_TYPES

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


def _json_object(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--chat-template-kwargs takes a JSON object ({error})") from None


@dataclass(frozen=True)
class ChatOptions:
    tools_column: str | None = option(
        None, "The column of each conversation's tools: a list of JSON schemas.", "NAME"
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
    chat_template_kwargs: Mapping[str, Any] | None = option(
        None,
        "More variables for the template, such as enable_thinking.",
        "JSON",
        parse=_json_object,
    )
    chat_date: str | None = option(
        None, "The date, for a template that prints it. Default: today.", "YYYY-MM-DD"
    )


class ChatSettings(NamedTuple):
    """With the tokenizer's JSON, all that a chat encoder's answers depend on."""

    fields: tuple[str, ...]
    template: str | None
    tool_template: str | None  # for conversations that have tools, if there is one for them
    variables: dict[str, Any]
    date: str | None  # fixed here, so that it is the same in all workers, and in the cache key
    train_on: str
    max_length: int | None
    truncation_side: str
    split_special_tokens: bool

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> ChatSettings:
        stored = cls(**json.loads(text))
        return stored._replace(fields=tuple(stored.fields))


def settle(
    asked: ChatOptions, fields: Names, max_length: int | None, defaults: Defaults, split: bool
) -> ChatSettings:
    if asked.train_on not in ("assistant", "last", "all"):
        raise InputError(f"train_on must be 'assistant', 'last' or 'all', not {asked.train_on!r}")
    if max_length is not None:
        check_number("max_length", max_length, "a positive whole number", 1, 2**31)
    names = ("input_ids", "labels") if fields is None else as_names(fields)
    if (unknown := [name for name in names if name not in FIELD_TYPES]) or not names:
        fault = f"a chat has no field {unknown[0]!r}" if unknown else "fields is empty"
        raise InputError(f"{fault}: choose among {', '.join(FIELD_TYPES)}")
    given = _given_variables(asked)
    has_tools = bool(asked.tools_column) or given.get("tools") is not None
    template, tool_template = _templates(asked, defaults, has_tools)
    sources = f"{template or ''}{tool_template or ''}"
    return ChatSettings(
        names,
        template,
        tool_template,
        _variables(given, defaults, sources),
        _date(asked.chat_date, sources),
        asked.train_on,
        max_length,
        defaults.truncation_side or "right",
        split,
    )


def _templates(
    asked: ChatOptions, defaults: Defaults, has_tools: bool
) -> tuple[str | None, str | None]:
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
        raise InputError(
            f"chat_template {reprlib.repr(given)} is not a Jinja template, a file, or the name of "
            "one of the tokenizer's templates"
        )
    with blamed_on(os.fspath(given)):
        return decode_text(read_bytes(os.fspath(given))), None


def _given_variables(asked: ChatOptions) -> dict[str, Any]:
    try:
        given: dict[str, Any] = json.loads(json.dumps({**(asked.chat_template_kwargs or {})}))
    except (TypeError, ValueError) as error:
        raise InputError(f"chat_template_kwargs must be a dict of JSON values ({error})") from None
    if taken := given.keys() & {"messages", "add_generation_prompt"}:
        raise InputError(f"chat_template_kwargs cannot set {min(taken)}: leave it out")
    return given


def _variables(given: dict[str, Any], defaults: Defaults, sources: str) -> dict[str, Any]:
    variables: dict[str, Any] = dict(sorted((defaults.named_tokens() | given).items()))
    for name in ("bos_token", "eos_token"):
        if name in sources and name not in variables and not defaults.has_config:
            warn(
                f"the chat template uses {name}, which the tokenizer does not name, so it is left "
                f"out: pass the model's folder or Hub id, or set {name} in chat_template_kwargs"
            )
    return variables


def _date(given: str | None, sources: str) -> str | None:
    try:
        now = datetime.now() if given is None else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"chat_date must be a date such as 2025-01-31, not {given!r}") from None
    if "strftime_now" not in sources:
        return None
    return now.isoformat(timespec="seconds") if _TIME_OF_DAY.search(sources) else str(now.date())
