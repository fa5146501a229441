"""`streamtok inspect`: a tokenizer's pipeline, and what each stage makes of a text."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Iterable
from itertools import cycle, groupby
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..options import build, changed
from ..pipeline.chat.options import ChatOptions
from ..tokenizer.sources import Loaded, LoadOptions, load
from .flags import with_flags
from .help import GroupedCommand

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ..text.encoding import Encoding
    from ..tokenizer import Tokenizer

MAX_CHARACTERS = 20_000

_COLOURS = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 183)]
_ADDED = "bold color(231) on color(60)"
_LONGEST_OPTIONS = 400
_CHAT_FILE_CHARACTERS = 1 << 24
_CHAT_COLUMNS = ("messages", "conversations", "conversation")
_EXAMPLE = [
    {"role": "user", "content": "What is the capital of France?"},
    {"role": "assistant", "content": "Paris."},
    {"role": "user", "content": "And of Peru?"},
    {"role": "assistant", "content": "Lima."},
]


@click.command(cls=GroupedCommand)
@click.argument("tokenizer")
@click.argument("text", required=False)
@click.option("--chat", is_flag=True, help="Show which tokens of a conversation are learned.")
@with_flags(LoadOptions, ChatOptions)
def command(tokenizer: str, text: str | None, chat: bool, **options: Any) -> None:
    """Show a tokenizer's pipeline, and a text after each stage.

    TOKENIZER is a file, a folder or a Hub id. A TEXT of - is read from standard input.

    With --chat, TEXT is a conversation in JSON, or a JSON or JSON Lines file, whose first row is
    shown. Without TEXT, an example is.
    """
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    asked, loading = build(ChatOptions, options), build(LoadOptions, options)
    if chat:
        _show_chat(console, _chat_row(text), load(tokenizer, loading), asked)
        return
    if unused := changed(asked):
        raise InputError(f"--{next(iter(unused)).replace('_', '-')} needs --chat")
    if text is not None:
        text = _read(text)
    loaded = load(tokenizer, loading).tokenizer
    _show(console, "Pipeline", _pipeline(loaded))
    if text is not None:
        encoding = loaded.encode(text)
        console.print()
        _show(console, "Stages", _stages(loaded, text, encoding))
        console.print()
        _show(console, _summary(text, encoding), _tokens(text, encoding))


def _read(text: str) -> str:
    """Return `text`, or standard input if it is "-". Too long or not UTF-8 is an `InputError`."""
    try:
        if text == "-":
            with open(sys.stdin.fileno(), encoding="utf-8-sig", newline="", closefd=False) as file:
                text = file.read(MAX_CHARACTERS + 1)
        text.encode()
    except UnicodeError:
        raise InputError(
            "the text is not valid UTF-8: convert it, for example with iconv"
        ) from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the text is over {MAX_CHARACTERS:,} characters, too long to show: pass a part of it"
        )
    return text


def _chat_row(text: str | None) -> dict[str, Any]:
    """Return the row with the conversation in `text`: JSON, a file of it, or "-" for stdin.

    Of several rows it takes the first, and for None an example. Bad JSON is an `InputError`.
    """
    if text is None:
        return {"messages": _EXAMPLE}
    try:
        if os.path.isfile(text):
            with open(text, encoding="utf-8-sig") as file:
                text = file.read(_CHAT_FILE_CHARACTERS)
        else:
            text = _read(text)
        row = json.JSONDecoder().raw_decode(text.lstrip())[0]
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"cannot read a conversation ({error}): pass its JSON, or a small file of it in UTF-8"
        ) from None
    if isinstance(row, list) and row and isinstance(first := row[0], dict | list):
        row = first if isinstance(first, list) or first.keys() & _CHAT_COLUMNS else row
    return row if isinstance(row, dict) else {"messages": row}


def _show_chat(console: Console, row: dict[str, Any], loaded: Loaded, asked: ChatOptions) -> None:
    """Print a row's conversation as its template renders it, with the learned tokens marked.

    Raises `InputError` if the row has none of the usual columns of conversations.
    """
    from ..pipeline.chat.encode import ChatColumnEncoder

    column = next((name for name in _CHAT_COLUMNS if row.get(name) is not None), None)
    if column is None:
        raise InputError(f"the row has no conversation under {' or '.join(_CHAT_COLUMNS)}")
    fields = ["assistant_masks", "offset_mapping", "text"]
    encoder = ChatColumnEncoder(loaded, asked, fields, column=column)
    # As JSON text, the cells keep their nulls, as they do in a job.
    cells = {
        name: [cell if isinstance(cell := row[name], str | None) else json.dumps(cell)]
        for name in encoder.reads(row)
    }
    columns = (values.to_pylist() for values in encoder.encode(cells).columns.values())
    for mask, offsets, text in zip(*columns, strict=True):
        _show_learned(console, mask, offsets, text)


def _show_learned(console: Console, mask: list[int], offsets: list[list[int]], text: str) -> None:
    """Print `text` with brackets around the tokens that `mask` marks as learned."""
    from rich.text import Text

    console.print(f"Tokens: {len(mask):,}, of which {sum(mask):,} are ⟦learned⟧", style="bold")
    shown, done = Text(), 0
    for learned, tokens in groupby(zip(mask, offsets, strict=True), lambda token: token[0]):
        end = max(end for _, (_, end) in tokens)
        piece = "\\n\n".join(map(_visible, text[done:end].split("\n")))
        if learned:  # brackets as well as colour, for a pipe
            piece = f"⟦{piece.removesuffix(chr(10))}⟧" + "\n" * piece.endswith("\n")
        shown.append(piece, _COLOURS[2] if learned else "dim")
        done = end
    console.print(shown.append(_visible(text[done:]), "dim"), soft_wrap=True)


def _show(console: Console, title: str, table: Table) -> None:
    """Print a table under a bold title."""
    console.print(title, style="bold")
    console.print(table)


def _grid() -> Table:
    """Return an empty table of two columns: a dim label, and its value."""
    from rich.table import Table

    grid = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _pipeline(tokenizer: Tokenizer) -> Table:
    """Return a table of the tokenizer's stages and their options."""
    from ..engine.trace import steps_of

    grid = _grid()

    def add_steps(*parts: str) -> None:
        """Add a row for each step of the tokenizer's stages of these names, or "none"."""
        for part in parts:
            lines = [_describe(step) for step in steps_of(getattr(tokenizer, part))] or ["none"]
            for number, line in enumerate(lines):
                grid.add_row("" if number else part.replace("_", "-"), line)

    grid.add_row("added tokens", _added_tokens(tokenizer))
    add_steps("normalizer", "pre_tokenizer")
    grid.add_row("model", _model(tokenizer))
    add_steps("post_processor", "decoder")
    for name in ("truncation", "padding"):
        if settings := getattr(tokenizer, name):
            grid.add_row(name, _options(settings))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the warning would say what this row says
        engine = tokenizer._engine()
    grid.add_row("engine", _visible(engine.name + (f": {engine.reason}" if engine.reason else "")))
    return grid


def _added_tokens(tokenizer: Tokenizer) -> str:
    """Return the first five added tokens and the number of others as one line, or "none"."""
    tokens = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    if not tokens:
        return "none"
    more = f" and {len(tokens) - 5:,} more" if len(tokens) > 5 else ""
    return _visible(" ".join(tokens[:5])) + more


def _model(tokenizer: Tokenizer) -> str:
    """Return the model's kind, sizes and options as one line."""
    fields = tokenizer.model.to_json()
    sizes = [f"{len(fields.pop('vocab')):,} tokens"]
    if "merges" in fields:
        sizes.append(f"{len(fields.pop('merges')):,} merges")
    kind = fields.pop("type")
    # An unknown token's id of 0 is a setting, though it equals False.
    chosen = {name: value for name, value in fields.items() if value or type(value) is int}
    return f"{kind}: {', '.join([*sizes, _options(chosen)] if chosen else sizes)}"


def _describe(stage: Any) -> str:
    """Return a stage's kind and options as one line."""
    fields = stage.to_json()
    kind = fields.pop("type")
    if kind == "TemplateProcessing":
        return _visible(f"{kind}: {stage.single}")
    fields.pop("precompiled_charsmap", None)
    return f"{kind}: {_options(fields)}" if fields else str(kind)


def _options(fields: dict[str, Any]) -> str:
    """Return options as "name=value, ...", cut short if they are long."""

    def shown(value: Any) -> str:
        """Return an option's value as text: a regex between slashes, and else its `repr`."""
        if isinstance(value, dict) and "Regex" in value:
            return f"/{value['Regex']}/"
        return repr(value["String"] if isinstance(value, dict) else value)

    line = ", ".join(f"{name}={shown(value)}" for name, value in fields.items())
    return _visible(line if len(line) <= _LONGEST_OPTIONS else f"{line[:_LONGEST_OPTIONS]}...")


def _stages(tokenizer: Tokenizer, text: str, encoding: Encoding) -> Table:
    """Return a table of what each stage of the tokenizer makes of `text`."""
    from ..engine.trace import trace

    grid = _grid()
    grid.add_row("text", _visible(text))
    for name, pieces in trace(tokenizer._pipeline(), text):
        grid.add_row(name, _coloured(pieces))
    added = {token.id for token in tokenizer._pipeline().added}
    row = tokenizer._engine().encode_row(text, tokenizer.encode_special_tokens)
    tokens = [(token, id in added) for token, id in zip(row.tokens, row.ids, strict=True)]
    grid.add_row(type(tokenizer.model).__name__, _coloured(tokens))
    kept = _unpadded(encoding)
    if (ids := [encoding.ids[place] for place in kept]) != row.ids:
        final, inserted = encoding.tokens, encoding.special_tokens_mask
        marked = [
            (final[place], bool(inserted[place]) or id in added)
            for place, id in zip(kept, ids, strict=True)
        ]
        grid.add_row("result", _coloured(marked))
    grid.add_row("decoded", _visible(tokenizer.decode(ids, skip_special_tokens=False)))
    return grid


def _coloured(pieces: Iterable[tuple[str, bool]]) -> Text:
    """Join (text, is an added token) pairs in alternating colours. Added tokens have their own.

    Bars as well as colours part the pieces, so that they can be told apart in a pipe.
    """
    from rich.text import Text

    coloured = zip(pieces, cycle(_COLOURS))
    return Text("│", style="").join(
        Text(_visible(piece), _ADDED if added else colour) for (piece, added), colour in coloured
    )


def _unpadded(encoding: Encoding) -> list[int]:
    """Return the positions of the encoding's tokens that are not padding."""
    return [place for place, attended in enumerate(encoding.attention_mask) if attended]


def _summary(text: str, encoding: Encoding) -> str:
    """Return a line that counts the tokens and characters, and names any truncation or padding."""
    count = len(_unpadded(encoding))
    parts = [f"Tokens: {count:,} for {len(text):,} characters"]
    if encoding.overflowing:
        parts.append("cut short by the tokenizer's truncation")
    if len(encoding) > count:
        parts.append(f"padded to {len(encoding):,}")
    return ", ".join(parts)


def _tokens(text: str, encoding: Encoding) -> Table:
    """Return a table of each token's id, offsets, spelling and part of `text`, without padding."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    table.add_column("id", justify="right", no_wrap=True)
    table.add_column("offsets", justify="right", no_wrap=True)
    table.add_column("token", overflow="fold")
    table.add_column("text", overflow="fold")
    rows = list(
        zip(
            encoding.ids,
            encoding.offsets,
            encoding.tokens,
            encoding.special_tokens_mask,
            strict=True,
        )
    )
    for place, colour in zip(_unpadded(encoding), cycle(_COLOURS)):
        id, (start, end), token, inserted = rows[place]
        shown = Text.assemble((_visible(token), _ADDED if inserted else colour))
        table.add_row(str(id), f"{start}-{end}", shown, "" if inserted else repr(text[start:end]))
    return table


def _visible(text: str) -> str:
    """Escape what a terminal would act on, and what it would not show, such as a joiner."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
