"""Spares a batch the dict and lists that `transformers` makes for each of its rows.

For short texts they cost several times as much as encoding, mostly in garbage collection. The
method is wrapped on its class, since one set on a tokenizer would stay bound to it in a shallow
copy. Only accelerated tokenizers take the shorter way.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any

from ...stage.files import collector_paused
from ...tokenizer import Tokenizer

# With fewer, the call that tells what to answer costs more than it saves.
_FEWEST_ROWS = 32
# How each field of a `transformers` tokenizer's answer is read from an `Encoding`.
_FIELDS: dict[str, Callable[[Any], Any]] = {
    "input_ids": attrgetter("ids"),
    "token_type_ids": attrgetter("type_ids"),
    "attention_mask": attrgetter("attention_mask"),
    "special_tokens_mask": attrgetter("special_tokens_mask"),
    "offset_mapping": attrgetter("offsets"),
    "length": len,
}


def shorten_calls() -> None:
    """Versions of `transformers` that lack this class keep their own way, which is as right."""
    module = sys.modules.get("transformers.tokenization_utils_tokenizers")
    base = getattr(module, "TokenizersBackend", None)
    if base is None or hasattr(base._encode_plus, "_is_shortened"):
        return
    usual = base._encode_plus

    @wraps(usual)
    def encode_plus(self: Any, *arguments: Any, **options: Any) -> Any:
        is_ours = isinstance(self._tokenizer, Tokenizer)
        if is_ours and not arguments and type(self)._convert_encoding is base._convert_encoding:
            answer = _by_field(self, usual, options)
            if answer is not None:
                return answer
        return usual(self, *arguments, **options)

    vars(encode_plus)["_is_shortened"] = True
    base._encode_plus = encode_plus


def _by_field(tokenizer: Any, usual: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return None unless this is a batch that gets a row for each text."""
    texts, pairs = options.get("text"), options.get("text_pair")
    are_words = bool(options.get("is_split_into_words"))
    if (
        not isinstance(texts, list | tuple)
        or len(texts) < _FEWEST_ROWS
        or (are_words and not isinstance(texts[0], list | tuple))
        or not (pairs is None or (isinstance(pairs, list | tuple) and len(pairs) == len(texts)))
    ):
        return None
    # The first row goes the usual way, which checks the options, gives them to the backend, and
    # shows the fields that they ask for.
    first = {"text": texts[:1], "text_pair": pairs and pairs[:1], "return_tensors": None}
    sample = usual(tokenizer, **options | first)
    if not sample.encodings or not sample.keys() <= _FIELDS.keys():
        return None
    encodings = tokenizer._tokenizer.encode_batch(
        texts if pairs is None else list(zip(texts, pairs, strict=True)),
        is_pretokenized=are_words,
        add_special_tokens=options.get("add_special_tokens", True),
    )
    with collector_paused():
        fields = {name: list(map(_FIELDS[name], encodings)) for name in sample}
    tokenizer._eventual_warn_about_too_long_sequence(
        max(fields["input_ids"], key=len), options.get("max_length"), options.get("verbose", True)
    )
    return type(sample)(fields, encodings, tensor_type=options.get("return_tensors"))
