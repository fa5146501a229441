"""What a mix tells its caller at its end."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from ...options import counted, format_size
from ...shards.manifest import Manifest
from ..report import Report
from .plan import MixPlan, SourceShare

_TOLERANCE = 0.001


@dataclass(frozen=True)
class MixReport(Report):
    sources: tuple[SourceShare, ...] = ()  # with the tokens that were taken so far

    @classmethod
    def of(cls, report: Report, plan: MixPlan, manifest: Manifest) -> MixReport:
        taken: Counter[str] = Counter()
        folders = {input.name: input.url.rpartition("/")[0] for input in manifest.inputs}
        for shard in manifest.encoded():
            taken[folders[shard.source]] += shard.tokens
        sources = tuple(share._replace(taken=taken[share.folder]) for share in plan.sources)
        misses = [
            f"{got.taken:,} tokens of {got.folder} instead of {wanted.taken:,}"
            for got, wanted in zip(sources, plan.sources, strict=True)
            if abs(got.taken - wanted.taken) > _TOLERANCE * wanted.taken
        ]
        if misses and report.complete:
            warning = f"whole documents give {', and '.join(misses)}: more tokens would fit better"
            report = replace(report, warning="; ".join(filter(None, [report.warning, warning])))
        return cls(**vars(report), sources=sources)

    def __str__(self) -> str:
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
        lines += self._token_lines()
        if not self.complete:
            lines.append(
                "Work is left: `streamtok status` says for which ranks. Or run without --rank"
            )
        return "\n".join(lines)
