"""Finds a job's inputs, among which the outputs of jobs may lie."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import Any

from ..corpus import Inputs, find_files, is_dataset
from ..corpus.finding import FindOptions
from ..errors import InputError
from ..shards.manifest import SIDE
from ..shards.records import recorded_files
from ..storage.folder import Folder


def find_inputs(
    inputs: Any, options: FindOptions | None = None, output: Folder | None = None
) -> Inputs:
    """Leave out the shards of the `output` folder, and those of jobs in subfolders."""
    options = options or FindOptions()
    if output is None:
        return find_files(inputs, options, lambda url: False, _shards_in)
    shards = cache(partial(recorded_files, output))
    found = find_files(
        inputs,
        options,
        lambda url: output.holds(url) and os.path.basename(url) in shards(),
        _shards_in,
    )
    for file in found.files:
        if file.dataset is None and output.holds(file.url):
            raise InputError(
                f"the input {file.url} is in the output folder, where readers would take it for a "
                "shard: choose another folder for the output"
            )
    return found


def _shards_in(folder: str, names: Collection[str]) -> Collection[str]:
    return recorded_files(Folder(folder)) if SIDE in names else ()


def named_inputs(inputs: Any) -> Any:
    """Return names as a list, which can be read twice. `find_inputs` judges anything else."""
    if isinstance(inputs, str | os.PathLike):
        return [inputs]
    several = isinstance(inputs, Collection | Iterator) and not isinstance(inputs, dict)
    return list(inputs) if several and not is_dataset(inputs) else inputs
