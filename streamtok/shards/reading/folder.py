"""A finished job's folder, as its manifest describes it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import accumulate
from multiprocessing.context import get_spawning_popen
from typing import TYPE_CHECKING, Any

from ...errors import InputError, JobError
from ...storage.access import Access
from ...storage.folder import Folder, storage_errors
from ...storage.redacting import clean
from ...text.stage.files import collector_paused
from .. import WriteOptions, format_named
from ..digests import digest
from ..formats.blocks import VERIFY, ShardFiles
from ..formats.interface import content_digest, stored_shards
from ..formats.labels import LABELS
from ..manifest import MANIFEST, TOKENIZER, Manifest, ShardFile
from ..records import load_manifest, read_records, record_name, saved_manifest
from .loss_columns import find_loss_columns, named_loss_columns

if TYPE_CHECKING:
    from ...tokenizer import Tokenizer

# The storage options, besides switches, that are sure to be no secret.
_PUBLIC_OPTIONS = {"endpoint_url", "region_name", "account_name", "project", "profile"}


class JobFolder:
    """The output of a finished job: its manifest, and its shards in order.

    `access` is None within a run, which applies its own.
    """

    def __init__(self, url: str | os.PathLike[str], access: Access | None) -> None:
        """Read the manifest, and work out where each shard's rows and tokens begin.

        Raises `InputError` unless the job is finished and has ids, and `JobError` if a local shard
        is missing or of the wrong size.
        """
        self.access, self.url = access, clean(os.fspath(url))
        with self.reading(), collector_paused():
            self.folder = Folder.at(url)
            self.url = self.folder.url
            self.manifest = manifest = finished_manifest(self.folder)
        if "input_ids" not in manifest.schema:
            raise InputError(f"{self.url} has no input_ids: encode it again, with that field")
        self.shards = stored_shards(manifest)
        self.first_rows = [0, *accumulate(shard.rows for shard in self.shards)]
        self.first_tokens = [0, *accumulate(shard.tokens for shard in self.shards)]
        self.rows, self.tokens = self.first_rows[-1], self.first_tokens[-1]
        self.format = format_named(manifest.format)
        self.write_options = write_options_of(manifest)
        self.pack = self.write_options.pack
        self.shows_rows = self.format.shows_rows(bool(self.pack))
        self.rows_are_documents = self.shows_rows and not self.pack
        self.padded = bool(manifest.options.get("padding"))
        self.best_fit = manifest.options.get("pack_strategy") == "best-fit"
        self.digest = content_digest(self.shards)
        if self.folder.local:
            self._check_present([file for shard in self.shards for file in shard.files])

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Apply the storage options, and turn a failure into an error that names the folder."""
        with self.access.applied() if self.access else nullcontext():  # noqa: SIM117
            with storage_errors(f"read {self.url}", "Fix that first"):
                yield

    def files(self, number: int) -> ShardFiles:
        """Return the files of the shard with this number."""
        return ShardFiles(self.folder, self.shards[number], self.access, (*self.manifest.schema,))

    @cached_property
    def loss_columns(self) -> tuple[str, ...]:
        """The names of the labels and loss masks that the shards store."""
        return find_loss_columns(self.manifest, self.files(0) if self.shards else None)

    def check_masks(self) -> None:
        """Raise `InputError` for a loss mask that does not have one value for each token."""
        for name in named_loss_columns(self.manifest):
            if name != LABELS and name not in self.loss_columns:
                raise InputError(
                    f"the column {name!r} of {self.url} does not have one value for each token, so "
                    "which are learned is not known: encode again, with it corrected or dropped"
                )

    def shard_version(self, number: int) -> str:
        """Return a digest of shard `number`: of its fingerprint and all its files' checksums."""
        shard = self.shards[number]
        return digest(shard.fingerprint, [file.sha256 for file in shard.all_files])

    def check_current(self, number: int) -> None:
        """Raise `JobError` if another job has replaced a shard since the folder was opened."""
        shard = self.shards[number]
        with self.reading():
            records = read_records(self.folder, [record_name(shard.key)])
        if any(record.files != shard.files for record in records):
            raise _changed(self.url)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The folder's copy of the tokenizer."""
        from ...tokenizer import Tokenizer

        return Tokenizer.from_buffer(self.tokenizer_json())

    def tokenizer_json(self) -> bytes:
        """Return the folder's tokenizer.json, or raise `JobError` if it is missing or changed."""
        with self.reading():
            stored = self.folder.read(TOKENIZER) or b""
        if not ShardFile(TOKENIZER, 0, self.manifest.tokenizer["sha256"]).matches(stored):
            raise JobError(f"{self.url}/{TOKENIZER} is missing or was changed. {VERIFY}")
        return stored

    def shares_tokenizer(self, other: JobFolder) -> bool:
        """Tell whether two folders were made with the same tokenizer.

        Neither its name, nor the layout of its file, nor how it cuts and pads rows matters.
        """
        if self.manifest.tokenizer["sha256"] == other.manifest.tokenizer["sha256"]:
            return True
        ignored = dict.fromkeys(("truncation", "padding"))
        ours, theirs = (json.loads(each.tokenizer.to_str()) | ignored for each in (self, other))
        return bool(ours == theirs)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the folder as its address and digest, to be opened again when unpickled.

        Secret storage options go only to a process that is being started.
        """
        access = self.access
        if access and get_spawning_popen() is None:
            access = Access(_without_secrets(access.storage_options or {}))
        return _reopen, (self.url, access, self.digest)

    def _check_present(self, files: list[ShardFile]) -> None:
        """Raise `JobError` if one of these local files is missing or not of its recorded size.

        That is better learned now than hours into training.
        """
        for name, size, _ in files:
            try:
                fault = os.stat(f"{self.url}/{name}").st_size != size and "is not as it was written"
            except OSError as error:
                fault = f"cannot be read ({error.strerror})"
            if fault:
                raise JobError(f"{self.url}/{name} {fault}. {VERIFY}")


def write_options_of(manifest: Manifest) -> WriteOptions:
    """Return the options that a job's shards were written with, as far as reading needs them."""
    options = manifest.options
    return WriteOptions(
        manifest.tokenizer["id_limit"], "", options.get("compression"), options.get("pack")
    )


def place_of(folder: Folder) -> str:
    """Return a folder's address with links resolved, which is the same for all its names."""
    return os.path.realpath(folder.url) if folder.local else folder.url


def finished_manifest(folder: Folder) -> Manifest:
    """Return a folder's manifest, or raise `InputError` unless it has a finished job."""
    manifest = saved_manifest(folder)
    if manifest is None and folder.exists(f"train/{MANIFEST}"):
        raise InputError(f"{folder.url} has a holdout: name its train or its validation folder")
    if manifest and not manifest.unfinished():
        return manifest
    manifest = load_manifest(folder)  # the last run may have ended before it saved it
    if left := manifest.unfinished():
        raise InputError(
            f"the job in {folder.url} is unfinished ({left[0]}): run its command again"
        )
    return manifest


def _reopen(url: str, access: Access | None, expected: str) -> JobFolder:
    """Open the folder at `url` again, or raise `JobError` if its content's digest has changed."""
    if (folder := JobFolder(url, access)).digest != expected:
        raise _changed(url)
    return folder


def _changed(url: str) -> JobError:
    """Return the error for a folder that was overwritten while it was open."""
    return JobError(f"another job has written to {url} since it was opened: open it again")


def _without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of fsspec's options that are sure to be no secret."""
    return {
        name: _without_secrets(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
        if isinstance(value, Mapping | bool) or (name in _PUBLIC_OPTIONS and "@" not in str(value))
    }
