"""Looks at every input before work starts: its columns, and where it can be divided."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import pyarrow as pa

from ..errors import InputError
from .columns import ORIGIN_TYPES, Selection
from .features import shared_features
from .interface import BadFileError, Block, InputFile, Layout, Problem, Section
from .named_columns import check_named_columns
from .opening import check_unchanged, reading
from .schemas import unify

SKIP_HINT = "To leave out what cannot be read, use --on-error skip"
_REMOTE_REQUESTS = 16
_ENOUGH_BAD_FILES = 8
_KIND_OPTIONS = {
    "separator": ("text", "plain text", "txt"),
    "quoting": ("csv", "CSV", "csv"),
    "column_names": ("csv", "CSV", "csv"),
}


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


class Kind(Protocol):
    """A module that reads one kind of input."""

    def scan(self, file: InputFile, selection: Selection, part_size: int | None) -> Layout: ...

    def blocks(
        self, file: InputFile, section: Section, columns: dict[str, str], selection: Selection
    ) -> Iterator[Block]: ...


def kind_of(file: InputFile) -> Kind:
    return _module(_reader_name(file))


def _reader_name(file: InputFile) -> str:
    return "csv" if file.kind == "tsv" else file.kind


@cache
def _module(kind: str) -> Kind:
    return cast(Kind, import_module(f".formats.{kind}", __package__))


def scan_corpus(
    files: list[InputFile],
    selection: Selection,
    *,
    part_size: int | None = None,
) -> Corpus:
    """Return each input's layout, and the schema that they share.

    Raises `InputError` for inputs that cannot be read, or cannot share one.
    """
    skip = selection.read.on_error == "skip"
    _check_kind_options(files, selection)
    scan = partial(_scan, selection=selection, part_size=part_size)
    if len(files) > 1 and any("://" in file.url for file in files):
        from concurrent.futures import ThreadPoolExecutor

        context = copy_context()  # it has the URLs' queries
        with ThreadPoolExecutor(_REMOTE_REQUESTS) as threads:
            try:
                scans = threads.map(lambda file: context.copy().run(scan, file), files)
                sources, bad_files = _sorted(scans, skip)
            finally:
                threads.shutdown(cancel_futures=True)
    else:
        sources, bad_files = _sorted(map(scan, files), skip)
    if bad_files and not (skip and sources):
        raise InputError(f"{bad_files[0]}. {SKIP_HINT}" if sources else str(bad_files[0]))
    schemas = {source.file.url: source.layout.schema for source in sources}
    schema = unify(schemas)
    check_named_columns(sources, selection)
    types = dict(zip(schema.names, schema.types, strict=True))
    origins = [(name, ORIGIN_TYPES[name]) for name in selection.origins]
    schema = pa.schema([*schema, *origins], shared_features(schemas))
    return Corpus(sources, replace(selection, types=types), schema, skip, bad_files)


def _sorted(results: Iterable[Source | Problem], skip: bool) -> tuple[list[Source], list[Problem]]:
    """Part the readable inputs from the bad ones.

    It stops early where the job will: it takes long to learn that no line of a file has a field.
    """
    sources: list[Source] = []
    bad_files: list[Problem] = []
    for result in results:
        if isinstance(result, Source):
            sources.append(result)
        else:
            bad_files.append(result)
        if not skip and len(bad_files) >= (1 if sources else _ENOUGH_BAD_FILES):
            break
    return sources, bad_files


def _check_kind_options(files: list[InputFile], selection: Selection) -> None:
    for option, (kind, name, suffix) in _KIND_OPTIONS.items():
        if getattr(selection.read, option) and kind not in map(_reader_name, files):
            raise InputError(
                f"{option} is for {name}, and no input is that: leave it out, "
                f"or use --input-format {suffix}"
            )


def _scan(file: InputFile, selection: Selection, part_size: int | None) -> Source | Problem:
    if file.dataset is None and "://" not in file.url and not os.path.isfile(file.url):
        check_unchanged(file)
        return Problem(file.url, "", "it is a broken link, a pipe or a device: put a file there")
    try:
        with reading(file):
            return Source(file, kind_of(file).scan(file, selection, part_size))
    except BadFileError as error:
        return Problem(file.url, "", str(error))
