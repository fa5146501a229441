"""`streamtok train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..stage.fields import MAX_ID
from .display import ProgressBar, say


def command(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files, folders, patterns or URLs.")
    ],
    vocab_size: Annotated[
        int, typer.Option(min=1, max=MAX_ID, help="How many tokens to have in all.")
    ],
    output: Annotated[str, typer.Option(help="The tokenizer.json to write.")],
    like: Annotated[
        str | None, typer.Option(help="Keep this tokenizer's pipeline, with a new vocabulary.")
    ] = None,
    extend: Annotated[
        str | None, typer.Option(help="Keep this BPE tokenizer's ids, and add tokens.")
    ] = None,
    special_tokens: Annotated[
        list[str] | None, typer.Option(help="A special token to add. Repeat it for each one.")
    ] = None,
    min_frequency: Annotated[
        int, typer.Option(min=0, max=2**63, help="Merge no pair that is rarer.")
    ] = 0,
    max_token_length: Annotated[
        int | None, typer.Option(min=1, max=MAX_ID, help="Keep tokens shorter than this.")
    ] = None,
    limit_alphabet: Annotated[
        int | None, typer.Option(min=0, max=MAX_ID, help="Keep only this many characters.")
    ] = None,
    column: Annotated[str, typer.Option(help="The column that holds the text.")] = "text",
    whole_files: Annotated[
        bool, typer.Option("--whole-files", help="Read a .txt file as one row, not one a line.")
    ] = False,
    on_error: Annotated[str, typer.Option(help="At a bad row or file: stop or skip.")] = "stop",
    memory: Annotated[str, typer.Option(help="The budget of all workers together.")] = "2GB",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes that count; by default one a core.")
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(help="A folder that keeps the counts for later runs.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress or report.")] = False,
) -> None:
    """Train a tokenizer on a corpus, or extend one."""
    from ..training.job.train import train

    _check_output(output, inputs)
    reports: list[object] = []
    with ProgressBar(quiet) as bar:

        def show(stage: str, done: int, total: int | None) -> None:
            detail = f"{done:,} of {total:,}" if total else f"{done:,}"
            bar.update(stage, done / total if total else None, detail)

        tokenizer = train(
            inputs,
            vocab_size,
            like=like,
            extend=extend,
            special_tokens=special_tokens or None,
            min_frequency=min_frequency,
            max_token_length=max_token_length,
            limit_alphabet=limit_alphabet,
            column=column,
            whole_files=whole_files,
            on_error=on_error,
            memory=memory,
            workers=workers,
            checkpoint=checkpoint,
            quiet=True,
            on_progress=show,
            on_report=None if quiet else reports.append,
        )
    tokenizer.save(output)
    for report in reports:
        say(f"{report}\nSaved it as {output}")


def _check_output(name: str, inputs: list[str]) -> None:
    """Fail now, and not after hours of counting."""
    from ..jobs.inputs import find_inputs
    from ..storage.folder import storage_errors

    if "://" in name:
        raise InputError(f"the output must be a local file, not {name}: save it, then copy it")
    output = Path(name)
    if output.is_dir():
        raise InputError(f"{output} is a folder: name a file, such as {output / 'tokenizer.json'}")
    if output.exists() and (local := [path for path in inputs if "://" not in path]):
        for file in find_inputs(local).files:
            if os.path.exists(file.url) and output.samefile(file.url):
                raise InputError(f"{output} is one of the inputs: save the tokenizer elsewhere")
    with storage_errors(f"make the folder {output.parent}", "Choose another output"):
        output.parent.mkdir(parents=True, exist_ok=True)
    if not (output.exists() and os.access(output, os.W_OK)) and not os.access(
        output.parent, os.W_OK
    ):
        raise InputError(f"cannot write {output}: choose a folder that you may write in")
