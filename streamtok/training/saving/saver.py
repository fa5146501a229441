"""Checks where a tokenizer is to go before the work starts, and puts it there afterwards."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...corpus.interface import InputFile
from ...errors import InputError
from ...options import option
from ...storage.folder import storage_errors
from ...storage.redacting import clean
from ...text.stage.files import StrPath, write_text
from ...tokenizer import Tokenizer
from ...tokenizer.loaders.defaults import Defaults
from ...tokenizer.loaders.hub import CONFIG_NAME, JSON_NAMES
from .folder import StartSettings
from .id_map import id_map


@dataclass(frozen=True)
class SaveOptions:
    """The options that say where a trained or pruned tokenizer is written."""

    output: StrPath | None = option(
        None,
        "The tokenizer.json to write. A folder, or a name that ends in a slash, also gets the "
        "config and chat template that AutoTokenizer loads.",
        "PATH",
    )
    id_map: StrPath | None = option(
        None, "Write a JSON list here: for each new id, the old ids that spell it.", "FILE"
    )


class Saver:
    """Checks the output paths when it is made, before any work, and writes the result later."""

    def __init__(
        self,
        options: SaveOptions,
        start: Any,
        defaults: Defaults,
        inputs: Sequence[InputFile],
        *,
        may_replace: bool,
    ) -> None:
        """Check the output paths, and read the starting point's config if a folder is to get it.

        `start` is the starting tokenizer as the user named it, or None, and `defaults` are its own.
        With `may_replace`, an output that is a file may overwrite it.
        """
        self._output = output = _local(options.output, "the output")
        self._id_map = _local(options.id_map, "the id map")
        is_folder = output and (output.is_dir() or str(options.output).endswith(("/", os.sep)))
        files = [output] if output else []
        if output and is_folder:
            files = [output / JSON_NAMES[0], output / CONFIG_NAME]
        guarded = [] if may_replace and not is_folder else [*files]
        if self._id_map:
            if self._id_map.resolve() in map(Path.resolve, files):
                raise InputError(f"{self._id_map} is the output: choose another id_map")
            files.append(self._id_map)
            guarded.append(self._id_map)
        for file in guarded:
            is_in_start = file.name in (*JSON_NAMES, CONFIG_NAME) and _is_same(file.parent, start)
            if is_in_start or _is_same(file, start):
                raise InputError(f"{file} belongs to the starting point: choose another place")
        for file in files:
            _check_writable(file, inputs)
        self._settings = StartSettings.of(start, defaults) if is_folder else None
        if output and self._settings:
            self._settings.check(output)

    def save(self, new: Tokenizer, old: Tokenizer, pretty: bool = True) -> None:
        """Write the `new` tokenizer and its id map from the `old`, as far as the options ask."""
        if self._id_map:
            write_text(self._id_map, json.dumps(id_map(new, old), separators=(",", ":")) + "\n")
        if self._output and self._settings:
            self._settings.write(self._output, new, old, pretty)
        elif self._output:
            new.save(self._output, pretty)


def _is_same(path: Path, other: Any) -> bool:
    """Whether `other` is a path too, and both name one file or folder that exists."""
    if not isinstance(other, str | os.PathLike):
        return False
    return os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other)


def _local(path: StrPath | None, what: str) -> Path | None:
    """Return a path option as a `Path`, or None. A URL or an empty name is an `InputError`."""
    if path is None:
        return None
    if not os.fspath(path):
        raise InputError(f"the name of {what} is empty: give a path")
    if "://" in os.fspath(path):
        url = clean(os.fspath(path))
        raise InputError(f"{what} must be a local file, not {url}: save it, then copy it")
    return Path(path)


def _check_writable(path: Path, inputs: Sequence[InputFile]) -> None:
    """Create a file's folder. Raise `InputError` if the path is a folder, an input or read-only."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if path.exists() and any(_is_same(path, file.url) for file in inputs):
        raise InputError(f"{path} is one of the inputs: save the tokenizer elsewhere")
    with storage_errors(f"make the folder {path.parent}", "Choose another output"):
        path.parent.mkdir(parents=True, exist_ok=True)
    if not (path.exists() and os.access(path, os.W_OK)) and not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: choose a folder that you may write in")
