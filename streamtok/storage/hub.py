"""Requests to the Hugging Face Hub, which allows only some hundred API calls in five minutes.

A process reads a repository as it was at one commit. So a folder is listed once, its listing
answers every later question about its files, and a push during the run changes nothing.
"""

from __future__ import annotations

import os
import posixpath
import threading
from collections import defaultdict
from typing import Any

from .access import current_access
from .addresses import locate
from .remote import RemoteFile

_KEPT_VISITS = 8
_TIMEOUT_SECONDS = 60

_Info = dict[str, Any]


class _RepoSnapshot:
    """A Hub repository pinned to one commit, with a cache of its folder listings."""

    def __init__(self, fs: Any, place: Any) -> None:
        """Ask the Hub for the commit of `place`, a path that `fs` has resolved, and pin it."""
        from huggingface_hub import HfApi

        self._api = HfApi(endpoint=fs.endpoint, token=fs.token)
        self._repo: _Info = {"repo_id": place.repo_id, "repo_type": place.repo_type}
        fields: Any = ["sha"]  # without the list of all files
        head = self._api.repo_info(
            **self._repo, revision=place.revision, expand=fields, timeout=_TIMEOUT_SECONDS
        )
        self._repo["revision"] = head.sha or place.revision
        self._listings: dict[str, dict[str, _Info]] = {}
        self._first_asked: dict[str, tuple[str, _Info | None]] = {}  # by folder

    def listing(self, folder: str) -> dict[str, _Info]:
        """Return the `info` of a folder's entries by path, cached. A missing folder is empty."""
        from huggingface_hub.errors import EntryNotFoundError

        with _locks[id(self), folder]:
            if folder not in self._listings:
                try:
                    found = list(self._api.list_repo_tree(path_in_repo=folder, **self._repo))
                except EntryNotFoundError:
                    found = []
                self._listings[folder] = {each.path: _info_of(each) for each in found}
            return self._listings[folder]

    def info(self, path: str) -> _Info | None:
        """Return the type, size and blob id of a path, or None if it does not exist.

        To save API calls, the first path in a folder is looked up alone, and a second lists the
        whole folder.
        """
        if not path:
            return {"type": "directory", "size": 0}
        folder = posixpath.dirname(path)
        with _locks[id(self), folder]:
            if folder not in self._listings:
                if folder not in self._first_asked:
                    found = self._api.get_paths_info(paths=[path], **self._repo)
                    self._first_asked[folder] = path, next(map(_info_of, found), None)
                if self._first_asked[folder][0] == path:
                    return self._first_asked[folder][1]
        return self.listing(folder).get(path)

    def download(self, path: str, **headers: str) -> Any:
        """Request a file's content and return the HTTP response.

        The Hub does not count this as an API call.
        """
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        url = hf_hub_url(filename=path, endpoint=self._api.endpoint, **self._repo)
        headers |= {"Accept-Encoding": "identity", **build_hf_headers(token=self._api.token)}
        return get_session().get(url, headers=headers, timeout=_TIMEOUT_SECONDS)


# For each recent run: its Hub file system, which caches which repositories exist, and its snapshots
# by repository type, id and revision.
_visits: dict[str, tuple[Any, dict[tuple[str, str, str], _RepoSnapshot]]] = {}
_locks: dict[object, threading.Lock] = defaultdict(threading.Lock)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


class HubFile(RemoteFile):
    """A file or folder of a repository on the Hub."""

    @property
    def parallel(self) -> bool:
        """False: a Hub file is fetched one request at a time."""
        return False

    def info(self) -> dict[str, Any]:
        """Return the type, size and blob id at the pinned commit, or raise `FileNotFoundError`."""
        snapshot, path = self._place()
        if (info := snapshot.info(path)) is None:
            raise FileNotFoundError(self.url)
        return info

    def listing(self, path: str) -> list[dict[str, Any]]:
        """Return the `info` of this folder's entries at the pinned commit, named below `path`."""
        snapshot, folder = self._place()
        found = snapshot.listing(folder).items()
        return [{**info, "name": f"{path}/{posixpath.basename(each)}"} for each, info in found]

    def read(self) -> bytes:
        """Download the whole file, as it is at the pinned commit."""
        return self._get()[1]

    def fetch(self, start: int, stop: int) -> bytes:
        """Download the bytes from `start` to `stop`, even from a server that ignores ranges."""
        status, data = self._get(Range=f"bytes={start}-{stop - 1}")
        return data if status == 206 else data[start:stop]

    def _get(self, **headers: str) -> tuple[int, bytes]:
        """Download the file with these HTTP headers, and return the status and the body.

        A range past the end gives no bytes. Other failures raise, a 404 as `FileNotFoundError`.
        """
        from huggingface_hub.utils import hf_raise_for_status  # type: ignore[attr-defined]

        snapshot, path = self._place()
        answer = snapshot.download(path, **headers)
        if answer.status_code == 404:
            raise FileNotFoundError(self.url)
        if answer.status_code == 416:
            return 416, b""
        hf_raise_for_status(answer)
        return answer.status_code, answer.content

    def _place(self) -> tuple[_RepoSnapshot, str]:
        """Return the snapshot of the file's repository, and its path there.

        A run's first call for a repository asks the Hub for the commit to pin.
        """
        access = current_access()
        visit = f"{access.hub_visit} {access.storage_options}"
        with _locks["visits"]:
            if visit not in _visits:
                # A cached instance serves one thread, and remembers a missing repository for ever.
                _visits[visit] = locate(self.url, skip_instance_cache=True)[0], {}
                for old in list(_visits)[:-_KEPT_VISITS]:
                    del _visits[old]
            fs, snapshots = _visits[visit]
            place = fs.resolve_path(self.url)
            key = place.repo_type, place.repo_id, place.revision
            if key not in snapshots:
                snapshots[key] = _RepoSnapshot(fs, place)
            return snapshots[key], place.path_in_repo


def _info_of(entry: Any) -> _Info:
    """Convert a file or folder entry of `huggingface_hub` to an fsspec `info` dict."""
    if hasattr(entry, "blob_id"):
        return {"type": "file", "size": entry.size, "blob_id": entry.blob_id}
    return {"type": "directory", "size": 0}
