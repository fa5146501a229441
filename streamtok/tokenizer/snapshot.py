"""A tokenizer as it was at one moment, with all that is compiled from it.

Its answers never change, so threads share it freely, and an `Encoding` can put off its work until
it is asked.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..engine.forks import compiled_property, compiling
from ..engine.interface import Text
from ..processors.base import layout_of
from ..processors.layout import ProcessorLayout
from ..text.encoding import Encoding, padded
from ..text.encoding.table import Table
from ..text.stage import Stage
from .compiled import Compiled
from .reading import BlankReading, Reading, ShortReading, arrange, read_table
from .spec import Spec

if TYPE_CHECKING:
    from ..engine.decoding import BatchDecoder

# Whether to add special tokens, to read those in the text as plain text, and to find only ids.
Options = tuple[bool, bool, bool]
Encode = Callable[[Text, Text | None], Encoding]


class Snapshot:
    """A frozen copy of a tokenizer's stages and settings, with what is compiled from them."""

    def __init__(self, origin: Spec, previous: Snapshot | None = None) -> None:
        """Freeze the stages of `origin`, and reuse what `previous` compiled from equal ones."""
        self.origin = origin
        # Read first: an edit made while this runs must leave the snapshot out of date.
        self.edits = Stage.edits
        self._revisions = _revisions(origin)
        frozen: dict[str, Any] = {name: stage._frozen() for name, stage in origin.stages().items()}
        self.spec = replace(origin, **frozen)
        self.compiled = Compiled(self.spec)
        self._layouts: dict[tuple[bool, bool], ProcessorLayout] = {}
        self._readings: dict[tuple[bool, Options], Reading] = {}
        # The results of `encoder` that are worth keeping, by its arguments.
        self.encoders: dict[tuple[bool, bool, bool], Encode] = {}
        # For short single texts, with special tokens added and without, once `encoder` has run.
        self.short_with_template: ShortReading | None = None
        self.short_bare: ShortReading | None = None
        # The text of the file that this was loaded from.
        self.source: bytes | None = None

        reading = ("added", "normalizer", "pre_tokenizer", "model")
        if previous is not None and self._shares(previous, *reading):
            self.compiled = previous.compiled
            if self._shares(previous, "decoder") and "batch_decoder" in vars(previous):
                self.batch_decoder = previous.batch_decoder

    def _shares(self, other: Snapshot, *parts: str) -> bool:
        """Whether the spec's fields named in `parts`, such as "model", are the same in `other`."""
        return all(self._revisions.get(name) == other._revisions.get(name) for name in parts)

    def refreshed(self, origin: Spec) -> Snapshot:
        """Return a snapshot of `origin` as it is now: this one, if nothing in it has changed."""
        edits = Stage.edits
        if origin is not self.origin or _revisions(origin) != self._revisions:
            return Snapshot(origin, self)
        self.edits = edits
        return self

    @compiled_property
    def json_bytes(self) -> bytes:
        """The tokenizer.json: the text that was loaded if there is one, or else written anew."""
        return self.source or self.spec.to_text().encode()

    @compiled_property
    def batch_decoder(self) -> BatchDecoder:
        """The decoder of ids to text, built on first use."""
        from ..engine.decoding import BatchDecoder

        return BatchDecoder(self.compiled.all_strings, self.compiled.special_ids, self.spec.decoder)

    def layout(self, is_pair: bool, add_special_tokens: bool) -> ProcessorLayout:
        """Return the post-processor's layout for one text or a pair. It is cached."""
        key = (is_pair, bool(add_special_tokens))
        if key not in self._layouts:
            self._layouts[key] = layout_of(self.spec.post_processor, *key)
        return self._layouts[key]

    def reading(self, is_pair: bool, options: Options) -> Reading:
        """Return the `Reading` for these options. The tokenizer must run on the kernel."""
        reading = self._readings.get((is_pair, options))
        if reading is None:
            add_special_tokens, split_special_tokens, ids_only = options
            with compiling:
                layout = self.layout(is_pair, add_special_tokens)
                reading = self._readings[is_pair, options] = (
                    BlankReading if ids_only else Reading
                )(self.compiled, split_special_tokens, self.spec.truncation, layout)
        return reading

    def encoder(
        self, is_pair: bool, add_special_tokens: bool, split_special_tokens: bool
    ) -> Encode:
        """Return a function that encodes and pads one checked text, or a pair."""
        options = (add_special_tokens, split_special_tokens, False)
        if self.compiled.kernel is None or self.spec.padding is not None:
            return lambda text, pair: self.pad(
                [self.encode((text,) if pair is None else (text, pair), options)]
            )[0]
        reading = self.reading(is_pair, options)
        if not is_pair and not split_special_tokens:
            name = "short_with_template" if add_special_tokens else "short_bare"
            setattr(self, name, reading.short_reading())
        self.encoders[is_pair, add_special_tokens, split_special_tokens] = reading.encode
        return reading.encode

    def encode(self, texts: tuple[Text, ...], options: Options) -> Encoding:
        """Encode one text or a pair, without padding. The kernel finds only the ids now."""
        if self.compiled.kernel is not None:
            return self.reading(len(texts) == 2, options).encode(*texts)
        add_special_tokens, split_special_tokens, ids_only = options
        layout = self.layout(len(texts) == 2, add_special_tokens)
        tables = [
            read_table(self.compiled.engine, text, side, split_special_tokens)
            for side, text in enumerate(texts)
        ]
        if ids_only:
            tables = [Table.blank(table.ids, 0) for table in tables]
        return Encoding._of(arrange(tables, self.spec.truncation, layout))

    def pad(self, encodings: list[Encoding]) -> list[Encoding]:
        """Return the encodings padded together, or as they are if the tokenizer does not pad."""
        padding = self.spec.padding
        if padding is None:
            return encodings
        longest = max(map(len, encodings), default=0) if padding.length is None else 0
        return padded(encodings, padding, padding.target(longest))


def _revisions(spec: Spec) -> dict[str, object]:
    """Return a value for each part of a spec that changes whenever the part is edited."""
    stages = {name: stage._revision() for name, stage in spec.stages().items()}
    return {"added": spec.added, **stages}
