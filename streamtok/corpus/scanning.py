"""Looks at every input before work starts: its columns, and where it can be divided."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import pyarrow as pa

from ..errors import InputError
from .columns import ORIGIN_TYPES, Selection
from .features import shared_features
from .interface import DOCUMENT_LIMIT, BadFileError, Block, InputFile, Layout, Problem, Section
from .names import folded, listed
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
    return cast(Kind, import_module(f".{kind}", __package__))


def scan_corpus(
    files: list[InputFile],
    selection: Selection,
    *,
    part_size: int | None = None,
) -> Corpus:
    """Raise `InputError` for inputs that cannot be read, or cannot share one schema."""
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
    _check_named_columns(sources, selection)
    _check_needed_columns(sources, selection)
    types = dict(zip(schema.names, schema.types, strict=True))
    origins = [(name, ORIGIN_TYPES[name]) for name in selection.origins]
    schema = pa.schema([*schema, *origins], shared_features(schemas))
    return Corpus(sources, replace(selection, types=types), schema, skip, bad_files)


def _sorted(results: Iterable[Source | Problem], skip: bool) -> tuple[list[Source], list[Problem]]:
    """Stop early where the job will: it takes long to learn that no line of a file has a field."""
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


def _check_needed_columns(sources: list[Source], selection: Selection) -> None:
    """JSON has no schema, so it is searched: about a GiB in all, and the start of every file."""
    if not selection.needs or not sources:
        return
    tables = [layout for _, layout in sources if layout.present is not None]
    had = {folded(name) for layout in tables for name in layout.columns.values()}
    had.update(map(folded, (*selection.texts, *selection.origins)))
    missing = [name for name in selection.needs if folded(name) not in had]
    known = listed({name: None for layout in tables for name in layout.present or ()})
    others = [source for source in sources if source.layout.present is None]
    for file, layout in others:
        if missing:
            from .jsonl import absent

            with suppress(BadFileError), reading(file):  # the job meets that fault again
                limit = DOCUMENT_LIMIT // len(others)
                missing, fields = absent(file, layout.sections[0].form, missing, limit)
                known = known or fields
    if missing:
        scope = " (JSON is searched for a GiB)" * (sum(f.size for f, _ in others) > DOCUMENT_LIMIT)
        raise InputError(f"no input has a column {missing[0]!r}{scope}. There are: {known}")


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
    known = {*present, *map(folded, present)}
    for option, names in (("keep", selection.keep), ("drop", selection.drop)):
        for name in names:
            if name not in known and name.casefold() not in known:
                raise InputError(f"there is no column {name!r} to {option}: only {listed(present)}")
