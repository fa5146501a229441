"""`encode_files`: a corpus in, shards of tokens out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..corpus.finding.find import FindOptions
from ..corpus.options import CarryOptions, ReadOptions
from ..options import build, taking
from .exchanges.join import Join
from .exchanges.shuffle import Shuffle
from .inputs import named_inputs
from .launch import RUN_OPTIONS
from .meter import Progress
from .output import OutputOptions
from .report import Report
from .sides import launch_sides
from .spec import Conventions, JobSpec, Sources
from .steps.chat import ChatEncoding
from .steps.encode import Encode
from .steps.holdout import Holdout
from .steps.limits import Limits
from .steps.pack import Pack
from .steps.transform import Transform
from .steps.where import Where

# In the order in which they run.
STEPS = [
    Holdout,
    Where,
    Transform,
    Encode,
    Limits,
]
EXCHANGES = [Shuffle, Join]
AFTER = [Pack]


_SOURCES = (FindOptions, ReadOptions, CarryOptions)
OPTIONS = (*_SOURCES, *STEPS, OutputOptions, *AFTER, *EXCHANGES, *RUN_OPTIONS)


@taking(*OPTIONS)
def encode_files(
    inputs: Any,
    output: str | os.PathLike[str],
    *,
    tokenizer: Any,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Report:
    """Tokenize a corpus into shards in the folder `output`, or finish a job that was stopped.

        report = encode_files("corpus/", "tokens/", tokenizer="tokenizer.json", eos="</s>")
        print(report.rows, report.tokens)

    `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
    `tokenizer` is what `streamtok.encoder` takes, but a job truncates and pads only when asked.
    `progress` is called as the work advances. The options are the flags of `streamtok encode`,
    and `transform`. `where` may also be an expression of `pyarrow.compute`.

    Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
    """
    make_spec = partial(spec_from_json, tokenizer=tokenizer)
    return launch_sides(make_spec, named_inputs(inputs), output, options, progress)


def spec_from_json(options: Mapping[str, Any], tokenizer: Any) -> JobSpec:
    """Undo `JobSpec.to_json`, whose result is the options of `encode_files`."""

    def parts(kinds: Iterable[Any]) -> tuple[Any, ...]:
        built = (build(kind, options) for kind in kinds)
        return tuple(replace(p, tokenizer=tokenizer) if isinstance(p, Encode) else p for p in built)

    sources = Sources(*parts(_SOURCES))
    if options.get("chat") and "column" not in options:
        sources = replace(sources, read=replace(sources.read, column=ChatEncoding.column))
    steps = parts(STEPS), parts(EXCHANGES), parts(AFTER)
    return JobSpec(sources, *steps, build(OutputOptions, options), build(Conventions, options))
