"""Sends a map function to worker processes, and gives it its `datasets` fingerprint.

`datasets` hashes a function's pickle. So the pickle holds the tokenizer's JSON and the options, and
nothing that changes with use, place or time. A forked worker finds the parent's compiled function
by that content; any other process builds it once.
"""

from __future__ import annotations

import hashlib
import json
import os
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

from ..errors import TokenizerError
from ..tokenizer import Tokenizer
from ..tokenizer.loaders.defaults import Defaults
from ..tokenizer.preloading import load_or_take
from ..tokenizer.sources import LoadOptions

# Raise this when the same tokenizer and options give another answer, to void users' cached maps.
SEMANTICS = 3

_live: WeakValueDictionary[tuple[type, bytes, str], Picklable] = WeakValueDictionary()
_live_tokenizers: WeakValueDictionary[tuple[bytes, str], StepTokenizer] = WeakValueDictionary()
_ROLES = ("bos", "eos", "pad")
_NOT_SENT = (
    "a tokenizer with a stage written in Python cannot be sent to another process: "
    "use one process, or only built-in stages"
)


class Picklable(ABC):
    """The base of encoders that pickle as their tokenizer's JSON and their options.

    Later edits to the tokenizer do not reach them.
    """

    def _load(self, tokenizer: Tokenizer, options: str) -> None:
        """Run `_prepare`, keep the JSON to pickle, and register the object for forked workers."""
        self._options_json = options
        self._tokenizer_json = _json_of(tokenizer)
        self._prepare(tokenizer, options)
        if self._tokenizer_json is not None:
            _live[type(self), self._tokenizer_json, options] = self

    @abstractmethod
    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        """Take what the function needs from the tokenizer, and from the options' JSON."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as JSON and options. Raises `TokenizerError` for a stage written in Python."""
        if self._tokenizer_json is None:
            raise TokenizerError(_NOT_SENT)
        content = type(self), self._tokenizer_json, self._options_json
        _live[content] = self  # an equal one may have taken its place, and gone
        return _receive, (SEMANTICS, *content)


def _receive(semantics: int, kind: type[Picklable], tokenizer: bytes, options: str) -> Picklable:
    """Return the function that was pickled: after a fork the very same, and else a new one.

    `semantics` is not used: it is in the pickle to change the `datasets` fingerprint.
    """
    return _live.get((kind, tokenizer, options)) or _build(kind, tokenizer, options)


@lru_cache(maxsize=4)
def _build(kind: type[Picklable], tokenizer: bytes, options: str) -> Picklable:
    """Return a `kind` built from a tokenizer's JSON and options. The last four are cached."""
    function = kind.__new__(kind)
    function._load(_loaded(tokenizer), options)
    return function


class StepTokenizer:
    """A step's tokenizer as it was when the step was made, with what its config says.

    Its pickle holds no name or path, so that a cached map is found again from anywhere.
    """

    def __init__(self, source: Any, options: LoadOptions) -> None:
        """Load the tokenizer from `source`, and record its JSON, its config and its name."""
        loaded = load_or_take(source, options)
        self.defaults, self.revision = loaded.defaults, loaded.revision
        self.config_changes = loaded.config_changes
        # How the user named it: a path, a Hub id, or nothing.
        named = isinstance(source, str | os.PathLike)
        self.name = os.fspath(source) if named else str(getattr(source, "name_or_path", ""))
        self.is_local = named and os.path.exists(self.name)
        # The user may have enabled truncation or padding on this very object.
        self.is_object = hasattr(source, "enable_padding")
        self._tokenizer: Tokenizer | None = loaded.tokenizer
        self._splits_specials = loaded.tokenizer.encode_special_tokens
        self._json = _json_of(loaded.tokenizer)

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer. It is loaded anew if the user has changed their own object since."""
        tokenizer = self._tokenizer
        if self._json is not None and (tokenizer is None or not self._is_unchanged(tokenizer)):
            tokenizer = self._tokenizer = _loaded(self._json, self._splits_specials)
        assert tokenizer is not None
        return tokenizer

    @cached_property
    def sha256(self) -> str:
        """The checksum of the tokenizer's JSON."""
        return hashlib.sha256(self._json or self.tokenizer._json_bytes()).hexdigest()

    def _is_unchanged(self, tokenizer: Tokenizer) -> bool:
        """Tell whether a tokenizer still has the recorded JSON and `encode_special_tokens`."""
        same_setting = tokenizer.encode_special_tokens == self._splits_specials
        return same_setting and _json_of(tokenizer) == self._json

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as JSON and config. Raises `TokenizerError` for a stage written in Python."""
        if self._json is None:
            raise TokenizerError(_NOT_SENT)
        facts = {n: v for n, v in self.defaults._asdict().items() if not callable(v) and v}
        tokens = {role: token for role in _ROLES if (token := self.defaults.token(role))}
        content = self._json, json.dumps([facts, tokens, self._splits_specials])
        _live_tokenizers[content] = self
        return _receive_tokenizer, (SEMANTICS, *content)


def _receive_tokenizer(semantics: int, content: bytes, config: str) -> StepTokenizer:
    """Return the tokenizer that was pickled: this process's own if it has it, or a new one.

    A forked worker so finds it compiled already. `content` is the tokenizer's JSON, and `config` is
    the JSON of what its config says. `semantics` only changes the `datasets` fingerprint.
    """
    if (found := _live_tokenizers.get((content, config))) is not None:
        return found
    facts, tokens, splits_specials = json.loads(config)
    made = StepTokenizer.__new__(StepTokenizer)
    made.defaults = Defaults(token=tokens.get, **facts)
    made.revision, made.config_changes, made.name, made.is_local = None, (), "", False
    made.is_object = False
    made._tokenizer, made._splits_specials, made._json = None, splits_specials, content
    return made


@lru_cache(maxsize=4)
def _loaded(content: bytes, splits_specials: bool = False) -> Tokenizer:
    """Return the tokenizer of this JSON, from a cache. It is shared, so it must not be changed.

    `splits_specials` becomes its `encode_special_tokens`.
    """
    tokenizer = Tokenizer.from_buffer(content)
    tokenizer.encode_special_tokens = splits_specials
    return tokenizer


def _json_of(tokenizer: Tokenizer) -> bytes | None:
    """Return a tokenizer's JSON, or None if it has a stage that is written in Python."""
    try:
        return tokenizer._json_bytes()
    except TokenizerError:
        return None
