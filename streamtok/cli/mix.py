"""`streamtok mix`."""

from typing import Any

import click

from ..errors import RESUME, InputError
from ..jobs.mixing.mix import OPTIONS, mix
from ..jobs.mixing.plan import MixPlan
from ..jobs.scan.meter import Progress
from ..storage.redacting import clean
from ..terminal import ProgressBar, printable, say
from . import arguments
from .flags import with_flags
from .help import GroupedCommand
from .report_json import print_json, report_json, sources_json


@click.command(cls=GroupedCommand)
@click.argument("sources", nargs=-1, required=True, metavar="FOLDER=WEIGHT...")
@arguments.output_folder
@click.option("--dry-run", is_flag=True, help="Show the plan, and write nothing.")
@arguments.as_json
@arguments.quiet
@with_flags(*OPTIONS)
def command(
    sources: tuple[str, ...], output: str, dry_run: bool, as_json: bool, quiet: bool, **options: Any
) -> None:
    """Mix finished jobs by weight. The same command finishes a mix that was stopped.

    Each FOLDER is a job's output, as a path or URL. Its WEIGHT is its share of the tokens.
    """

    def show_plan(plan: MixPlan) -> None:
        """Print the plan (under --json, only in a dry run), and end the command in a dry run."""
        if not as_json:
            print(printable(str(plan)), flush=True)
        elif dry_run:
            print_json(sources_json(plan.sources))
        if dry_run:
            raise click.exceptions.Exit

    def show(now: Progress) -> None:
        """Update the bar with the mix's phase and its number of documents."""
        phase = "Reading" if now.phase == "Encoding" else now.phase
        bar.update(phase, now.fraction, f"{now.documents:,} documents")

    if dry_run and options.get("rank"):  # later ranks may leave the plan to the first
        options["rank"] = 0
    try:
        with ProgressBar(quiet) as bar:
            report = mix(_weights(sources), output, show_plan=show_plan, progress=show, **options)
    except KeyboardInterrupt:
        say(f"Interrupted. {RESUME}")
        raise click.exceptions.Exit(130) from None
    if as_json:
        print_json(report_json(report) | sources_json(report.sources))
    else:
        print(printable(str(report)))


def _weights(sources: tuple[str, ...]) -> dict[str, float]:
    """Return each folder's weight from arguments `FOLDER=WEIGHT`, or raise `InputError`."""
    weights = {}
    for source in sources:
        folder, _, weight = source.rpartition("=")
        if folder in weights:
            raise InputError(f"{clean(folder)} is named twice: give it one weight")
        try:
            weights[folder] = float(weight.removesuffix("%") if folder else "")
        except ValueError:
            raise InputError(f"{clean(source)} needs a weight, as in web=0.7") from None
    if len({source.endswith("%") for source in sources}) > 1:
        raise InputError("give all weights with %, or none")
    return weights
