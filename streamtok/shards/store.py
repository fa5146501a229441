"""Commits shards to the output folder."""

from __future__ import annotations

import json
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, cast

from ..errors import RESUME, JobError
from ..storage.folder import Folder, NewFile, storage_errors
from .manifest import MATCHES_SUFFIX, ORIGINS, SIDE, STAGED, Shard, ShardFile
from .origins import SUFFIX
from .records import record_name

OWNER = f"{SIDE}/owner"


@dataclass(frozen=True)
class Store:
    """Writes files to a job's folder, for as long as the folder belongs to that job.

    The folder's owner file names the job that it belongs to. A run checks it before each commit,
    which guards the folder where there are no locks, as on an object store.
    """

    folder: Folder
    scratch: str
    owner: str

    def write(self, name: str, data: bytes) -> None:
        """Write a file atomically, or raise `JobError` if the job no longer owns the folder."""
        self.check_owner()
        self.folder.write(name, data, self.scratch)

    def check_owner(self) -> None:
        """Raise `JobError` if the folder's owner file is gone, or names another job."""
        with storage_errors(f"read {self.folder.url}/{OWNER}", RESUME):
            owner = self.folder.read(OWNER)
        if owner is None:
            raise JobError(
                f"{self.folder.url}/{OWNER} is gone. Another run has cleared the folder, or this "
                "worker's machine does not share it: write to storage that all machines see"
            )
        if owner != self.owner.encode():
            raise JobError(
                f"another run, with other inputs or options, has taken over {self.folder.url}: "
                "choose another folder, or stop that run and use --overwrite"
            )


class NewShard(ExitStack):
    """The files of one shard. Leaving `with` drops them, unless `commit` was reached."""

    def __init__(self, store: Store, name: str, staged: bool) -> None:
        """Begin a shard with no files. A `staged` one awaits an exchange, and is not the user's."""
        super().__init__()
        self.name = name
        self._store = store
        self._staged = staged
        self._files: list[NewFile] = []

    def open(self, suffix: str) -> IO[bytes]:
        """Start the shard's file with this suffix, which stays invisible until `commit`.

        Files of a staged shard, and side files, go into their own subfolders.
        """
        place = f"{STAGED}/" if self._staged else f"{ORIGINS}/" if suffix == SUFFIX else ""
        if suffix == MATCHES_SUFFIX:  # it outlasts the staged files
            place = f"{ORIGINS}/"
        file = NewFile(self._store.folder, place + self.name + suffix, self._store.scratch)
        self._files.append(self.enter_context(file))
        return cast(IO[bytes], file)

    def commit(self, **facts: Any) -> Shard:
        """Write the shard's record, then make its files visible, and return the `Shard`.

        `facts` are its other fields. In this order, no file of ours is ever unrecorded.
        """
        for file in self._files:
            file.close()
        made = [ShardFile(file.name, file.size, file.sha256) for file in self._files]
        origins = next((file for file in made if file.name.endswith(SUFFIX)), None)
        matches = next((file for file in made if file.name.endswith(MATCHES_SUFFIX)), None)
        files = tuple(file for file in made if file not in (origins, matches))
        shard = Shard(name=self.name, files=files, origins=origins, matches=matches, **facts)
        self._store.write(record_name(shard.key), json.dumps(shard.to_json()).encode())
        for file in self._files:
            file.commit()
        return shard
