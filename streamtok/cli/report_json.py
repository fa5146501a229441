"""What `encode --json` and `mix --json` print. `docs/jobs.md` has the keys."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from ..jobs.report import Report

if TYPE_CHECKING:
    from ..jobs.mixing.plan import SourceShare

VERSION = 1

# These are a stored format, so a new member of `Report` is not printed until it is named here.
_KEYS = (
    *("output", "complete", "limit", "files", "shards", "kept_shards", "output_bytes"),
    *("documents", "rows", "tokens", "text_bytes", "encoded_bytes"),
    *("null_rows", "left_out_rows", "added_rows", "dropped_rows", "dropped_tokens"),
    *("rows_with_markers", "masked_tokens", "skipped_files", "warning", "timings", "run"),
)


def report_json(report: Report) -> dict[str, Any]:
    """Return a run's report as the dict that `--json` prints, with each side of a holdout."""
    return {
        "version": VERSION,
        **{key: getattr(report, key) for key in _KEYS},
        "skipped_rows": [*report.skipped_rows],
        "overlaps": [each.to_json() for each in report.overlaps],
        "sides": {name: report_json(side) for name, side in report.sides.items()},
    }


def sources_json(shares: tuple[SourceShare, ...]) -> dict[str, Any]:
    """Return the figures of a mix's sources as a dict for `--json`. A dry run has no others."""
    sources = [share._asdict() | {"epochs": share.epochs} for share in shares]
    return {"version": VERSION, "sources": sources}


def print_json(figures: dict[str, Any]) -> None:
    """Print the figures as one JSON object, in ASCII."""
    print(json.dumps(figures, indent=2), flush=True)
