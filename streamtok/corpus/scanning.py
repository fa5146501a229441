"""Looks at every input before work starts: its columns, and where it can be divided."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import NamedTuple, cast

import pyarrow as pa

from ..errors import InputError
from .columns import Selection, unify
from .interface import BadFileError, InputFile, Kind, Layout, Problem
from .names import find_name, listed
from .opening import reading

SKIP_HINT = "To leave out what cannot be read, use --on-error skip"
_REMOTE_REQUESTS = 16


class Source(NamedTuple):
    file: InputFile
    layout: Layout


@dataclass(frozen=True)
class Corpus:
    sources: list[Source]
    selection: Selection
    schema: pa.Schema  # of the carried columns
    skip: bool  # whether bad files and rows are left out, or stop the work
    bad_files: list[Problem]


def kind_of(file: InputFile) -> Kind:
    return cast(Kind, import_module(f".{file.kind}", __package__))


def scan_corpus(
    files: list[InputFile],
    selection: Selection,
    *,
    part_size: int | None = None,
) -> Corpus:
    """Raise `InputError` for inputs that cannot be read, or cannot share one schema."""
    skip = selection.read.on_error == "skip"
    scan = partial(_scan, selection=selection, part_size=part_size)
    if len(files) > 1 and any("://" in file.url for file in files):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_REMOTE_REQUESTS) as threads:
            results = list(threads.map(scan, files))
    else:
        results = list(map(scan, files))
    sources = [result for result in results if isinstance(result, Source)]
    bad_files = [result for result in results if isinstance(result, Problem)]
    if bad_files and not (skip and sources):
        raise InputError(f"{bad_files[0]}. {SKIP_HINT}" if sources else str(bad_files[0]))
    schema = unify({source.file.url: source.layout.schema for source in sources})
    _check_named_columns(sources, selection)
    types = dict(zip(schema.names, schema.types, strict=True))
    return Corpus(sources, replace(selection, types=types), schema, skip, bad_files)


def _scan(file: InputFile, selection: Selection, part_size: int | None) -> Source | Problem:
    if file.dataset is None and "://" not in file.url and not os.path.isfile(file.url):
        return Problem(file.url, "", "it is a broken link, a pipe or a device: put a file there")
    try:
        with reading(file):
            return Source(file, kind_of(file).scan(file, selection, part_size))
    except BadFileError as error:
        return Problem(file.url, "", str(error))


def _check_named_columns(sources: list[Source], selection: Selection) -> None:
    """Refuse to keep or drop a column that no input has. JSON Lines may have any, further on."""
    if any(source.layout.present is None for source in sources):
        columns = [column for source in sources for column in source.layout.schema]
        filled = {column.name for column in columns if column.type != pa.null()}
        if unseen := [name for name in selection.kept_others if name not in filled]:
            warnings.warn(
                f"no input's first lines have a value for {listed(unseen)}: check that name",
                stacklevel=5,
            )
        return
    present = {name: None for source in sources for name in source.layout.present or ()}
    for option, names in (("keep", selection.keep), ("drop", selection.drop)):
        for name in names:
            if not any(find_name(name, [other]) for other in present):
                raise InputError(f"there is no column {name!r} to {option}: only {listed(present)}")
