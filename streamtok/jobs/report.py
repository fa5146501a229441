"""What a job tells its caller, while it runs and at its end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..options.sizes import counted, format_size
from ..shards import format_named
from ..shards.manifest import FINAL, MERGED, SIDE, Manifest

_SKIPPED_SHOWN = 3


class Progress(NamedTuple):
    """How far this run has come."""

    phase: str  # "Encoding", "Shuffling" or "Joining"
    fraction: float  # of this phase
    documents: int
    text_bytes: int
    seconds: float


@dataclass(frozen=True)
class Report:
    """The output folder after a run, earlier runs' shards included. `str` gives the summary."""

    output: str
    files: tuple[str, ...]  # in reading order
    complete: bool  # false while other ranks have work left
    shards: int
    kept_shards: int  # those that this run did not have to write
    documents: int  # the rows that were read
    rows: int  # the rows that are stored: fewer or more than the documents, if packed
    tokens: int
    text_bytes: int
    output_bytes: int
    left_out_rows: int  # null or empty, in an output that has no place for such rows
    skipped_rows: tuple[str, ...]
    skipped_files: tuple[str, ...]
    encoded_bytes: int  # the text that this run encoded
    seconds: float

    @property
    def speed(self) -> float:
        """This run's bytes of text a second."""
        return self.encoded_bytes / self.seconds

    def __str__(self) -> str:
        kept = f" ({self.kept_shards:,} kept from other runs)" if self.kept_shards else ""
        source = f"{counted(self.documents, 'document')}, " * (self.documents != self.rows)
        lines = [
            f"{counted(self.rows, 'row')}, {counted(self.tokens, 'token')}, "
            f"from {source}{format_size(self.text_bytes)} of text",
            f"{counted(self.shards, 'shard')}{kept}, {format_size(self.output_bytes)}, "
            f"in {self.output}",
            f"Encoded {format_size(self.encoded_bytes)} in {self.seconds:.1f} s, "
            f"at {format_size(self.speed)}/s with start-up",
        ]
        if self.left_out_rows:
            lines.append(f"Left out {counted(self.left_out_rows, 'null or empty row')}")
        for skipped, noun in ((self.skipped_files, "bad file"), (self.skipped_rows, "bad row")):
            if skipped:
                lines.append(
                    f"Skipped {counted(len(skipped), noun)}, listed in {SIDE}/manifest.json"
                )
                lines += [f"  {problem}" for problem in skipped[:_SKIPPED_SHOWN]]
        if not self.complete:
            lines.append("Other ranks have work left. Any run without --rank finishes the job too")
        return "\n".join(lines)


def make_report(
    url: str, manifest: Manifest, written: set[str], encoded_bytes: int, seconds: float
) -> Report:
    """`written` holds the record names of the shards that this run made."""
    urls = {input.name: input.url for input in manifest.inputs}
    read = [shard for shard in manifest.shards if shard.source not in (MERGED, FINAL)]
    stored = sorted((shard for shard in manifest.outputs() if shard.files), key=lambda s: s.name)
    files = [file for shard in stored for file in shard.files]
    drops = format_named(manifest.options["format"]).ids_only or manifest.options["pack"]
    skipped = [f"{urls[shard.source]}, {problem}" for shard in read for problem in shard.skipped]
    damaged = [
        f"{urls[shard.source]}, in part {shard.part}: {shard.damage}"
        for shard in read
        if shard.damage
    ]
    unread = [f"{input.url}: {input.skipped}" for input in manifest.inputs if input.skipped]
    return Report(
        output=url,
        files=tuple(f"{url}/{file.name}" for file in files),
        complete=not manifest.unfinished(),
        shards=len(stored),
        kept_shards=sum(shard.record_name not in written for shard in stored),
        documents=sum(shard.documents for shard in read),
        rows=sum(shard.rows for shard in stored),
        tokens=sum(shard.tokens for shard in stored),
        text_bytes=sum(shard.text_bytes for shard in read),
        output_bytes=sum(file.size for file in files),
        left_out_rows=sum(shard.null_rows + shard.empty_rows for shard in read) if drops else 0,
        skipped_rows=tuple(skipped),
        skipped_files=(*unread, *damaged),
        encoded_bytes=encoded_bytes,
        seconds=seconds,
    )
