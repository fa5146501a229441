"""Turns whatever a user calls a tokenizer into one of ours."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..options.declaring import option
from .loaders import hub
from .tokenizer import Tokenizer


@dataclass(frozen=True)
class LoadOptions:
    """None shapes a job's output by itself: the digest of the loaded tokenizer tells that."""

    revision: str | None = option(
        None, "The branch, tag or commit of a tokenizer on the Hub.", "REV", shapes_output=False
    )
    pattern: str | None = option(
        None, "The regex that splits text, for a .tiktoken file.", "REGEX", shapes_output=False
    )


class Loaded(NamedTuple):
    tokenizer: Tokenizer
    revision: str | None = None  # the commit on the Hub
    config_changes: tuple[str, ...] = ()  # what the config changed in the tokenizer


def as_tokenizer(source: Any, **options: Any) -> Tokenizer:
    return load(source, LoadOptions(**options)).tokenizer


def load(source: Any, options: LoadOptions) -> Loaded:
    """Take a .json or .json.gz file, a folder, a Hub id, or a tokenizer object.

    One of ours is returned as it is. One of `tokenizers` or `transformers` is copied.
    """
    if isinstance(source, Tokenizer):
        return Loaded(source)
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if isinstance(source, str) and _may_be_hub_id(name):
            path = hub.download(name, options.revision or "main", None)
            return Loaded(Tokenizer.from_file(path), os.path.basename(os.path.dirname(path)))
        return Loaded(Tokenizer.from_file(name))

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
    return Loaded(tokenizer)


def _may_be_hub_id(name: str) -> bool:
    """A mistyped path should fail at once, and not be sent to the Hub."""
    return not (
        os.path.exists(name)
        or name.lower().endswith((".json", ".gz"))
        or name.startswith((".", "/", "~"))
        or name.count("/") > 1
    )
