"""Reads a folder's manifest, of any version, and the records of its shards."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..storage.folder import Folder
from . import migrations
from .digests import digest
from .manifest import MANIFEST, RECORDS, RUNS, VERSION, Input, Manifest, Shard

_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
_CURRENT = f'{{\n"version": {VERSION},'.encode()
_HEAD_END = b',\n"inputs": [\n'


class DamagedManifestError(InputError):
    """The manifest is not what any version of streamtok writes."""


def record_name(key: tuple[str, str]) -> str:
    """Return the path in a job's folder of the record of the shard with this key."""
    return f"{RECORDS}/{digest(*key)}.json"


def load_manifest(folder: Folder) -> Manifest:
    """Return a folder's manifest with only its current shards; `InputError` if it has none.

    A shard is current if it belongs to the job's present inputs and options.
    """
    if (manifest := read_manifest(folder)) is None:
        raise no_job_in(folder)
    manifest.shards = manifest.current(manifest.shards)
    return manifest


def no_job_in(folder: Folder) -> InputError:
    """Return the `InputError` for a folder with no manifest, naming the sides of a holdout."""
    url = folder.url
    if folder.exists(f"train/{MANIFEST}"):
        return InputError(f"{url} has two sides: name {url}/train or {url}/validation")
    return InputError(f"{url} has no {MANIFEST}: name a folder that a job has written")


def read_manifest(folder: Folder) -> Manifest | None:
    """Return a folder's manifest with the shards recorded since it was saved, or None if absent.

    Shards that are no longer current are included.
    """
    if manifest := saved_manifest(folder):
        known = {record_name(shard.key) for shard in manifest.shards}
        manifest.add(read_records(folder, folder.sizes(RECORDS).keys() - known))
    return manifest


def saved_manifest(folder: Folder, head_only: bool = False) -> Manifest | None:
    """Return the manifest as a run last saved it, in one request, or None if there is none.

    With `head_only`, the long lists of inputs and shards need not be parsed, and may be empty.
    Raises `InputError` if it is damaged, or of an unknown version.
    """
    if (data := folder.read(MANIFEST)) is None:
        return None
    if head_only and data.startswith(_CURRENT) and (end := data.find(_HEAD_END)) >= 0:
        data = data[:end] + b', "inputs": [], "shards": []}'
    try:
        content = json.loads(data)
        version = content.pop("version")
        manifest = _parse(content, version) if version in range(1, VERSION + 1) else None
    except _MALFORMED as error:
        raise DamagedManifestError(
            f"{folder.url}/{MANIFEST} is damaged ({error!r}): encode again with --overwrite"
        ) from None
    if manifest is None:
        raise InputError(
            f"{folder.url}/{MANIFEST} has version {version!r}, and this streamtok reads up to "
            f"version {VERSION}: upgrade streamtok"
        )
    return manifest


def read_records(folder: Folder, names: Iterable[str] | None = None) -> list[Shard]:
    """Return the shards in these record files, or in all. Missing and damaged ones are skipped."""
    shards = []
    for data in folder.read_many(list(folder.sizes(RECORDS) if names is None else names)):
        if data is not None:
            with suppress(*_MALFORMED):
                shards.append(Shard.from_json(json.loads(data)))
    return shards


def read_runs(folder: Folder, identity: str) -> list[dict[str, Any]]:
    """Return the record of each run of the job with this identity, in the order of their start."""
    runs = []
    for data in folder.read_many(sorted(folder.sizes(RUNS))):
        with suppress(*_MALFORMED):
            if (run := json.loads(data or b"")).pop("identity") == identity:
                runs.append(run)
    return runs


def recorded_files(folder: Folder) -> set[str]:
    """Return the names of the shard files that the folder's records list, without side files."""
    return {file.name for shard in read_records(folder) for file in shard.files}


def _parse(content: dict[str, Any], version: int) -> Manifest:
    """Build a `Manifest` from its parsed JSON of this version, upgrading `content` in place."""
    migrations.upgrade(content, version)
    content["inputs"] = [Input(**input) for input in content["inputs"]]
    content["shards"] = [Shard.from_json(shard) for shard in content["shards"]]
    return Manifest(**content)
