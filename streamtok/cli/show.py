"""`streamtok show`: the text of a row, or around a token, with its origin."""

from typing import Any

import click

from ..errors import StreamtokError
from ..shards.reading.tokens import Tokens, open_tokens
from ..storage.access import Access
from ..terminal import printable
from . import arguments
from .flags import with_flags
from .locate import places, row_flag, token_flag


@click.command()
@arguments.folder
@row_flag
@token_flag
@click.option(
    "--context",
    type=click.IntRange(0),
    default=200,
    metavar="N",
    help="Tokens of its document to show on each side of --token. Default: 200.",
)
@with_flags(Access)
def command(folder: str, row: int | None, token: int | None, context: int, **options: Any) -> None:
    """Print the text of a row of a job's FOLDER, or that around a token, and where it came from."""
    tokens = open_tokens(folder, **options)
    for start, stop, query in places(tokens, row, token):
        lines = []
        if token is not None:
            near = tokens.documents(max(0, token - context), min(tokens.total, stop + context))
            start, stop = next(span for span in near if span[1] > token)
            id = int(tokens.read(token, token + 1)[0])
            lines.append(f"Token {token:,} is {id}, {_text(tokens, token, token + 1)!r}")
        span = f"tokens {start:,} to {stop - 1:,}" if stop > start else "no tokens"
        lines += [f"--- {_origin(tokens, query)} ({span})", _text(tokens, start, stop)]
        print(printable("\n".join(lines)))


def _origin(tokens: Tokens, query: dict[str, int]) -> str:
    try:
        return str(tokens.locate(**query))
    except StreamtokError as error:
        return str(error)  # the text is of use without it


def _text(tokens: Tokens, start: int, stop: int) -> str:
    return tokens.tokenizer.decode(tokens.read(start, stop).tolist(), skip_special_tokens=False)
