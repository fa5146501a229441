"""Turns whatever a user calls a tokenizer into one of ours."""

import os
from typing import Any

from .tokenizer import Tokenizer


def as_tokenizer(source: Any) -> Tokenizer:
    """Take a .json or .json.gz file, a folder, a Hub id, or a tokenizer object.

    One of ours is returned as it is. One of `tokenizers` or `transformers` is copied.
    """
    if isinstance(source, Tokenizer):
        return source
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if isinstance(source, str) and _may_be_hub_id(name):
            return Tokenizer.from_pretrained(name)
        return Tokenizer.from_file(name)

    backend = getattr(source, "backend_tokenizer", source)
    if not callable(getattr(backend, "to_str", None)):
        raise TypeError(
            f"cannot use a {type(source).__name__} as a tokenizer; pass a tokenizer.json, its "
            "folder, a Hub id, or a tokenizer of streamtok, tokenizers or transformers (a fast one)"
        )
    tokenizer = Tokenizer.from_str(backend.to_str())
    if backend is source:
        tokenizer.encode_special_tokens = bool(getattr(source, "encode_special_tokens", False))
    else:
        # transformers sets these for each call, so what its backend holds is left from the last.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = bool(getattr(source, "split_special_tokens", False))
    return tokenizer


def _may_be_hub_id(name: str) -> bool:
    """A mistyped path should fail at once, and not be sent to the Hub."""
    return not (
        os.path.exists(name)
        or name.lower().endswith((".json", ".gz"))
        or name.startswith((".", "/", "~"))
        or name.count("/") > 1
    )
