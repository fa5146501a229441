"""What a set of word counts was made from."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ...corpus.interface import InputFile
from ...corpus.options import ReadOptions
from ...engine.interface import Texts
from ...options import changed
from ...shards.digests import digest
from ...shards.manifest import Input
from ...text.stage import Json

_SAMPLED_PARTS = 16
_ROWS_PER_PART = 32
_BYTES_PER_ROW = 1000


class Counted(NamedTuple):
    """The parts of one source that have been counted."""

    version: str  # changes with the source's content
    parts: list[int]
    last: int | None  # the number of its last part, once that is known


def describe_reading(read: ReadOptions, input_format: str | None, condition: Json | None) -> str:
    """Return a string that identifies how files are read: the column, options and condition.

    Other options at their defaults add nothing to it.
    """
    others = changed(replace(read, column="text", whole_files=False))
    others |= {"input_format": input_format} if input_format else {}
    others |= condition or {}
    return f"{read.column} {read.whole_files}{f' {digest(others)}' if others else ''}"


def version_of(file: InputFile | Input, reading: str) -> str:
    """Return a string of a file's size, its version and `reading`, from `describe_reading`.

    Stored counts of the file hold only while this stays the same.
    """
    return f"{file.size} {file.version} {reading}"


@dataclass
class Tally:
    """The parts that have been counted, with their size and a sample of their text."""

    sources: dict[str, Counted] = field(default_factory=dict)
    rows: int = 0
    text_bytes: int = 0
    # Some rows of a few parts. The parts with the lowest keys stay, whoever counted them.
    sample: dict[str, list[str]] = field(default_factory=dict)
    # By a digest of its text, each part's source and size. They tell a copy under another name.
    contents: dict[str, tuple[str, int]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, fields: Json) -> Tally:
        """Return the tally that `to_json` wrote. Its `contents` may be missing."""
        sources = {name: Counted(*counted) for name, counted in fields["sources"].items()}
        contents = {key: (name, size) for key, (name, size) in fields.get("contents", {}).items()}
        return cls(sources, fields["rows"], fields["text_bytes"], fields["sample"], contents)

    @property
    def parts(self) -> int:
        """The number of parts that have been counted, over all sources."""
        return sum(len(counted.parts) for counted in self.sources.values())

    def to_json(self) -> Json:
        """Return the tally's fields as a dict, for the header of a file of counts."""
        return asdict(self)

    def note_texts(self, texts: Texts, source: str, part: int) -> None:
        """Count the rows and bytes of a batch, and sample it if it is the first of its part."""
        rows = len(texts.starts) - 1
        self.rows += rows
        self.text_bytes += int(texts.starts[-1] - texts.starts[0])
        if (key := digest(source, part)) not in self.sample:
            chosen = np.arange(0, rows, max(1, -(-rows // _ROWS_PER_PART)))
            chosen = chosen if texts.valid is None else chosen[texts.valid[chosen]]
            heads = (texts.data[texts.starts[i] : texts.starts[i + 1]] for i in chosen)
            self.sample[key] = [str(row[:_BYTES_PER_ROW].data, "utf-8", "ignore") for row in heads]

    def note_content(self, source: str) -> None:
        """Record in `contents` a digest of the size and sample, by which a copy is recognised.

        This must be the tally of one whole part of `source`. With no text, it does nothing.
        """
        if self.text_bytes:
            key = digest(self.rows, self.text_bytes, *self.sample.values())
            self.contents[key] = source, self.text_bytes

    def shared_parts(self, other: Tally) -> dict[str, int]:
        """Return, by source, how many parts both tallies have, leaving out sources with none."""
        names = sorted(self.sources.keys() & other.sources.keys())
        both = {name: {*self.sources[name].parts} & {*other.sources[name].parts} for name in names}
        return {name: len(parts) for name, parts in both.items() if parts}

    def partly_counted(self) -> list[str]:
        """Return the sources of which some parts are not counted yet."""
        return [
            name
            for name, (_, parts, last) in self.sources.items()
            if last is None or len(parts) <= last
        ]

    def add(self, other: Tally) -> None:
        """Add another tally to this one, in place. The two must have no part in common."""
        for name, new in other.sources.items():
            old = self.sources.get(name, Counted(new.version, [], None))
            last = old.last if new.last is None else new.last
            self.sources[name] = Counted(old.version, old.parts + new.parts, last)
        self.contents |= other.contents
        self.rows += other.rows
        self.text_bytes += other.text_bytes
        self.sample = dict(sorted((self.sample | other.sample).items())[:_SAMPLED_PARTS])
