"""Finds a job's inputs, among which the outputs of jobs may lie."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from ..corpus import Inputs, find_files, is_dataset
from ..corpus.finding.find import FindOptions
from ..corpus.interface import InputFile
from ..errors import InputError
from ..shards.manifest import SIDE
from ..shards.records import recorded_files
from ..storage.folder import Folder


@dataclass
class InputListing:
    """The files that `inputs` names. They are listed when that is first needed."""

    inputs: Any  # as `named_inputs` returns it
    options: FindOptions
    output: Folder | None
    whole_files: bool

    @cached_property
    def files(self) -> list[InputFile]:
        """The input files, without the shards of jobs. The first use lists them."""
        return find_inputs(self.inputs, self.options, self.output, self.whole_files).files

    @property
    def dataset_files(self) -> list[InputFile]:
        """A list of the one input if it is a dataset, and otherwise empty. It lists no folder."""
        return self.files if is_dataset(self.inputs) else []


def find_inputs(
    inputs: Any,
    options: FindOptions | None = None,
    output: Folder | None = None,
    whole_files: bool = False,
) -> Inputs:
    """Find the inputs' files, without the shards in `output` or of jobs in subfolders.

    Raises `InputError` if any other input lies in `output`.
    """
    options = options or FindOptions()
    if output is None:
        return find_files(inputs, options, lambda url: False, _shards_in, whole_files)
    shards = cache(partial(recorded_files, output))
    found = find_files(
        inputs,
        options,
        lambda url: output.holds(url) and os.path.basename(url) in shards(),
        _shards_in,
        whole_files,
    )
    for file in found.files:
        if file.dataset is None and output.holds(file.url):
            raise InputError(
                f"the input {file.url} is in the output folder, where readers would take it for a "
                "shard: choose another folder for the output"
            )
    return found


def _shards_in(folder: str, names: Collection[str] | None) -> Collection[str]:
    """Return the files that jobs have written to a folder, whose entries are `names` if known."""
    return recorded_files(Folder(folder)) if names is None or SIDE in names else ()


def named_inputs(inputs: Any) -> Any:
    """Return one path, or a collection or iterator of inputs, as a list, and all else as is.

    A list can be read twice. `find_inputs` judges anything else.
    """
    if isinstance(inputs, str | os.PathLike):
        return [inputs]
    several = isinstance(inputs, Collection | Iterator) and not isinstance(inputs, dict)
    return list(inputs) if several and not is_dataset(inputs) else inputs
