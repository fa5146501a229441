"""`streamtok count`."""

import json
from typing import Any

import click

from ..jobs.overlaps import counted_lines
from ..jobs.reports.count import OPTIONS, count
from ..options import counted, format_size
from ..pipeline.transform import Transform
from ..terminal import ProgressBar, printable
from . import arguments
from .flags import with_flags
from .help import GroupedCommand

_SKIPPED_SHOWN = 3
_FEW_INPUTS = 10


@click.command(cls=GroupedCommand)
@arguments.inputs
@arguments.tokenizer
@click.option("--sample", type=float, metavar="FRACTION", help="Estimate from this share.")
@click.option("--by-input", is_flag=True, help="List each input, even if there are over ten.")
@arguments.as_json
@arguments.quiet
@with_flags(*(kind for kind in OPTIONS if kind is not Transform))
def command(
    inputs: tuple[str, ...], by_input: bool, as_json: bool, quiet: bool, **options: Any
) -> None:
    """Count the documents, bytes and tokens of a corpus, and write nothing.

    Each INPUT is a file, a folder, a pattern or a URL.
    """
    with ProgressBar(quiet, "Listing the inputs") as bar:
        result = count(inputs, progress=lambda done: bar.update("Counting", done, ""), **options)
    print(json.dumps(result, indent=2) if as_json else printable(_table(result, by_input)))


def _table(result: dict[str, Any], by_input: bool) -> str:
    """Return the result of `count` as text: the totals, then notes on what was left out.

    Each input is listed too if there are at most ten, or with `by_input`.
    """
    inputs = result["inputs"]
    listed = inputs if by_input or len(inputs) <= _FEW_INPUTS else []
    total = "Total" if listed else f"Total of {len(inputs):,} inputs, which --by-input lists"
    rows = [("Documents", "Text", "Tokens", "Input")]
    entries: list[dict[str, Any]] = [*listed, {**result, "url": total}]
    for each in entries:
        tokens, error = f"{each['tokens']:,}", each.get("tokens_error", 0)
        if error != 0:
            tokens += " +/- ?" if error is None else f" +/- {error:,}"
        rows.append(
            (f"{each['documents']:,}", format_size(each["text_bytes"]), tokens, each["url"])
        )
    widths = [max(len(row[at]) for row in rows) for at in range(3)]
    lines = ["  ".join(map(str.rjust, row, [*widths, 0])) for row in rows]
    if result["sample"] is not None:
        lines.append("Estimated from a sample, with 95% intervals for the tokens")
        if result["tokens_error"] is None:
            lines.append("Too little of it has tokens to bound the error: take a larger one")
    for step, dropped in result["dropped_rows"].items():
        lines.append(f"Dropped {counted(dropped, 'row')} by {step}")
    lines += counted_lines(result)
    if skipped := result["skipped"]:
        lines.append(f"Skipped {len(skipped):,} of the rows or files, which --json lists")
        lines += [f"  {problem}" for problem in skipped[:_SKIPPED_SHOWN]]
    return "\n".join(lines)
