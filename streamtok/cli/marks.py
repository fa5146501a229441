"""Marks a part of a document's text for the terminal, in a way that the text cannot forge."""

import click

from ..terminal import printable

_OPEN, _CLOSE = "⟦", "⟧"
_ESCAPED = {ord(mark): mark.encode("unicode_escape").decode() for mark in (_OPEN, _CLOSE)}


def unmarked(text: str) -> str:
    """Return the text with ⟦, ⟧ and control characters other than line feeds escaped."""
    return printable(text).translate(_ESCAPED)


def marked(text: str) -> str:
    """Return the text escaped, between ⟦ and ⟧, and in green unless `click.echo` is piped."""
    return click.style(f"{_OPEN}{unmarked(text)}{_CLOSE}", fg="green")
