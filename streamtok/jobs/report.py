"""What a job tells its caller at its end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

from ..errors import warn
from ..options import counted, format_size
from ..pipeline.counts import Counts
from ..shards import format_named
from ..shards.manifest import SIDE, Manifest
from ..storage.packed_list import PackedList
from .holdout import HOLDOUT, SIDES
from .overlaps import BenchmarkSummary, overlap_lines
from .scan.meter import Meter

_SKIPPED_SHOWN = 3
_SKIPPED_UNPACKED = 100_000
_SUMMED = (
    *("shards", "kept_shards", "documents", "rows", "left_out_rows", "null_rows", "added_rows"),
    *("tokens", "text_bytes", "output_bytes", "encoded_bytes"),
    *("rows_with_markers", "dropped_tokens", "masked_tokens"),
)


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
    skipped_rows: Sequence[str]  # a tuple, unless there are over 100,000
    skipped_files: tuple[str, ...]
    encoded_bytes: int  # the text that this run encoded
    seconds: float
    timings: Mapping[str, float] = field(default_factory=dict)  # this run's CPU seconds by stage
    null_rows: int = 0  # the rows without text, whether stored or left out
    dropped_rows: Mapping[str, int] = field(default_factory=dict)  # by step
    warning: str | None = None  # such as that the tokenizer does not fit the text
    added_rows: int = 0  # by steps such as a transform or a chunker
    rows_with_markers: int = 0  # those that mention the BOS or EOS, which is plain text there
    dropped_tokens: int = 0  # those of rows that were dropped for their length, or cut off
    sides: Mapping[str, Report] = field(default_factory=dict)  # of a job with a holdout
    added_by: tuple[str, ...] = ()  # the names of the steps that added rows
    limit: int | None = None  # the most input rows to read, in a trial
    run: Mapping[str, Any] = field(default_factory=dict)  # this run's record, as in the manifest
    overlaps: tuple[BenchmarkSummary, ...] = ()  # of each benchmark, once the job is complete
    masked_tokens: int = 0  # those that are not learned since they overlap a benchmark

    @property
    def speed(self) -> float:
        """The bytes of text that this run encoded, for each second that it ran."""
        return self.encoded_bytes / self.seconds

    def __str__(self) -> str:
        """Return the summary: totals, speed, the rows dropped or skipped, and any warning."""
        kept = f" ({self.kept_shards:,} kept from other runs)" if self.kept_shards else ""
        source = f"{counted(self.documents, 'document')}, " * (self.documents != self.rows)
        lines = [
            f"{counted(self.rows, 'row')}, {counted(self.tokens, 'token')}, "
            f"from {source}{format_size(self.text_bytes)} of text",
            f"{counted(self.shards, 'shard')}{kept}, {format_size(self.output_bytes)}, "
            f"in {self.output}",
            f"Encoded {format_size(self.encoded_bytes)} in {self.seconds:.1f} s, "
            f"at {format_size(self.speed)}/s with start-up"
            if self.encoded_bytes
            else f"Ran for {self.seconds:.1f} s, with no new text to encode",
        ]
        if self.encoded_bytes and self.timings:
            stages = (
                f"{stage} {seconds:.1f} s"
                for stage, seconds in self.timings.items()
                if stage != "wait"
            )
            lines.append(f"CPU time of all workers: {', '.join(stages)}")
        if self.limit:
            lines.append(f"A trial: --limit reads no more than {counted(self.limit, 'row')}")
        if self.left_out_rows:
            lines.append(f"Left out {counted(self.left_out_rows, 'null or empty row')}")
        elif self.null_rows:
            lines.append(f"Kept {counted(self.null_rows, 'null row')}, without text")
        for step, rows in self.dropped_rows.items():
            lines.append(f"Dropped {counted(rows, 'row')} by {step}")
        if self.added_rows:
            steps = " and ".join(self.added_by)
            lines.append(f"Added {counted(self.added_rows, 'row')} by {steps}")
        lines += self._token_lines()
        lines += overlap_lines(self.overlaps, self.masked_tokens)
        for name, side in self.sides.items():
            lines.append(
                f"In {name}/: {counted(side.rows, 'row')}, {counted(side.tokens, 'token')}"
            )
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

    def _token_lines(self) -> Iterator[str]:
        """Yield the summary's lines on dropped tokens, and on markers within texts."""
        if self.dropped_tokens:
            yield f"Dropped {counted(self.dropped_tokens, 'token')} for the length of their rows"
        if self.rows_with_markers:
            rows = counted(self.rows_with_markers, "row")
            yield f"Read the BOS or EOS as plain text in the middle of {rows}"


def make_report(
    url: str,
    manifest: Manifest,
    complete: bool,
    written: set[tuple[str, str]],
    warning: str | None,
    meter: Meter,
) -> Report:
    """Return the report on a folder. `written` holds the keys of the shards that this run made.

    It warns if the job is complete and steps have dropped every row.
    """
    read, counts = manifest.encoded(), Counts.from_json(manifest.counts())
    stored = sorted((shard for shard in manifest.outputs() if shard.files), key=lambda s: s.name)
    files = [file for shard in stored for file in shard.files]
    drops = format_named(manifest.format).is_stream or "pack" in manifest.options
    skipped_rows, skipped_files = problems_of(manifest)
    warnings = [warning]
    if complete and not stored and (emptied := _empty_warning(manifest, counts)):
        warn(emptied)
        warnings.append(emptied)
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
        skipped_rows=skipped_rows,
        skipped_files=tuple(skipped_files),
        encoded_bytes=sum(shard.text_bytes for shard in read if shard.key in written),
        seconds=meter.seconds(),
        timings=meter.timings(),
        null_rows=max(counts.null_rows, sum(shard.null_rows for shard in read)),
        dropped_rows=dict(counts.dropped),
        warning=". ".join(filter(None, warnings)) or None,
        added_rows=counts.added.total(),
        added_by=tuple(counts.added),
        rows_with_markers=counts.marker_rows,
        dropped_tokens=counts.lost_tokens,
        masked_tokens=counts.masked_tokens,
        limit=manifest.options.get("limit"),
    )


def combined(sides: Mapping[str, Report]) -> Report:
    """Return one report that adds up those of a holdout's sides, which it has in `sides`.

    Each side counts the other's rows as dropped. The sum does not, and has each document once.
    """

    def each(name: str) -> list[Any]:
        """Return every side's value of this member."""
        return [getattr(side, name) for side in sides.values()]

    first, *_, last = sides.values()
    totals: dict[str, Any] = {name: sum(each(name)) for name in _SUMMED}
    for name in ("files", "skipped_rows", "skipped_files", "added_by"):
        totals[name] = tuple(dict.fromkeys(chain(*each(name))))
    totals["dropped_rows"] = dict(sum(map(Counter, each("dropped_rows")), Counter[str]()))
    totals["documents"] -= totals["dropped_rows"].pop(HOLDOUT, 0)
    return replace(
        last,  # which has the time of the whole run
        output=first.output.replace(f"/{SIDES[0]}::", "::").removesuffix(f"/{SIDES[0]}"),
        complete=all(each("complete")),
        warning=". ".join(dict.fromkeys(filter(None, each("warning")))) or None,
        sides=sides,
        overlaps=tuple(a + b for a, b in zip(first.overlaps, last.overlaps, strict=False)),
        **totals,
    )


def _empty_warning(manifest: Manifest, counts: Counts) -> str | None:
    """Return a warning if steps dropped every row of the job, and otherwise None."""
    given = sum(shard.documents for shard in manifest.encoded()) + counts.added.total()
    if not (dropped := counts.dropped) or dropped.total() < given:
        return None
    side = manifest.options.get("holdout_side")
    return f"every row was dropped{f' from {side}' if side else ''}: check {' and '.join(dropped)}"


def problems_of(manifest: Manifest) -> tuple[Sequence[str], list[str]]:
    """Return the rows and the files that were skipped, each with its place and cause."""
    urls = {input.name: input.url for input in manifest.inputs if not input.coalesced}
    rows = PackedList(str)
    files = [f"{input.url}: {input.skipped}" for input in manifest.inputs if input.skipped]
    for shard in manifest.encoded():
        url = urls.get(shard.source)
        named = partial("{}, {}".format, url) if url else str
        rows.extend(PackedList.stored(named, shard.skipped, shard.more_skipped))
        for cause in (shard.damage or "").splitlines():
            files.append(f"{url}, in part {shard.part}: {cause}" if url else cause)
    return tuple(rows) if len(rows) <= _SKIPPED_UNPACKED else rows, files
