"""Marks a part of a document's text for the terminal, in a way that the text cannot forge."""

import click

from ..terminal import printable

_OPEN, _CLOSE = "⟦", "⟧"
_ESCAPED = {ord(mark): mark.encode("unicode_escape").decode() for mark in (_OPEN, _CLOSE)}


def unmarked(text: str) -> str:
    """Return the text with escapes for the marks, and for all that a terminal would act on."""
    return printable(text).translate(_ESCAPED)


def marked(text: str) -> str:
    """Return the text between marks, and in a colour that `click.echo` keeps only on a terminal."""
    return click.style(f"{_OPEN}{unmarked(text)}{_CLOSE}", fg="green")
