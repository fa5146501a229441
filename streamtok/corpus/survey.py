"""Inspects every input before work starts, to learn its columns and where it can be divided."""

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
from .interface import BadFileError, FileBlock, InputFile, Layout, Problem, Section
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


class SurveyedFile(NamedTuple):
    """An input file, with the layout that its survey found."""

    file: InputFile
    layout: Layout


@dataclass(frozen=True)
class Corpus:
    """What a survey finds: the readable inputs, their shared schema, and the bad files."""

    sources: list[SurveyedFile]
    selection: Selection
    schema: pa.Schema  # of the carried columns
    skip: bool  # whether bad files and rows are left out, or stop the work
    bad_files: list[Problem]


class FormatReader(Protocol):
    """The functions of a module in `formats/`, which reads one kind of input."""

    def survey(self, file: InputFile, selection: Selection, part_size: int | None) -> Layout:
        """Return a file's columns and sections, for parts of about `part_size` bytes."""

    def blocks(
        self, file: InputFile, section: Section, columns: dict[str, str], selection: Selection
    ) -> Iterator[FileBlock]:
        """Yield the rows of one section in blocks. `columns` is that of the file's `Layout`."""


def kind_of(file: InputFile) -> FormatReader:
    """Return the module that reads this kind of file."""
    return _module(_reader_name(file))


def _reader_name(file: InputFile) -> str:
    """Return the name of the module in `formats/` that reads a file."""
    return "csv" if file.kind == "tsv" else file.kind


@cache
def _module(kind: str) -> FormatReader:
    """Import a module of `formats/`, so that only the readers in use cost start-up time."""
    return cast(FormatReader, import_module(f".formats.{kind}", __package__))


def survey_corpus(
    files: list[InputFile],
    selection: Selection,
    *,
    part_size: int | None = None,
) -> Corpus:
    """Scan the files, and return each one's layout with the schema that they share.

    Raises `InputError` if they cannot share a schema, or if an option names a column or a kind of
    file that none has. A file that cannot be read does so too, unless `on_error` is `skip` and some
    other can be.
    """
    skip = selection.read.on_error == "skip"
    _check_kind_options(files, selection)
    survey = partial(survey_file, selection=selection, part_size=part_size)
    if len(files) > 1 and any("://" in file.url for file in files):
        from concurrent.futures import ThreadPoolExecutor

        context = copy_context()  # the threads need its storage options and URL queries
        with ThreadPoolExecutor(_REMOTE_REQUESTS) as threads:
            try:
                surveys = threads.map(lambda file: context.copy().run(survey, file), files)
                sources, bad_files = _separated(surveys, skip)
            finally:
                threads.shutdown(cancel_futures=True)
    else:
        sources, bad_files = _separated(map(survey, files), skip)
    if bad_files and not (skip and sources):
        raise InputError(f"{bad_files[0]}. {SKIP_HINT}" if sources else str(bad_files[0]))
    schemas = {source.file.url: source.layout.schema for source in sources}
    schema = unify(schemas)
    check_named_columns(sources, selection)
    types = dict(zip(schema.names, schema.types, strict=True))
    origins = [(name, ORIGIN_TYPES[name]) for name in selection.origins]
    schema = pa.schema([*schema, *origins], shared_features(schemas))
    return Corpus(sources, replace(selection, types=types), schema, skip, bad_files)


def _separated(
    results: Iterable[SurveyedFile | Problem], skip: bool
) -> tuple[list[SurveyedFile], list[Problem]]:
    """Sort the results of surveys into two lists, and return them: readable files, and bad ones.

    Without `skip` it stops once the job is sure to fail, since a bad file can be slow to read.
    """
    sources: list[SurveyedFile] = []
    bad_files: list[Problem] = []
    for result in results:
        if isinstance(result, SurveyedFile):
            sources.append(result)
        else:
            bad_files.append(result)
        if not skip and len(bad_files) >= (1 if sources else _ENOUGH_BAD_FILES):
            break
    return sources, bad_files


def _check_kind_options(files: list[InputFile], selection: Selection) -> None:
    """Raise `InputError` if an option for one kind of file, such as `quoting`, fits no input."""
    for option, (kind, name, suffix) in _KIND_OPTIONS.items():
        if getattr(selection.read, option) and kind not in map(_reader_name, files):
            raise InputError(
                f"{option} is for {name}, and no input is that: leave it out, "
                f"or use --input-format {suffix}"
            )


def survey_file(
    file: InputFile, selection: Selection, part_size: int | None
) -> SurveyedFile | Problem:
    """Scan one file, and return its layout or the reason why it cannot be read."""
    if file.dataset is None and "://" not in file.url and not os.path.isfile(file.url):
        check_unchanged(file)
        return Problem(file.url, "", "it is a broken link, a pipe or a device: put a file there")
    try:
        with reading(file):
            return SurveyedFile(file, kind_of(file).survey(file, selection, part_size))
    except BadFileError as error:
        return Problem(file.url, "", str(error))
