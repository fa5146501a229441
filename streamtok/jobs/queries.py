"""Resumes jobs whose inputs are URLs with a query, which is never stored."""

from __future__ import annotations

import os

from ..shards.manifest import Manifest
from ..shards.records import saved_manifest
from ..storage.access import SAMPLED, Access
from ..storage.folder import Folder, storage_errors


def continuing_output(access: Access, output: str | os.PathLike[str]) -> Access:
    """Return `access` with the names and versions that the job in `output` stored for its URLs.

    The manifest, if there is one, is read only if some URL has a query that selects its file.
    """

    def versions() -> dict[str, str]:
        """Return the version of each input of the job in `output`, by its URL."""
        with access.applied():
            folder = Folder.at(output)
            folder.check_writable()
            with storage_errors(f"use the folder {folder.url}", "Check it, and your access to it"):
                manifest = saved_manifest(folder)
        return {input.url: input.version for input in manifest.inputs} if manifest else {}

    return access.continuing(versions)


def other_content(old: Manifest, new: Manifest) -> set[str]:
    """Return the URLs of `old` that had a query, and whose content no input of `new` has.

    Such a file may have changed, or the query may now choose another. Nothing tells which.
    """
    contents = {(input.size, input.version) for input in new.inputs}
    queried = (input for input in old.inputs if SAMPLED in input.version)
    return {input.url for input in queried if (input.size, input.version) not in contents}
