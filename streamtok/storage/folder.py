"""Local paths and fsspec URLs, and files that appear whole or not at all."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from ..errors import InputError, JobError, StreamtokError
from .addresses import locate as locate
from .atomic import Draft
from .listing import tree_of

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem


def is_local(fs: AbstractFileSystem) -> bool:
    return "file" in fs.protocol


@contextmanager
def storage_errors(action: str, remedy: str) -> Iterator[None]:
    """Turn a file system's failure into a `JobError`. Remote ones raise types of their own."""
    try:
        yield
    except StreamtokError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise JobError(f"cannot {action}: {cause}. {remedy}") from error


@dataclass(frozen=True)
class Folder:
    """A folder, known by its URL alone, since a connection survives no fork."""

    url: str

    @classmethod
    def at(cls, url: str | os.PathLike[str]) -> Folder:
        if not os.fspath(url):
            raise InputError("the folder's name is empty: use . for the current one")
        tree, path = tree_of(os.fspath(url))
        return cls(tree.url(path))

    @property
    def fs(self) -> AbstractFileSystem:
        return locate(self.url)[0]

    @property
    def local(self) -> bool:
        return "://" not in self.url

    @property
    def is_object_store(self) -> bool:
        """Such a store has no folders and no rename, but shows no upload until it is complete."""
        return not self.local and (self.fs.async_impl or self.url.startswith("hf://"))

    def path(self, name: str = "") -> str:
        """The path within `fs` of this folder, or of a file in it."""
        root = self.url if self.local else locate(self.url)[1]
        return f"{root.rstrip('/')}/{name}" if name else root

    def holds(self, url: str) -> bool:
        """Tell whether the file at `url` is directly in this folder, by whatever links."""
        if self.local and "://" not in url:
            here = os.path.realpath(self.url)
            return here in (
                os.path.realpath(os.path.dirname(url)),
                os.path.dirname(os.path.realpath(url)),
            )
        return url.rpartition("/")[0] == self.url

    def sizes(self, subfolder: str = "") -> dict[str, int]:
        """The size of each file that is directly in a subfolder now, by its path from here."""
        try:
            entries = tree_of(self.url)[0].entries(self.path(subfolder))
        except FileNotFoundError:
            return {}
        prefix = f"{subfolder}/" if subfolder else ""
        files = (entry for entry in entries if not entry.is_folder)
        return {prefix + file.path.rpartition("/")[2]: file.size or 0 for file in files}

    def exists(self, name: str) -> bool:
        return tree_of(self.url)[0].entry(self.path(name)) is not None

    def open(self, name: str) -> IO[bytes]:
        """Open a file for reading."""
        return open(self.path(name), "rb") if self.local else self.fs.open(self.path(name), "rb")

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        try:
            return tree_of(self.url)[0].read(self.path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        return [self.read(name) for name in names]

    def read_ranges(
        self, names: Sequence[str], starts: Sequence[int], stops: Sequence[int]
    ) -> list[bytes]:
        """Return the bytes from each start to its stop, or to the file's end if that is sooner."""

        def read(name: str, start: int, stop: int) -> bytes:
            if not self.local:
                return bytes(self.fs.cat_file(self.path(name), start, stop))
            with self.open(name) as file:
                file.seek(start)
                return file.read(stop - start)

        return list(map(read, names, starts, stops))

    def checksum(self, name: str) -> str:
        """Return the SHA-256 of a file, in hexadecimal."""
        digest = hashlib.sha256()
        with self.open(name) as file:
            while chunk := file.read(1 << 22):
                digest.update(chunk)
        return digest.hexdigest()

    def write(self, name: str, data: bytes, scratch: str) -> None:
        """Replace a file in one step."""
        with NewFile(self, name, scratch) as file:
            file.write(data)
            file.close()
            file.commit()

    def create(self, name: str, data: bytes) -> None:
        """Write a file unless it exists. Of several runs that try at once, one succeeds."""
        with suppress(FileExistsError):
            if self.local:
                with open(self.path(name), "xb") as file:
                    file.write(data)
            else:
                self.fs.pipe_file(self.path(name), data, mode="create")

    def make(self, subfolder: str) -> None:
        if self.local:
            os.makedirs(self.path(subfolder), exist_ok=True)
        elif not self.is_object_store:
            self.fs.makedirs(self.path(subfolder), exist_ok=True)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (os.unlink if self.local else self.fs.rm_file)(self.path(name))


class _Upload:
    def __init__(self, folder: Folder, name: str, temporary: str) -> None:
        self._fs, self._target, self._temporary = folder.fs, folder.path(name), temporary
        self._in_place = folder.is_object_store
        if self._in_place:
            self._file = self._fs.open(self._target, "wb", autocommit=False)
        else:
            self._file = self._fs.open(temporary, "wb")

    def write(self, data: bytes | memoryview) -> None:
        self._file.write(data)

    def close(self) -> None:
        """An upload stays open, since some stores show a closed one."""
        if not self._in_place:
            self._file.close()

    def commit(self) -> None:
        if self._in_place:
            self._file.close()
            self._file.commit()
        else:
            self._fs.mv(self._temporary, self._target)

    def discard(self) -> None:
        with suppress(Exception):
            if self._in_place:
                try:
                    self._file.discard()
                finally:
                    self._file.closed = True  # or its destructor would finish the upload
            else:
                try:
                    self._file.close()
                finally:
                    self._fs.rm_file(self._temporary)


class NewFile:
    """A file that has its name only after `close` and `commit`. Leaving `with` earlier drops it.

    It is written in the subfolder `scratch` and renamed, or on an object store, uploaded in place.
    """

    def __init__(self, folder: Folder, name: str, scratch: str) -> None:
        self.name = name
        self.size = 0
        self._folder = folder
        self._digest = hashlib.sha256()
        self._committed = False
        temporary = folder.path(f"{scratch}/{os.urandom(8).hex()}")
        with self._errors():
            self._draft = (
                Draft(folder.path(name), temporary)
                if folder.local
                else _Upload(folder, name, temporary)
            )

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, data: bytes | memoryview) -> None:
        self._digest.update(data)
        self.size += len(data)
        with self._errors():
            self._draft.write(data)

    def close(self) -> None:
        """Make the content durable."""
        with self._errors():
            self._draft.close()

    def commit(self) -> None:
        with self._errors():
            self._draft.commit()
        self._committed = True

    def __enter__(self) -> NewFile:
        return self

    def __exit__(self, *failure: object) -> None:
        if not self._committed:
            self._draft.discard()

    def _errors(self) -> Any:
        remedy = "Fix that and run the same command again: finished shards are kept"
        return storage_errors(f"write {self._folder.url}/{self.name}", remedy)
