"""Copies a tokenizer of `tokenizers` or `transformers`."""

from typing import Any

from ...text.stage import json_text
from ..tokenizer import Tokenizer


def copy_of(source: Any) -> tuple[Tokenizer, tuple[str, ...]]:
    """Return our copy of a `tokenizers` or fast `transformers` object, or raise `TypeError`.

    Also return ("exact Unigram scores",) if its JSON's scores had to be respelled, or else ().
    """
    backend = getattr(source, "backend_tokenizer", source)
    if not callable(getattr(backend, "to_str", None)):
        raise TypeError(
            f"cannot use a {type(source).__name__} as a tokenizer; pass a tokenizer's file, its "
            "folder, a Hub id, or a tokenizer of streamtok, tokenizers or transformers (a fast one)"
        )
    text = exact = backend.to_str()
    if type(getattr(backend, "model", None)).__name__ == "Unigram":
        exact = json_text.with_exact_floats(text)
    tokenizer = Tokenizer.from_str(exact)
    if backend is source:
        tokenizer.encode_special_tokens = bool(getattr(source, "encode_special_tokens", False))
    else:
        # transformers sets these for each call, so what its backend holds is left from the last.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = bool(getattr(source, "split_special_tokens", False))
    return tokenizer, () if exact == text else ("exact Unigram scores",)
