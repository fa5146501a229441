"""Writes docs/api.md from the signatures and docstrings of all that streamtok exports.

python scripts/write_api_reference.py
"""

import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import streamtok
from streamtok.cli import _commands
from streamtok.shards.reading.tokens import Tokens
from streamtok.shards.reading.training_windows import Windows

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
HEAD = """\
<!-- scripts/write_api_reference.py writes this page from the docstrings. -->
# API reference

Everything here is imported from `streamtok`. Annotations are left out; `help()` shows them.
"""
# Any other export comes after these.
SECTIONS = {
    "Pipelines and their steps": [
        *["Pipeline", "encoder", "decoder", "chat_encoder", "packer", "chunker", "where"],
        *["transform", "decontaminator", "collator", "accelerate"],
    ],
    "Jobs and their output": [
        *["encode_files", "mix", "count", "open_tokens", "windows", "verify", "stats"]
    ],
    "Vocabularies": ["train", "prune", "compare", "StreamingBpeTrainer"],
    "Tokenizers": ["Tokenizer", "Encoding", "AddedToken"],
}
# Methods with too much to say for a row of a table.
METHODS = ("Pipeline.run", "Pipeline.stream")
INTERNAL = ("`to_json(", "`merge_ids(")
RETURNED = {"open_tokens": Tokens, "windows": Windows}
ARGUMENTS = re.compile(r"^(?:Args|Options):\n((?:    .*\n?)+)", re.MULTILINE)

# The function in whose table each argument, with that meaning, first stood.
Described = dict[tuple[str, str], str]


def call_of(name: str, value: Any) -> str:
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def prose(text: str) -> str:
    """An indented paragraph or a doctest is an example."""
    return "\n\n".join(
        f"```text\n{textwrap.dedent(paragraph)}\n```"
        if paragraph.startswith(("    ", ">>>"))
        else paragraph
        for paragraph in text.strip().split("\n\n")
    )


def cell(text: str) -> str:
    """One line, in which nothing outside backticks is taken for markup."""
    pieces = " ".join(text.split()).replace("|", "\\|").split("`")
    pieces[::2] = [re.sub(r"[<*]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def table(titles: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in [titles, *rows]]
    return "\n".join([lines[0], "|---" * len(titles) + "|", *lines[1:]])


def names(items: list[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def function_blocks(name: str, function: Any, described: Described) -> Iterator[str]:
    text = inspect.getdoc(function) or ""
    call = textwrap.fill(call_of(name, function), 100, subsequent_indent="    ")
    yield f"```text\n{call}\n```"
    yield prose(ARGUMENTS.sub("", text))
    rows, elsewhere = [], {}
    for entry in re.split(r"(?m)^    (?=\w+: )", "\n".join(ARGUMENTS.findall(text)))[1:]:
        argument, meaning = " ".join(entry.split()).split(": ", 1)
        home = described.setdefault((argument, meaning), name)
        if home == name:
            rows.append([f"`{argument}`", meaning])
        else:
            elsewhere.setdefault(home, []).append(argument)
    if rows:
        yield table(["Argument", "Meaning"], rows)
    for home, arguments in elsewhere.items():
        anchor = home.lower().replace(".", "")
        yield textwrap.fill(f"As in [`{home}`](#{anchor}): {names(arguments)}.", 100)


def member_rows(kind: type, inherited: bool = True) -> Iterator[list[str]]:
    owners = [each for each in kind.__mro__ if each.__module__.startswith("streamtok")]
    members = {name for owner in owners[: None if inherited else 1] for name in vars(owner)}
    for name in sorted(name for name in members if not name.startswith("_")):
        value = getattr(kind, name)
        if inspect.isroutine(value) and callable(value):
            yield [f"`{call_of(name, value)}`", inspect.getdoc(value) or ""]
        elif isinstance(value, property) or hasattr(value, "__set__"):
            yield [f"`{name}`", inspect.getdoc(value) or ""]


def members_blocks(kind: type) -> Iterator[str]:
    rows = list(member_rows(kind))
    if told := [row for row in rows if row[1]]:
        yield table(["Member", "Meaning"], told)
    if others := [name for name, meaning in rows if not meaning]:
        yield textwrap.fill(f"It {'also ' * bool(told)}has {', '.join(others)}.", 100)


def class_blocks(name: str, kind: type) -> Iterator[str]:
    if not issubclass(kind, Exception) and kind is not streamtok.Encoding:
        yield f"```text\n{textwrap.fill(call_of(name, kind), 100, subsequent_indent='    ')}\n```"
    yield prose(inspect.getdoc(kind) or "")
    if kind is not streamtok.Pipeline:  # it has `METHODS`, and the rest serves the runners
        yield from members_blocks(kind)


def module_blocks(module: Any) -> Iterator[str]:
    yield inspect.getdoc(module) or ""
    for name in sorted(module.__all__):
        if callable(value := getattr(module, name)):
            text = f"**`{call_of(name, value)}`**\n{prose(inspect.getdoc(value) or '')}"
            rows = member_rows(value, inherited=False) if inspect.isclass(value) else []
            calls = [call for call, _ in rows if "(" in call and not call.startswith(INTERNAL)]
            text += f"\nMethods: {', '.join(calls)}." * bool(calls)
            yield "- " + textwrap.indent(text, "  ").lstrip()


def export_blocks(name: str, described: Described) -> Iterator[str]:
    value = getattr(streamtok, name)
    yield f"### `{name}`"
    if inspect.ismodule(value):
        yield from module_blocks(value)
    elif inspect.isclass(value):
        yield from class_blocks(name, value)
        for method in (each for each in METHODS if each.startswith(f"{name}.")):
            yield f"### `{method}`"
            yield from function_blocks(method, getattr(value, method.split(".")[1]), described)
    else:
        yield from function_blocks(name, value, described)
    if kind := RETURNED.get(name):
        yield prose(inspect.getdoc(kind) or "")
        yield from members_blocks(kind)


def is_type_name(name: str) -> bool:
    value = getattr(streamtok, name)
    home = value.__name__ if inspect.ismodule(value) else value.__module__
    return isinstance(value, enum.EnumMeta) or not home.startswith("streamtok")


def command_rows() -> Iterator[list[str]]:
    context = click.Context(_commands)
    for name in _commands.list_commands(context):
        command = _commands.get_command(context, name)
        words = [word for word in command.collect_usage_pieces(context) if word != "[OPTIONS]"]
        yield [f"`{' '.join(['streamtok', name, *words])}`", command.help.split("\n\n")[0]]


def blocks() -> Iterator[str]:
    yield HEAD.strip()
    rest = [name for name in streamtok.__all__ if all(name not in s for s in SECTIONS.values())]
    stages = [name for name in rest if inspect.ismodule(getattr(streamtok, name))]
    types = [name for name in rest if is_type_name(name)]
    others = [name for name in rest if name not in stages + types]
    sections = SECTIONS | {"Stages and trainers": stages, "Other classes": others}
    yield table(
        ["Section", "Names"],
        [
            [title, ", ".join(f"[`{name}`](#{name.lower()})" for name in exports)]
            for title, exports in sections.items()
        ],
    )
    described: Described = {}
    for title, exports in sections.items():
        yield f"## {title}"
        for name in exports:
            yield from export_blocks(name, described)
    yield "### Type names"
    yield textwrap.fill(f"These are the aliases and enums of `tokenizers`: {names(types)}.", 100)
    yield "## Command line"
    yield (
        "`streamtok COMMAND --help` lists a command's flags. Those of `encode`, `mix`, `train`\n"
        "and `prune` are the arguments of the functions above, with hyphens."
    )
    yield table(["Command", "Does"], list(command_rows()))


def reference() -> str:
    return "\n\n".join(filter(None, blocks())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
