"""A job with a holdout is two jobs, each with one side's filter and folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..errors import InputError, StreamtokError
from ..shards.manifest import MANIFEST
from ..shards.records import read_manifest
from ..storage.folder import Folder
from .corpus_job import CorpusJob
from .launch import launch
from .meter import Progress
from .report import Report, combined
from .spec import JobSpec
from .steps.holdout import SIDES, Holdout


def launch_sides(
    make_spec: Callable[[Mapping[str, Any]], JobSpec],
    inputs: Any,
    output: str | os.PathLike[str],
    options: Mapping[str, Any],
    progress: Callable[[Progress], None] | None,
) -> Report:
    """Without a holdout there is one side, in the folder itself."""
    if options.get("holdout") is None:
        return launch(partial(_whole, make_spec, inputs), inputs, output, options, progress)

    def job(side: str, folder: Folder, options: Mapping[str, Any]) -> CorpusJob:
        if (whole := Folder.at(output)).exists(MANIFEST):
            raise InputError(
                f"{whole.url} holds a job without holdout: delete it, or choose another folder"
            )
        spec = make_spec(options)
        steps = (replace(s, side=side) if isinstance(s, Holdout) else s for s in spec.steps)
        return CorpusJob(replace(spec, steps=tuple(steps)), inputs, folder)

    def tell(done: int, now: Progress) -> None:
        if progress:
            progress(now._replace(fraction=(done + now.fraction) / len(SIDES)))

    reports = {}
    for done, side in enumerate(SIDES):
        # Overwriting the first side clears both, and the second then follows the first.
        own = {**options, "overwrite": False} if done else options
        folder, other = _below(output, side), _below(output, SIDES[1 - done])
        reports[side] = launch(partial(job, side), inputs, folder, own, partial(tell, done), other)
    return combined(reports)


def _whole(
    make_spec: Callable[[Mapping[str, Any]], JobSpec],
    inputs: Any,
    folder: Folder,
    options: Mapping[str, Any],
) -> CorpusJob:
    manifest = None
    with suppress(StreamtokError, OSError):  # that folder may be anything
        manifest = read_manifest(Folder(_below(folder.url, SIDES[0])))
    if manifest and "holdout" in manifest.options:
        raise InputError(
            f"{folder.url} holds a job with holdout={manifest.options['holdout']}: give that "
            "again, or delete it, or choose another folder"
        )
    return CorpusJob(make_spec(options), inputs, folder)


def _below(output: str | os.PathLike[str], side: str) -> str:
    """In a chain of URLs, the first has the path."""
    path, chained, rest = os.fspath(output).partition("::")
    return f"{path.rstrip('/')}/{side}{chained}{rest}" if path else path
