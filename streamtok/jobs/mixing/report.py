"""The report of a mix: its totals, each source's share, and its warnings."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from ...options import counted, format_size
from ...shards.manifest import Manifest
from ...shards.reading.mix_sources import tokens_by_source
from ...shards.reading.weights import MANY_EPOCHS, repeat_warning
from ..report import Report
from .plan import MixPlan, SourceShare

_TOLERANCE = 0.001


@dataclass(frozen=True)
class MixReport(Report):
    """A job's report, with each source's part in the mix. `str` gives the summary."""

    sources: tuple[SourceShare, ...] = ()  # with the tokens that were taken so far

    @classmethod
    def of(cls, report: Report, plan: MixPlan, manifest: Manifest) -> MixReport:
        """Return the report with each source's share, and warnings of missed quotas or repeats."""
        taken = tokens_by_source(manifest)
        sources = tuple(share._replace(taken=taken[share.folder]) for share in plan.sources)
        misses = [
            f"{got.taken:,} tokens of {got.folder} instead of {wanted.taken:,}"
            for got, wanted in zip(sources, plan.sources, strict=True)
            if abs(got.taken - wanted.taken) > _TOLERANCE * wanted.taken
        ]
        warnings = [report.warning]
        if misses and report.complete:
            missed = ", and ".join(misses)
            warnings.append(f"whole documents give {missed}: more tokens would fit better")
        warnings += [
            repeat_warning(share.folder, share.epochs, bool(share.taken_before))
            for share in plan.sources
            if share.taken and share.epochs > MANY_EPOCHS
        ]
        dropped = Counter(report.dropped_rows)
        dropped["where"] += sum(share.dropped_rows for share in sources)
        warning = "; ".join(filter(None, warnings)) or None
        report = replace(report, warning=warning, dropped_rows=dict(+dropped))
        return cls(**vars(report), sources=sources)

    def __str__(self) -> str:
        """Return the summary: totals, each source's share and left-out rows, and any warning."""
        kept = f" ({self.kept_shards:,} kept from other runs)" if self.kept_shards else ""
        packed = f", from {counted(self.documents, 'document')}" * (self.documents != self.rows)
        lines = [
            f"{counted(self.rows, 'row')}, {counted(self.tokens, 'token')}{packed}",
            f"{counted(self.shards, 'shard')}{kept}, {format_size(self.output_bytes)}, "
            f"in {self.output}, after {self.seconds:.1f} s",
        ]
        total = sum(share.taken for share in self.sources) or 1
        for share in self.sources:
            if self.complete:
                lines.append(f"{share.taken / total:8.3%} from {share.folder}")
            if share.left_out_rows:
                rows = counted(share.left_out_rows, "null or empty row")
                lines.append(f"Left out {rows} of {share.folder}")
            if share.dropped_rows:
                rows = counted(share.dropped_rows, "row")
                lines.append(f"Dropped {rows} of {share.folder} by where")
        lines += self._token_lines()
        if self.warning:
            lines.append(f"Warning: {self.warning}")
        if not self.complete:
            lines.append(
                "Work is left: `streamtok status` says for which ranks. Or run without --rank"
            )
        return "\n".join(lines)
