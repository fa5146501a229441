"""The error for files that may or may not be data, with a remedy for each reason."""

from __future__ import annotations

import shlex

from ...errors import InputError
from ..file_kinds import KNOWN_KINDS
from ..names import listed_files
from .peeking import likely_format
from .strays import Found, Why
from .walking import Listed

_NAME_IT = "name it as a further input (many, by a quoted pattern of their own)"
_PROBLEMS = {
    Why.NOTE: "may be notes, and not data",
    Why.HIDDEN: "is hidden, but looks like data",
    Why.UNLISTED: "is in a saved dataset's folder, but not in its state.json",
    Why.NO_CONFIG: "is in no config of the dataset card",
    Why.NO_SPLIT: "is in no split, and may be training data",
}


def refuse_doubts(found: list[Found]) -> None:
    """Raise `InputError` if any doubted file remains that no input reads as data."""
    doubts = [doubt for each in found for doubt in each.doubts]
    read = {file.real for each in found for file in each.data} if doubts else set()
    by_reason: dict[Why, list[Listed]] = {}
    for file, why in doubts:
        if file.real not in read:
            by_reason.setdefault(why, []).append(file)
    if by_reason:
        raise InputError(". ".join(_sentences(*each, bool(read)) for each in by_reason.items()))


def _sentences(why: Why, files: list[Listed], has_data: bool) -> str:
    """Return the message for files that are doubted for one reason, with the remedies.

    It suggests `--exclude` only if `has_data`: if other files would be left to read.
    """
    names = listed_files(file.url for file in files)
    subject = names if len(files) == 1 else f"each of {names}"
    if why is Why.UNKNOWN_KIND:
        problem = f"the name of {subject} does not tell its kind"
        remedy = _to_read(files[0])
    else:
        problem, remedy = f"{subject} {_PROBLEMS[why]}", _NAME_IT
    leave = f". To leave it out, add --exclude {_pattern_for(files)}" if has_data else ""
    return f"{problem}. To read it, {remedy}{leave}"


def _to_read(file: Listed) -> str:
    """Return advice on how to read a file of unknown kind, judging by its first bytes."""
    kind = likely_format(file)
    if file.suffix == "zip":
        return "unpack it, or name its files as in 'zip://*.txt::all.zip'"
    if kind is None:
        return f"unpack or convert it, or name its kind with --input-format: {KNOWN_KINDS}"
    if kind == "txt":
        return "add --whole-files for a document a file, or --input-format txt for one a line"
    return f"add --input-format {kind}, which then holds for all inputs"


def _pattern_for(files: list[Listed]) -> str:
    """Return the `--exclude` argument to suggest: the files' common name, or a placeholder."""
    one = len({file.name for file in files}) == 1 and files[0].name.isprintable()
    return shlex.quote(files[0].name) if one else "PATTERN"
