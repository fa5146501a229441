"""Encodes a list of inputs: all together where the kernel can, or else one at a time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..engine.interface import Text
from ..errors import InputError, TokenizerError
from ..text.encoding import Encoding
from . import inputs
from .snapshot import Options, Snapshot

if TYPE_CHECKING:
    from ..engine.kernel import KernelEngine

T = TypeVar("T")

# What the kernel raises for an input that is not plain, or is wrong.
_REFUSALS = (TypeError, UnicodeError, InputError, TokenizerError)


class Batch(NamedTuple):
    """Encodes the items of one `encode_batch` call."""

    snapshot: Snapshot
    options: Options
    are_words: bool

    def encode(self, items: list[Any]) -> list[Encoding]:
        """Return the encodings of the items, not yet padded."""
        kernel = self.snapshot.compiled.kernel if items else None
        if kernel:
            with suppress(*_REFUSALS):
                return self._of_one_form(kernel, items)
        checked = _each(lambda item: inputs.as_texts(item, self.are_words), items)
        if kernel:
            with suppress(InputError, TokenizerError):
                return self._of_any_form(kernel, checked)
        return _each(lambda texts: self.snapshot.encode(texts, self.options), checked)

    def _of_one_form(self, kernel: KernelEngine, items: list[Any]) -> list[Encoding]:
        """Encode items that are all texts or all pairs, without checking them in Python.

        The kernel checks the texts, and takes only `str`, or lists and tuples of them.

        Raises `TypeError` if texts and pairs are mixed.
        """
        first = items[0]
        is_pair = isinstance(first, list | tuple) and len(first) == 2
        is_pair = is_pair and not (self.are_words and isinstance(first[0], str))
        if is_pair and (set(map(type, items)) - {list, tuple} or set(map(len, items)) != {2}):
            raise TypeError("not all are pairs")
        reading = self.snapshot.reading(is_pair, self.options)
        texts = tuple(chain.from_iterable(items) if is_pair else items)
        found = iter(kernel.encode_texts(texts, self.are_words, reading.request))
        rows = list(zip(found, found, strict=True) if is_pair else zip(found))
        return list(map(Encoding._deferred, repeat(reading), reading.truncated(rows)))

    def _of_any_form(self, kernel: KernelEngine, items: list[tuple[Text, ...]]) -> list[Encoding]:
        """Encode checked items, among which texts and pairs may be mixed."""
        readings = [self.snapshot.reading(len(item) == 2, self.options) for item in items]
        texts = tuple(chain.from_iterable(items))
        found = iter(kernel.encode_texts(texts, self.are_words, readings[0].request))
        return [
            Encoding._deferred(reading, *reading.truncated([tuple(islice(found, len(item)))]))
            for reading, item in zip(readings, items, strict=True)
        ]


def _each(function: Callable[[Any], T], items: list[Any]) -> list[T]:
    """Return a function's result for each item. An error about an input gets the item's number."""
    results: list[T] = []
    for item in items:
        try:
            results.append(function(item))
        except (TypeError, InputError, TokenizerError) as error:
            error.args = (f"item {len(results)} of the batch: {error}",)
            raise
    return results
