"""What a job tells its caller at its end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..options.sizes import counted, format_size
from ..shards import format_named
from ..shards.manifest import SIDE, Manifest
from .meter import Meter
from .meter import Progress as Progress
from .steps.base import DROPPED

_SKIPPED_SHOWN = 3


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
    timings: Mapping[str, float] = field(default_factory=dict)  # this run's CPU seconds by stage
    null_rows: int = 0  # the rows without text, whether stored or left out
    dropped_rows: Mapping[str, int] = field(default_factory=dict)  # by step
    warning: str | None = None  # that the tokenizer does not fit the text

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
        if self.encoded_bytes and self.timings:
            stages = (f"{stage} {seconds:.1f} s" for stage, seconds in self.timings.items())
            lines.append(f"Time of all workers: {', '.join(stages)}")
        if self.left_out_rows:
            lines.append(f"Left out {counted(self.left_out_rows, 'null or empty row')}")
        elif self.null_rows:
            lines.append(f"Kept {counted(self.null_rows, 'null row')}, without text")
        for step, rows in self.dropped_rows.items():
            lines.append(f"Dropped {counted(rows, 'row')} by {step}")
        for skipped, noun in ((self.skipped_files, "bad file"), (self.skipped_rows, "bad row")):
            if skipped:
                lines.append(
                    f"Skipped {counted(len(skipped), noun)}, listed in {SIDE}/manifest.json"
                )
                lines += [f"  {problem}" for problem in skipped[:_SKIPPED_SHOWN]]
        if self.warning:
            lines.append(f"Warning: {self.warning}")
        if not self.complete:
            lines.append(
                "Work is left: `streamtok status` says for which ranks. Or run without --rank"
            )
        return "\n".join(lines)


def make_report(
    url: str,
    manifest: Manifest,
    complete: bool,
    written: set[tuple[str, str]],
    warning: str | None,
    meter: Meter,
) -> Report:
    """`written` holds the keys of the shards that this run made."""
    read, counts = manifest.encoded(), manifest.counts()
    stored = sorted((shard for shard in manifest.outputs() if shard.files), key=lambda s: s.name)
    files = [file for shard in stored for file in shard.files]
    drops = format_named(manifest.format).ids_only or "pack" in manifest.options
    skipped_rows, skipped_files = problems_of(manifest)
    return Report(
        output=url,
        files=tuple(f"{url}/{file.name}" for file in files),
        complete=complete,
        shards=len(stored),
        kept_shards=sum(shard.key not in written for shard in stored),
        documents=sum(shard.documents for shard in read),
        rows=sum(shard.rows for shard in stored),
        tokens=manifest.tokens(),
        text_bytes=sum(shard.text_bytes for shard in read),
        output_bytes=sum(file.size for file in files),
        left_out_rows=sum(shard.null_rows + shard.empty_rows for shard in read) if drops else 0,
        skipped_rows=tuple(skipped_rows),
        skipped_files=tuple(skipped_files),
        encoded_bytes=meter.counts["text_bytes"],
        seconds=meter.seconds(),
        timings=meter.timings(),
        null_rows=max(counts["null rows"], sum(shard.null_rows for shard in read)),
        dropped_rows={
            name.removeprefix(DROPPED): rows
            for name, rows in counts.items()
            if name.startswith(DROPPED)
        },
        warning=warning,
    )


def problems_of(manifest: Manifest) -> tuple[list[str], list[str]]:
    """The rows and the files that were skipped, each with its place and cause."""
    urls = {input.name: input.url for input in manifest.inputs if not input.coalesced}
    rows = []
    files = [f"{input.url}: {input.skipped}" for input in manifest.inputs if input.skipped]
    for shard in manifest.encoded():
        url = urls.get(shard.source)
        rows += [f"{url}, {problem}" if url else problem for problem in shard.skipped]
        for cause in (shard.damage or "").splitlines():
            files.append(f"{url}, in part {shard.part}: {cause}" if url else cause)
    return rows, files
