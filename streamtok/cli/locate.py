"""`streamtok locate`: the input file and row of a row or a token."""

import json
from typing import Any, NamedTuple

import click

from ..errors import InputError
from ..shards.reading.tokens import Tokens, open_tokens
from ..storage.access import Access
from ..terminal import printable
from . import arguments
from .flags import Count, with_flags
from .help import GroupedCommand

row_flag = click.option("--row", type=Count(0), metavar="N", help="A row, from 0.")
token_flag = click.option(
    "--token", type=Count(0), metavar="N", help="A token, from 0, through all rows."
)


class DocumentSpan(NamedTuple):
    """The tokens of one document, and how to ask `Tokens.locate` for it."""

    start: int
    stop: int
    query: dict[str, int]


@click.command(cls=GroupedCommand)
@arguments.folder
@row_flag
@token_flag
@arguments.as_json
@with_flags(Access)
def command(folder: str, row: int | None, token: int | None, as_json: bool, **options: Any) -> None:
    """Name the input file and row, from 0, that a row or a token of a job's FOLDER came from."""
    tokens = open_tokens(folder, **options)
    origins = [tokens.locate(**place.query) for place in places(tokens, row, token)]
    if as_json:
        found = [origin._asdict() for origin in origins]
        print(json.dumps(found[0] | ({"documents": found} if len(found) > 1 else {})))
    else:
        print(printable("\n".join(map(str, origins))))


def places(tokens: Tokens, row: int | None, token: int | None) -> list[DocumentSpan]:
    """Return the span of the one `token`, or a span for each document in the stored `row`.

    Raises a usage error unless just one is given, and `InputError` if it is out of range.
    """
    try:
        if token is not None and row is None:
            if token >= tokens.total:
                raise IndexError(f"there is no token {token:,}: the folder has {tokens.total:,}")
            return [DocumentSpan(token, token + 1, {"token": token})]
        if row is not None and token is None:
            span = tokens.span(row)
            if len(pieces := tokens.documents(*span)) > 1:
                return [DocumentSpan(start, stop, {"token": start}) for start, stop in pieces]
            return [DocumentSpan(*span, {"row": row})]
    except IndexError as error:
        raise InputError(f"{error}, counted from 0") from None
    raise click.UsageError("give either --row or --token")
