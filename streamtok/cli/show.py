"""`streamtok show`: the text of a row, or around a token, with its origin."""

from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from ..errors import StreamtokError
from ..shards.formats.labels import IGNORED
from ..shards.reading.tokens import Tokens, open_tokens
from ..storage.access import Access
from ..terminal import printable
from . import arguments
from .flags import Count, with_flags
from .help import GroupedCommand
from .locate import places, row_flag, token_flag
from .marks import marked, unmarked


@click.command(cls=GroupedCommand)
@arguments.folder
@row_flag
@token_flag
@click.option(
    "--context",
    type=Count(0),
    default=200,
    metavar="N",
    help="Tokens of its document to show on each side of --token. Default: 200.",
)
@with_flags(Access)
def command(folder: str, row: int | None, token: int | None, context: int, **options: Any) -> None:
    """Print the text of a row of a job's FOLDER, or that around a token, and where it came from.

    If the job has labels or a loss mask, the tokens that are learned stand between ⟦ and ⟧.
    """
    tokens = open_tokens(folder, **options)
    for start, stop, query in places(tokens, row, token):
        lines = []
        if token is not None:
            near = tokens.documents(max(0, token - context), min(tokens.total, stop + context))
            start, stop = next(span for span in near if span[1] > token)
            id = int(tokens.read(token, token + 1)[0])
            lines.append(f"Token {token:,} is {id}, {_text(tokens, token, token + 1)!r}")
        span = f"tokens {start:,} to {stop - 1:,}" if stop > start else "no tokens"
        if tokens.has_labels and stop > start:
            learned = tokens.read_labels(start, stop) != IGNORED
            span += f", {learned.sum():,} learned"
            text = _with_marks(tokens, start, learned)
        else:
            text = printable(_text(tokens, start, stop))
        lines.append(f"--- {_origin(tokens, query)} ({span})")
        click.echo(printable("\n".join(lines)) + "\n" + text)


def _with_marks(tokens: Tokens, start: int, learned: NDArray[np.bool_]) -> str:
    """Decode `len(learned)` tokens from `start` on, with each run of learned ones in ⟦ and ⟧."""
    cuts = np.flatnonzero(np.diff(learned, prepend=False)).tolist()
    pieces = tokens._decoder.split(tokens.read(start, start + len(learned)), cuts)
    return "".join(marked(text) if at % 2 else unmarked(text) for at, text in enumerate(pieces))


def _origin(tokens: Tokens, query: dict[str, int]) -> str:
    """Return, as text, the input file and row from `tokens.locate(**query)`, or its error."""
    try:
        return str(tokens.locate(**query))
    except StreamtokError as error:
        return str(error)  # the text is of use without it


def _text(tokens: Tokens, start: int, stop: int) -> str:
    """Decode a range of tokens, special ones included."""
    return tokens.tokenizer.decode(tokens.read(start, stop).tolist(), skip_special_tokens=False)
