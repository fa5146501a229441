"""Notices a corpus that was named where a tokenizer goes."""

import os

import click

from ..corpus.file_kinds import split_name


def refuse_corpus(tokenizer: str, remedy: str) -> None:
    """Raise a usage error that ends in `remedy` if the path `tokenizer` is a data file.

    A name with .json or .txt may be either, and is left to the loader.
    """
    stem, kind, _ = split_name(tokenizer)
    may_be_tokenizer = (
        kind in (None, "text") or tokenizer[len(stem) :].lower().split(".")[1] == "json"
    )
    if not may_be_tokenizer and os.path.isfile(tokenizer):
        raise click.UsageError(
            f"{tokenizer} is a corpus, and stands where a tokenizer goes: {remedy}"
        )
