"""Local paths and fsspec URLs, and files that appear whole or not at all."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ..errors import InputError, JobError, StreamtokError


def locate(url: str | os.PathLike[str]) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the file system of a path or URL, and the absolute path within it."""
    url = os.fspath(url)
    if "://" not in url:
        path = LocalFileSystem._strip_protocol(url) or "/"
        # One file has one name here. Only the system knows where `..` leads from a link.
        if "/../" in f"{path}/":
            head, _, tail = f"{path}/".rpartition("/../")
            path = f"{os.path.realpath(f'{head}/..').rstrip('/')}/{tail}"
        return LocalFileSystem(), LocalFileSystem._strip_protocol(os.path.normpath(path)) or "/"
    try:
        fs, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        remedy = "pip install 'streamtok[s3]'" if url.startswith("s3") else str(error)
        raise InputError(f"{url} needs another package: {remedy}") from None
    except ValueError as error:
        raise InputError(f"cannot open {url}: {error}") from None
    return fs, path


def is_local(fs: fsspec.AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


def url_of(fs: fsspec.AbstractFileSystem, path: str) -> str:
    return path if is_local(fs) else str(fs.unstrip_protocol(path))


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
        return cls(url_of(*locate(url)))

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        return locate(self.url)[0]

    @property
    def local(self) -> bool:
        return "://" not in self.url

    @property
    def is_object_store(self) -> bool:
        """Such a store has no folders and no rename, but shows no upload until it is complete."""
        return bool(self.fs.async_impl) or self.url.startswith("hf://")

    def path(self, name: str = "") -> str:
        """The path within `fs` of this folder, or of a file in it."""
        root = locate(self.url)[1]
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
        fs, path = self.fs, self.path(subfolder)
        fs.invalidate_cache()
        try:
            entries = fs.ls(path, detail=True)
        except FileNotFoundError:
            return {}
        prefix = f"{subfolder}/" if subfolder else ""
        files = (entry for entry in entries if entry["type"] != "directory")
        return {prefix + file["name"].rpartition("/")[2]: file["size"] for file in files}

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        try:
            return bytes(self.fs.cat_file(self.path(name)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def checksum(self, name: str) -> str:
        """Return the SHA-256 of a file, as the manifest spells it."""
        digest = hashlib.sha256()
        with self.fs.open(self.path(name), "rb") as file:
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
        if not self.is_object_store:
            self.fs.makedirs(self.path(subfolder), exist_ok=True)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path(name))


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
        self._uploads = folder.is_object_store
        self._temporary = folder.path(f"{scratch}/{os.urandom(8).hex()}")
        with self._errors():
            if self._uploads:
                self._file: Any = folder.fs.open(folder.path(name), "wb", autocommit=False)
            else:
                self._file = folder.fs.open(self._temporary, "wb")

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, data: bytes | memoryview) -> None:
        self._digest.update(data)
        self.size += len(data)
        with self._errors():
            self._file.write(data)

    def close(self) -> None:
        """Make the content durable. An upload stays open, since some stores show a closed one."""
        with self._errors():
            if self._folder.local:
                self._file.flush()
                os.fsync(self._file.fileno())
            if not self._uploads:
                self._file.close()

    def commit(self) -> None:
        with self._errors():
            if self._uploads:
                self._file.close()
                self._file.commit()
            elif self._folder.local:
                os.replace(self._temporary, self._folder.path(self.name))
            else:
                self._folder.fs.mv(self._temporary, self._folder.path(self.name))
        self._committed = True

    def __enter__(self) -> NewFile:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._committed:
            return
        # Whatever stopped the writing may stop this too, and it is the error worth reporting.
        with suppress(Exception):
            if self._uploads:
                try:
                    self._file.discard()
                finally:
                    self._file.closed = True  # or its destructor would finish the upload
            else:
                try:
                    self._file.close()
                finally:
                    self._folder.fs.rm_file(self._temporary)

    def _errors(self) -> Any:
        remedy = "Mend that and run the same command again: finished shards are kept"
        return storage_errors(f"write {self._folder.url}/{self.name}", remedy)
