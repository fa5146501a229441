"""Finds the sides of a holdout, so that a report can take the folder that holds both."""

from __future__ import annotations

from ...shards.folder_files import SIDES
from ...shards.manifest import MANIFEST
from ...shards.records import saved_manifest
from ...storage.folder import Folder
from ..ranks import RANKS


def sides_of(folder: Folder) -> dict[str, Folder | None]:
    """Return the folder of each side of a holdout by name, with None for one not yet begun.

    There are no sides if the folder has a job of its own, or no job below it.

    If the jobs in those subfolders have no holdout, only the begun ones are returned.
    """
    if folder.exists(MANIFEST):
        return {}
    below = {side: Folder(f"{folder.url.rstrip('/')}/{side}") for side in SIDES}
    # A first rank may have failed before it stored anything but its own record.
    begun = {s: each for s, each in below.items() if each.exists(MANIFEST) or each.sizes(RANKS)}
    heads = (saved_manifest(each, head_only=True) for each in begun.values())
    if any(head is None or "holdout" in head.options for head in heads):
        return {side: begun.get(side) for side in SIDES}
    return {**begun}
