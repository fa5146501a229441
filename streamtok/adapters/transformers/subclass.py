"""Accelerates one tokenizer by giving it a subclass of its class. No other object changes.

Only a class can take over `tokenizer(text)`, whose own Python takes half of the time that we have.
"""

from __future__ import annotations

import pickle
import sys
import threading
from functools import cache
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...errors import InputError
from .calls import answer
from .mirror import CUSTOM_STAGE, version_of

_Fast: Any = PreTrainedTokenizerFast
_call, _encode, _encode_plus = _Fast.__call__, _Fast.encode, _Fast._encode_plus
_subclasses: dict[type, type] = {}
_making = threading.Lock()


class Accelerated(_Fast):  # type: ignore[misc]
    """Overrides the encoding methods of a fast tokenizer to try our engine first.

    It comes after a model's own class in the method resolution order, and so takes its calls of
    `super()`.
    """

    _plain: Any  # the tokenizer's own class
    # Whether that class leaves the whole of a call to `transformers`' methods, which we may skip.
    _is_direct: bool

    def __call__(self, text: Any = None, text_pair: Any = None, *more: Any, **options: Any) -> Any:
        if self._is_direct and not more:
            result = answer(self, _call, text, text_pair, options)
            if result is not None:
                return result
        return _call(self, text, text_pair, *more, **options)

    def encode(self, text: Any, text_pair: Any = None, *more: Any, **options: Any) -> Any:
        if self._is_direct and not more:
            result = answer(self, _encode, text, text_pair, options)
            if result is not None:
                return result.data["input_ids"]
        return _encode(self, text, text_pair, *more, **options)

    def _encode_plus(self, text: Any, text_pair: Any = None, *more: Any, **options: Any) -> Any:
        """Encode on our engine if it can take the call, or else as `transformers` does."""
        if not more and type(self)._convert_encoding is _Fast._convert_encoding:
            result = answer(self, _encode_plus, text, text_pair, options)
            if result is not None:
                return result
        return _encode_plus(self, text, text_pair, *more, **options)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """The tokenizer's original class, which `transformers` saves by name and instantiates."""
        return self._plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle the state that the original class would, to be restored as accelerated."""
        state = _view(self, self._plain).__reduce_ex__(pickle.HIGHEST_PROTOCOL)[2]
        return _restore, (self._plain,), state


def _subclass(plain: Any) -> type:
    """Return the accelerated subclass of a tokenizer class, creating it on first use."""

    def save_pretrained(self: Any, *arguments: Any, **options: Any) -> Any:
        """Save the tokenizer as its original class would."""
        # `transformers` copies the source file of a model's own tokenizer class, found by
        # `__module__`, so it must see the original class.
        return _view(self, plain).save_pretrained(*arguments, **options)

    with _making:
        if plain not in _subclasses:
            is_direct = not hasattr(plain, "_switch_to_input_mode") and all(
                getattr(plain, name, None) is getattr(_Fast, name, None)
                for name in (
                    *("_encode_plus", "_convert_encoding", "_get_padding_truncation_strategies"),
                    "set_truncation_and_padding",
                )
            )
            members = {
                "_plain": plain,
                "_is_direct": is_direct,
                "from_pretrained": plain.from_pretrained,
                "save_pretrained": save_pretrained,
                "__doc__": plain.__doc__,
                "__module__": __name__,
                "__qualname__": f"{plain.__module__}.{plain.__qualname__}".replace(".", "/"),
            }
            bases = (Accelerated,) if plain is _Fast else (plain, Accelerated)
            made = _subclasses[plain] = type(plain.__name__, bases, members)
            globals()[made.__qualname__] = made  # `datasets` hashes a class by its name, if it can
        return _subclasses[plain]


def _view(tokenizer: Any, kind: type) -> Any:
    """Return an object of another class that shares the tokenizer's attributes."""
    view: Any = object.__new__(kind)
    object.__setattr__(view, "__dict__", vars(tokenizer))
    return view


def _restore(plain: type) -> Any:
    """Create an empty accelerated tokenizer of the class `plain`, for unpickling."""
    return object.__new__(_subclass(plain))


def switch_class(tokenizer: Any) -> str | None:
    """Accelerate a tokenizer in place and return None, or return why that cannot be done.

    Raises `InputError` if it has a stage that is written in Python, or is unknown.
    """
    if isinstance(tokenizer, Accelerated):
        return None
    if not isinstance(tokenizer, _Fast):
        return f"{type(tokenizer).__name__} is no PreTrainedTokenizerFast"
    version = version_of(tokenizer._tokenizer)
    if version.reason == CUSTOM_STAGE:
        raise InputError(f"only built-in stages can be accelerated: {CUSTOM_STAGE}")
    if version.snapshot is None:
        return version.reason
    if not _agrees_with_transformers():
        return "this version of transformers answers a call in a way that streamtok does not know"
    tokenizer.__class__ = _subclass(type(tokenizer))
    return None


@cache
def _agrees_with_transformers() -> bool:
    """Whether our answers equal those of the installed `transformers`, on a tiny model.

    This tests the private parts of `transformers` and `tokenizers` that we rely on.
    """
    library = sys.modules["tokenizers"]
    backend = library.Tokenizer(library.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    windows = {"truncation": True, "max_length": 2, "return_overflowing_tokens": True}
    calls: list[tuple[Any, Any, dict[str, Any]]] = [
        ("aba", None, {}),
        ("aba", "b", {"return_token_type_ids": True, "return_length": True}),
        (["aba", "b"], None, {"padding": True, "return_offsets_mapping": True}),
        (["abaab", "b"], None, windows),
    ]

    def seen(result: Any) -> Any:
        """Return a `BatchEncoding`'s type and attributes in a form that can be compared."""
        return type(result), vars(result) | {"_encodings": [each.ids for each in result.encodings]}

    try:
        plain = _Fast(tokenizer_object=backend, pad_token="b", model_max_length=100)
        fast = _view(plain, _subclass(_Fast))
        return all(
            seen(answer(fast, _call, text, pair, options)) == seen(plain(text, pair, **options))
            for text, pair, options in calls
        )
    except Exception:
        return False
