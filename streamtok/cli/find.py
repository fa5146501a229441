"""`streamtok find`: every place where the tokens of a job spell a text."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from ..errors import StreamtokError
from ..jobs.reports.opening import OPTIONS
from ..options import counted
from ..shards.reading.tokens import CONTEXT, Tokens, open_tokens
from ..terminal import say
from . import arguments
from .flags import Count, with_flags
from .help import GroupedCommand
from .marks import marked, unmarked

if TYPE_CHECKING:
    from ..shards.reading.search.hits import Hit

_KEYS = ("file", "row", "token", "stop", "before", "text", "after")


@click.command(cls=GroupedCommand)
@arguments.folder
@click.argument("text")
@click.option("--json", "as_json", is_flag=True, help="Print the hits as a JSON array.")
@click.option(
    "--context",
    type=Count(0),
    default=CONTEXT,
    metavar="N",
    help=f"Characters of its document to show on each side of a hit. Default: {CONTEXT}.",
)
@with_flags(*OPTIONS)
def command(
    folder: str, text: str, as_json: bool, context: int, workers: int | None = None, **options: Any
) -> None:
    """Print each place where the documents in a job's FOLDER hold TEXT, and where it came from.

    TEXT is matched exactly against the decoded documents, however it was cut into tokens. Put --
    before one that begins with a dash.
    """
    tokens = open_tokens(folder, **options)
    hits = tokens.find(text, context=context, workers=workers)
    count = _print_json(hits) if as_json else _print_text(hits)
    say(f"{counted(count, 'hit')} in {counted(tokens.total, 'token')}")
    if not count and (decoded := _as_decoded(tokens, text)) and text.strip() not in decoded:
        say(f"The tokenizer turns this text into {decoded!r}: search for that")


def _print_text(hits: Iterable[Hit]) -> int:
    """Print each hit's origin on one line and its text on the next. Return the number of hits."""
    count = 0
    for hit in hits:
        origin = "origin not known" if hit.file is None else f"{hit.file}, row {hit.row}"
        place = unmarked(f"--- {origin} (token {hit.token:,})")
        found = unmarked(hit.before) + marked(hit.text) + unmarked(hit.after)
        click.echo("\n".join(line.replace("\n", r"\n") for line in (place, found)))
        count += 1
    return count


def _print_json(hits: Iterable[Hit]) -> int:
    """Print the hits as a JSON array, one to a line as they come. Return the number of hits."""
    count = 0
    print("[", end="")
    for count, hit in enumerate(hits, 1):
        print("," * (count > 1), json.dumps({k: getattr(hit, k) for k in _KEYS}), sep="\n", end="")
    print("\n]" if count else "]")
    return count


def _as_decoded(tokens: Tokens, text: str) -> str:
    """Return `text` encoded, decoded and stripped, or "" if the job's tokenizer cannot encode it.

    It turns off that tokenizer's padding and truncation.
    """
    tokenizer = tokens.tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    try:
        ids = tokenizer.encode(text, add_special_tokens=False).ids
    except StreamtokError:
        return ""
    return tokenizer.decode(ids, skip_special_tokens=False).strip()
