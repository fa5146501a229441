"""A tokenizer as it was at one moment, with all that is compiled from it.

Its answers never change, so threads share it freely, and an `Encoding` can put off its work until
it is asked.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..encoding import Encoding
from ..processors.base import layout_of
from ..processors.layout import Layout
from ..stage import Stage
from .compiled import Compiled
from .reading import BlankReading, Reading, Text
from .spec import Spec

if TYPE_CHECKING:
    from ..engine.decoding import BatchDecoder


class Snapshot:
    def __init__(self, origin: Spec, previous: Snapshot | None = None) -> None:
        self.origin = origin
        # Read first: an edit made while this runs must leave the snapshot out of date.
        self.edits = Stage.edits
        self._revisions = _revisions(origin)
        frozen: dict[str, Any] = {name: stage._frozen() for name, stage in origin.stages().items()}
        self.spec = replace(origin, **frozen)
        self.compiled = Compiled(self.spec)
        self._layouts: dict[tuple[bool, bool], Layout] = {}
        # The text of the file that this was loaded from.
        self.source: bytes | None = None

        reading = ("added", "normalizer", "pre_tokenizer", "model")
        if previous is not None and self._shares(previous, *reading):
            self.compiled = previous.compiled
            if self._shares(previous, "decoder") and "batch_decoder" in vars(previous):
                self.batch_decoder = previous.batch_decoder

    def _shares(self, other: Snapshot, *parts: str) -> bool:
        return all(self._revisions.get(name) == other._revisions.get(name) for name in parts)

    def refreshed(self, origin: Spec) -> Snapshot:
        """Return a snapshot of `origin` as it is now: this one, if nothing in it has changed."""
        edits = Stage.edits
        if origin is not self.origin or _revisions(origin) != self._revisions:
            return Snapshot(origin, self)
        self.edits = edits
        return self

    @cached_property
    def json_bytes(self) -> bytes:
        return self.source or self.spec.to_text().encode()

    @cached_property
    def batch_decoder(self) -> BatchDecoder:
        from ..engine.decoding import BatchDecoder

        return BatchDecoder(self.compiled.all_strings, self.compiled.special_ids, self.spec.decoder)

    def layout(self, is_pair: bool, add_special_tokens: bool) -> Layout:
        key = (is_pair, bool(add_special_tokens))
        if key not in self._layouts:
            self._layouts[key] = layout_of(self.spec.post_processor, *key)
        return self._layouts[key]

    def encode(
        self,
        texts: tuple[Text, ...],
        add_special_tokens: bool,
        split_special_tokens: bool,
        ids_only: bool = False,
    ) -> Encoding:
        """Encode one text or a pair, short of padding. Where it can, it finds only the ids now."""
        compiled = self.compiled
        layout = self.layout(len(texts) == 2, add_special_tokens)
        reading = (BlankReading if ids_only else Reading)(
            texts, compiled, bool(split_special_tokens), self.spec.truncation, layout
        )
        if ids_only or compiled.can_read_twice:
            return Encoding._deferred(reading.ids(), reading)
        return Encoding._of(reading.table())

    def pad(self, encodings: list[Encoding]) -> list[Encoding]:
        padding = self.spec.padding
        if padding is None:
            return encodings
        target = padding.target(max(map(len, encodings), default=0))
        return [encoding._padded(padding, target) for encoding in encodings]

    def decode(self, ids: Iterable[int], skip_special_tokens: bool) -> str:
        strings = self.compiled.all_strings
        skipped = self.compiled.special_ids if skip_special_tokens else frozenset()
        tokens = [strings[id] for id in ids if id in strings and id not in skipped]
        return " ".join(tokens) if self.spec.decoder is None else self.spec.decoder.decode(tokens)


def _revisions(spec: Spec) -> dict[str, object]:
    stages = {name: stage._revision() for name, stage in spec.stages().items()}
    return {"added": spec.added, **stages}
