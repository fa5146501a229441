"""Writes and removes the files that describe a whole folder, such as a list of its shards.

They are there only while the job is finished, so that no reader takes a part for the whole. A
record of their checksums, which is written before them, tells them from files of the user's.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress

from ..errors import InputError
from ..storage.folder import Folder
from . import format_named
from .formats.card import CARD
from .manifest import OVERLAPS, SIDE, Manifest
from .store import Store

RECORD = f"{SIDE}/folder-files.json"
SIDES = ("train", "validation")

_VERSION = 1
# With this in a holdout's folder, `datasets` opens the two sides as one `DatasetDict`.
_SPLITS, _SPLITS_CONTENT = "dataset_dict.json", json.dumps({"splits": SIDES}).encode() + b"\n"


def refuse_foreign_folder_files(folder: Folder, manifest: Manifest) -> None:
    """Raise `InputError` if a file that no job wrote, such as state.json, has a name we need.

    The names are those of the files that describe the folder in the job's format. A README.md is
    let through.
    """
    if names := _wanted(manifest).keys() - {CARD}:
        # Looked for first, since another rank writes the record before the files.
        present = [name for name in sorted(names) if folder.exists(name)]
        recorded = _recorded(folder)
        for name in (name for name in present if name not in recorded):
            raise InputError(
                f"{folder.url}/{name} was not written by a job, and the {manifest.format} format "
                "needs that name: move it away, or choose another folder"
            )


def withdraw_folder_files(folder: Folder, upcoming: Manifest | None = None) -> None:
    """Remove the files that describe a whole folder. Call this before any shard changes.

    They stay if `upcoming`, the job that is about to use the folder, is finished and they are its
    own. A dataset card that the user has edited stays too. The table of overlaps is removed unless
    `upcoming` is finished.
    """
    if not upcoming or upcoming.unfinished():
        folder.remove(OVERLAPS)
    recorded = _recorded(folder)
    if recorded and upcoming and not upcoming.unfinished():
        checksums = {name: _checksum(data) for name, data in _wanted(upcoming).items()}
        if checksums == recorded:
            return
    for name, checksum in reversed(recorded.items()):
        # A card that the user has edited is theirs.
        if name != CARD or _checksum(folder.read(name)) == checksum:
            folder.remove(name)
    if recorded:
        if (whole := _holdout_around(folder)) and whole.read(_SPLITS) == _SPLITS_CONTENT:
            whole.remove(_SPLITS)
        folder.remove(RECORD)


def write_folder_files(store: Store, manifest: Manifest) -> None:
    """Write the files that describe a finished job's folder, if its format has any.

    A dataset card of the user's is not replaced. For a side of a holdout, the folder above also
    gets a dataset_dict.json.
    """
    if not (wanted := _wanted(manifest)):
        return
    folder = store.folder
    withdraw_folder_files(folder, manifest)
    files = {name: _checksum(data) for name, data in wanted.items()}
    store.write(RECORD, json.dumps({"version": _VERSION, "files": files}).encode())
    for name, data in wanted.items():
        present = folder.read(name)
        if present is None or (present != data and name != CARD):
            store.write(name, data)
    if "holdout" in manifest.options and (whole := _holdout_around(folder)):
        whole.create(_SPLITS, _SPLITS_CONTENT)


def faulty_folder_files(folder: Folder, manifest: Manifest) -> Iterator[tuple[str, bool]]:
    """Yield the name of each missing or altered file that describes a folder, and if it is missing.

    The dataset card is not checked, since readers do not need it.
    """
    wanted = _wanted(manifest)
    recorded = _recorded(folder) if wanted else {}
    for name, data in wanted.items():
        present = folder.read(name)
        if name != CARD and present != data and _checksum(present) != recorded.get(name):
            yield name, present is None


def _wanted(manifest: Manifest) -> dict[str, bytes]:
    """Return the content of each file that describes this job's folder, in the order of writing."""
    describe = format_named(manifest.format).folder_files
    return describe(manifest) if describe else {}


def _recorded(folder: Folder) -> dict[str, str]:
    """Return by name the checksums of the folder's descriptive files, as a job recorded them.

    A missing or damaged record gives none.
    """
    data = folder.read(RECORD) or b""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        files = json.loads(data)["files"].items()
        # These names get deleted, so they must not lead anywhere else.
        return {name: sum for name, sum in files if name[:1] != "." and not {*name} & {*"/\\"}}
    return {}


def _holdout_around(folder: Folder) -> Folder | None:
    """Return the parent folder if this one is named `train` or `validation`, or else None."""
    above, _, name = folder.url.rpartition("/")
    return Folder(above) if above and name in SIDES else None


def _checksum(data: bytes | None) -> str:
    """Return the SHA-256 of a file's content, or an empty string if there is no file."""
    return "" if data is None else hashlib.sha256(data).hexdigest()
