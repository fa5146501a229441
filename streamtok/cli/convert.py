"""`streamtok convert`: any kind of tokenizer as a tokenizer.json."""

from __future__ import annotations

import os
from typing import Any

import click

from ..errors import InputError
from ..terminal import printable
from ..tokenizer.sources import LoadOptions, load
from .flags import with_flags
from .help import GroupedCommand


@click.command(cls=GroupedCommand)
@click.argument("tokenizer")
@click.option("--output", "-o", required=True, metavar="FILE", help="The tokenizer.json to write.")
@with_flags(LoadOptions)
def command(tokenizer: str, output: str, **options: Any) -> None:
    """Write any kind of tokenizer as a tokenizer.json, with its config applied.

    TOKENIZER is a SentencePiece .model, a .tiktoken file, tekken.json, vocab.json, vocab.txt, a
    tokenizer.json, a folder or a Hub id.
    """
    if os.path.isdir(output):
        output = os.path.join(output, "tokenizer.json")
    if os.path.exists(output) and os.path.exists(tokenizer) and os.path.samefile(output, tokenizer):
        raise InputError(f"{output} is the file to convert: choose another --output")
    loaded = load(tokenizer, LoadOptions(**options))
    if getattr(loaded.tokenizer.model, "_tied_merges", None):
        raise InputError(
            f"{tokenizer} has overlapping pieces of equal score, for which tokenizers would give "
            "other ids than sentencepiece; pass it to streamtok as it is"
        )
    loaded.tokenizer.save(output)
    model = type(loaded.tokenizer.model).__name__
    print(printable(f"Wrote {output}: {model}, {loaded.tokenizer.get_vocab_size():,} tokens"))
    if loaded.config_changes:
        print(f"From its config: {', '.join(loaded.config_changes)}")
    if loaded.tokenizer.encode_special_tokens:
        print("The file cannot hold split_special_tokens: pass that option when you use it")
