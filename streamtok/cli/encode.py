"""`streamtok encode`."""

import re
from typing import Annotated, Any

import typer

from ..errors import RESUME
from ..options.sizes import format_size
from .display import ProgressBar, printable, say

# The form of each such option's value, and the value that it has without one.
_OPTIONAL_VALUES = {
    "--ray": (r"auto|local|ray://.*|[^/]+:\d+", "local"),
    "--truncation": (r"true|false|longest_first|only_\w+|do_not_truncate", "true"),
    "--padding": (r"true|false|longest|max_length|do_not_pad", "true"),
}


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def _flag(name: str, help: str) -> Any:
    return typer.Option(f"--{name}", help=help)


def command(
    context: typer.Context,
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files, folders, patterns or URLs.")
    ],
    tokenizer: Annotated[str, _option("T", "A tokenizer.json(.gz), its folder, or a Hub id.")],
    output: Annotated[str, _option("DIR", "The folder or URL for the shards.")],
    workers: Annotated[int | None, _option("N", "Processes. Default: one for each core.")] = None,
    column: Annotated[str, _option("C", "The column to encode. Default: text.")] = "text",
    pair_column: Annotated[str | None, _option("C", "A second text to encode with it.")] = None,
    keep: Annotated[
        list[str] | None,
        _option("A,B", "Carry only these columns. The text alone is added to all the others."),
    ] = None,
    drop: Annotated[list[str] | None, _option("A,B", "Do not carry these columns.")] = None,
    whole_files: Annotated[
        bool, _flag("whole-files", "Take each .txt file as one document, not one a line.")
    ] = False,
    on_error: Annotated[
        str, _option("stop|skip", "What a bad file or row does. Default: stop.")
    ] = "stop",
    fields: Annotated[
        list[str] | None, _option("A,B", "What to compute. Default: input_ids,offset_mapping.")
    ] = None,
    offset_unit: Annotated[str, _option("char|byte", "Default: char.")] = "char",
    add_special_tokens: Annotated[
        bool, typer.Option(help="Apply the tokenizer's template.", show_default=False)
    ] = True,
    bos: Annotated[str | None, _option("TOKEN", "Begin each document with this, once.")] = None,
    eos: Annotated[str | None, _option("TOKEN", "End each document with this, once.")] = None,
    truncation: Annotated[
        str | None, _option("[STRATEGY]", "Cut at --max-length, or at the tokenizer's length.")
    ] = None,
    padding: Annotated[str | None, _option("[longest|max_length]", "Pad the rows.")] = None,
    max_length: Annotated[int | None, _option("N", "The length to truncate and pad to.")] = None,
    stride: Annotated[int, _option("N", "The overlap of overflowing rows.")] = 0,
    split_special_tokens: Annotated[
        bool, _flag("split-special-tokens", "Read special tokens in the text as plain text.")
    ] = False,
    exact_offsets: Annotated[
        bool, _flag("exact-offsets", "Give true offsets where tokenizers shifts them.")
    ] = False,
    format: Annotated[
        str, _option("F", "parquet (the default), arrow, megatron, datatrove or raw.")
    ] = "parquet",
    compression: Annotated[str | None, _option("zstd|none", "For parquet and arrow.")] = None,
    shard_size: Annotated[
        str | None, _option("SIZE", "Uncompressed input for each shard, such as 500MB.")
    ] = None,
    pack: Annotated[int | None, _option("N", "Pack documents into rows of N tokens.")] = None,
    pack_strategy: Annotated[
        str, _option("S", "concatenate (the default), or best-fit to keep documents whole.")
    ] = "concatenate",
    shuffle: Annotated[int | None, _option("SEED", "Mix the documents of all inputs.")] = None,
    join: Annotated[bool, _flag("join", "Make a single Megatron pair.")] = False,
    overwrite: Annotated[
        bool, _flag("overwrite", "Remove the shards of an earlier job, and start over.")
    ] = False,
    rank: Annotated[int | None, _option("R", "Do share R of --world-size, from 0.")] = None,
    world_size: Annotated[
        int | None, _option("N", "The number of runs that share the job.")
    ] = None,
    ray: Annotated[
        str | None, _option("[ADDRESS]", "Run on Ray. With no address, start it here.")
    ] = None,
    quiet: Annotated[bool, _flag("quiet", "Show no progress.")] = False,
) -> None:
    """Tokenize a corpus into shards. The same command finishes a job that was stopped."""
    from ..jobs.encode import encode_files
    from ..jobs.report import Progress

    options = {name: value for name, value in context.params.items() if name != "quiet"}
    for name, lists in (("keep", keep), ("drop", drop), ("fields", fields)):
        options[name] = ",".join(lists) if lists else None
    for name in ("truncation", "padding"):
        options[name] = {"true": True, "false": False}.get(
            str(options[name]).lower(), options[name]
        )

    def show(now: Progress) -> None:
        detail = f"{now.documents:,} rows, {format_size(now.text_bytes / now.seconds)}/s"
        bar.update(now.phase, now.fraction, detail)

    try:
        with ProgressBar(quiet) as bar:
            report = encode_files(**options, progress=show)
    except KeyboardInterrupt:
        say(f"Interrupted. {RESUME}")
        raise typer.Exit(130) from None
    print(printable(str(report)))


def fill_in_values(arguments: list[str]) -> list[str]:
    """Give each option whose value may be left out its value, since the parser needs one."""
    filled = list(arguments)
    for at, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""], strict=True)):
        if argument in _OPTIONAL_VALUES:
            values, default = _OPTIONAL_VALUES[argument]
            if not re.fullmatch(values, following, re.IGNORECASE):
                filled[at] = f"{argument}={default}"
    return filled
