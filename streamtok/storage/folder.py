"""A local or remote folder, and atomic writes of the files in it."""

from __future__ import annotations

import errno
import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from ..errors import InputError
from .addresses import locate as locate
from .addresses import split_caches
from .atomic import Draft, create_new
from .download import Download
from .failures import is_missing, is_transient, retried, status_of
from .failures import storage_errors as storage_errors
from .listing import LocalTree, Tree, tree_of
from .remote import concurrently
from .upload import S3Upload, Upload

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_ELSEWHERE = "write to a local folder or a bucket"
# Why a job cannot write its output to each of these schemes.
_UNFIT = {
    "hf": f"each write there is a commit, and commits are rate-limited: {_ELSEWHERE}, "
    "and publish that with `hf upload --repo-type dataset OWNER/NAME FOLDER`",
    **dict.fromkeys(
        ("http", "https", "git", "github", "gist", "data", "reference"),
        f"it can only be read: {_ELSEWHERE}",
    ),
    **dict.fromkeys(
        ("zip", "tar", "libarchive"), f"an archive cannot replace a file: {_ELSEWHERE}"
    ),
}


@dataclass(frozen=True)
class Folder:
    """A local or remote folder. It holds only its URL, since connections do not survive a fork."""

    url: str

    @classmethod
    def at(cls, url: str | os.PathLike[str]) -> Folder:
        """Return the folder at a user's path or URL, normalized and without secrets.

        Raises `InputError` for an empty name.
        """
        if not os.fspath(url):
            raise InputError("the folder's name is empty: use . for the current one")
        # A cache would hide what other runs write.
        tree, path = tree_of(split_caches(os.fspath(url))[1])
        return cls(tree.url(path.rstrip("/") or path))

    @property
    def fs(self) -> AbstractFileSystem:
        """The fsspec file system that holds the folder."""
        return locate(self.url)[0]

    @property
    def local(self) -> bool:
        """Whether the folder has a local path, and not a URL."""
        return "://" not in self.url

    @property
    def is_object_store(self) -> bool:
        """Whether this is a bucket: no folders and no rename, but uploads appear atomically."""
        return not self.local and retried(lambda: bool(self.fs.async_impl))

    def check_writable(self) -> None:
        """Raise `InputError` for a store that cannot hold a job's output, such as the Hub."""
        if not self.local and (reason := _UNFIT.get(self.url.partition("://")[0])):
            raise InputError(f"{self.url} cannot hold a job's output, since {reason}")

    def path(self, name: str = "") -> str:
        """Return the path within `fs` of the file `name` in this folder, or of the folder."""
        root = self.url if self.local else tree_of(self.url)[1]
        return f"{root.rstrip('/')}/{name}" if name else root

    def holds(self, url: str) -> bool:
        """Whether the file at `url` is directly in this folder, following symbolic links."""
        folder, _, name = url.rpartition("/")
        if not self.local or "://" in url:
            return folder == self.url
        if folder not in self._held:
            self._held[folder] = _held_names(os.path.realpath(self.url), folder or "/")
        return (names := self._held[folder]) is None or name in names

    @cached_property
    def _held(self) -> dict[str, set[str] | None]:
        """The cache of `holds`: the result of `_held_names` for each other folder."""
        return {}

    def __reduce__(self) -> tuple[type[Folder], tuple[str]]:
        """Pickle the folder as its URL alone."""
        return Folder, (self.url,)

    def sizes(self, subfolder: str = "") -> dict[str, int]:
        """Return the size of each file directly in a subfolder, by its path from this folder."""
        entries = self._tree.entries(self.path(subfolder))
        prefix = f"{subfolder}/" if subfolder else ""
        files = (entry for entry in entries if not entry.is_folder)
        return {prefix + file.name: file.size or 0 for file in files}

    def exists(self, name: str) -> bool:
        """Whether there is a file or subfolder at this path below the folder."""
        return self._tree.entry(self.path(name)) is not None

    def open(self, name: str) -> IO[bytes]:
        """Open a file for reading bytes, or raise `FileNotFoundError`."""
        if self.local:
            return open(self.path(name), "rb")
        url = self._url_of(name)
        if (entry := self._tree.entry(self.path(name))) is None:
            raise FileNotFoundError(f"there is no file {url}")
        return io.BufferedReader(Download(url, entry.size or 0, entry.version, stream=True))

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        try:
            return self._tree.read(self.path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        """Return each file's content, or None for a missing one. Remote reads are concurrent."""
        return concurrently(self.read, names, not self.local)

    def read_ranges(
        self, names: Sequence[str], starts: Sequence[int], stops: Sequence[int]
    ) -> list[bytes]:
        """Return one byte range of each named file, cut short if the file ends sooner."""
        ranges = zip(map(self.path, names), starts, stops, strict=True)
        read = self._tree.read
        return concurrently(lambda each: read(*each), ranges, not self.local)

    def checksum(self, name: str) -> str:
        """Return the SHA-256 of a file, in hexadecimal."""
        digest = hashlib.sha256()
        with self.open(name) as file:
            while chunk := file.read(1 << 22):
                digest.update(chunk)
        return digest.hexdigest()

    def write(self, name: str, data: bytes, scratch: str) -> None:
        """Write or replace a file atomically, using the subfolder `scratch` for the draft."""
        with NewFile(self, name, scratch) as file:
            file.skip_checksum()
            file.write(data)
            file.close()
            file.commit()

    def create(self, name: str, data: bytes) -> None:
        """Write a file unless it exists. Of several runs that try at once, one succeeds.

        The others get no error. On a store without conditional writes, the last of them wins.
        """
        if self.local:
            create_new(self.path(name), data)
            return
        fs, path = self.fs, self.path(name)
        try:
            retried(lambda: fs.pipe_file(path, data, mode="create"))
        except OSError as error:
            if status_of(error) == 501 or error.errno == errno.ENOSYS:
                # This store has no conditional writes, so the last writer wins. Callers read the
                # file back to learn which run that was.
                if not self.exists(name):
                    retried(lambda: fs.pipe_file(path, data))
            elif not isinstance(error, FileExistsError) and status_of(error) != 412:
                raise

    def make(self, subfolder: str) -> None:
        """Create a subfolder and its parents, unless they exist or the store has no folders."""
        self.check_writable()
        if self.local:
            os.makedirs(self.path(subfolder), exist_ok=True)
        elif not self.is_object_store:
            retried(lambda: self.fs.makedirs(self.path(subfolder), exist_ok=True))

    def remove(self, name: str) -> None:
        """Delete a file. It is no error if the file is missing."""
        try:
            if self.local:
                os.unlink(self.path(name))
            else:
                retried(lambda: self.fs.rm_file(self.path(name)))
        except Exception as error:
            # FTP has no error of its own for a missing file.
            if not is_missing(error) and (is_transient(error) or self.exists(name)):
                raise

    @property
    def _tree(self) -> Tree:
        """The object that lists and reads this folder's file system."""
        return LocalTree() if self.local else tree_of(self.url)[0]

    def _url_of(self, name: str) -> str:
        """Return the path or secret-free URL of a file in this folder."""
        return self._tree.url(self.path(name))

    def _draft(self, name: str, scratch: str) -> Draft | Upload:
        """Return the writer for a new file: a local draft, or the upload that suits the store."""
        url, temporary = self._url_of(name), self._url_of(f"{scratch}/{os.urandom(8).hex()}")
        if self.local:
            return Draft(url, temporary)
        if url.startswith("s3://"):
            return S3Upload(url)
        return Upload(url, None if self.is_object_store else temporary)


def _held_names(here: str, folder: str) -> set[str] | None:
    """Return the names of the symbolic links in `folder` that lead to files in `here`.

    Return None if the two are the same folder.
    """
    if os.path.realpath(folder) == here:
        return None
    with suppress(OSError), os.scandir(folder) as entries:
        links = (entry for entry in entries if entry.is_symlink())
        return {link.name for link in links if os.path.dirname(os.path.realpath(link)) == here}
    return set()


class NewFile:
    """A file being written to a folder, which counts its size and computes its checksum.

    It appears under its name only after `close` and `commit`, and leaving `with` earlier discards
    it. It is written in the subfolder `scratch` and renamed, or on an object store, uploaded in
    place.
    """

    def __init__(self, folder: Folder, name: str, scratch: str) -> None:
        """Start a draft or an upload of the file `name` in `folder`, or raise `JobError`."""
        self.name = name
        self.size = 0
        self._folder = folder
        self._digest, self._is_summed = hashlib.sha256(), True
        self._committed = False
        with self._errors():
            self._draft = folder._draft(name, scratch)

    @property
    def sha256(self) -> str:
        """The hexadecimal SHA-256 of the bytes so far, or "" after `skip_checksum`."""
        return self._digest.hexdigest() if self._is_summed else ""

    def skip_checksum(self) -> None:
        """Leave `sha256` empty, for a file that needs no checksum or has its own."""
        self._is_summed = False

    def expect(self, size: int) -> None:
        """Announce the file's approximate size, so that an upload can choose its part size."""
        if isinstance(self._draft, Upload):
            self._draft.expected = size

    def write(self, data: bytes | memoryview) -> None:
        """Append bytes, and add them to the size and the checksum. A failure is a `JobError`."""
        if self._is_summed:
            self._digest.update(data)
        self.size += len(data)
        with self._errors():
            self._draft.write(data)

    def close(self) -> None:
        """Finish writing, and flush the content to storage. The file is not yet visible."""
        with self._errors():
            self._draft.close()

    def commit(self) -> None:
        """Make the closed file visible under its name."""
        with self._errors():
            self._draft.commit()
        self._committed = True

    def __enter__(self) -> NewFile:
        """Return this file, which leaving `with` discards unless it is committed."""
        return self

    def __exit__(self, *failure: object) -> None:
        """Discard the file, unless it was committed."""
        if not self._committed:
            self._draft.discard()

    def _errors(self) -> Any:
        """Return a context manager that turns failures into a `JobError` naming this file."""
        remedy = "Fix that and run the same command again: finished shards are kept"
        return storage_errors(f"write {self._folder.url}/{self.name}", remedy)
