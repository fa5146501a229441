"""What a mix's manifest records of its sources, and whether they are still as they were."""

from __future__ import annotations

from collections import Counter, defaultdict

from ...errors import StreamtokError
from ...storage.folder import Folder, storage_errors
from ..formats.interface import content_digest, stored_shards
from ..manifest import Input, Manifest
from ..records import load_manifest


def source_shard(input: Input) -> tuple[str, str]:
    """Return the folder's URL and the file's name of the shard that is an input of a mix.

    The input's URL ends with its epoch after a #, which is dropped.
    """
    url, _, name = input.url.rpartition("#")[0].rpartition("/")
    return url, name


def tokens_by_source(manifest: Manifest) -> Counter[str]:
    """Return a mix's tokens so far by the URL of their source folder; nothing for another job."""
    taken: Counter[str] = Counter()
    if "mix" in manifest.options:
        urls = {input.name: source_shard(input)[0] for input in manifest.inputs}
        for shard in manifest.encoded():
            taken[urls[shard.source]] += shard.tokens
    return taken


def stale_sources(manifest: Manifest) -> tuple[list[str], list[str]]:
    """Return the URLs of a mix's sources that have changed since, and of those that do not open.

    It reads only their manifests. Other tokens, or a job that is under way, count as a change.
    """
    taken: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for input in manifest.inputs if "mix" in manifest.options else ():
        url, name = source_shard(input)
        taken[url].add((name, input.size))
    changed, absent = [], []
    for url, files in taken.items():
        try:
            with storage_errors(f"read {url}", "It is passed over"):
                source = load_manifest(Folder.at(url))
        except StreamtokError:
            absent.append(url)
            continue
        shards = stored_shards(source)
        # The option has each source's digest, and the files tell which source it is.
        same = content_digest(shards) in str(manifest.options["mix"])
        if source.unfinished() or not (same and files <= {each.files[0][:2] for each in shards}):
            changed.append(url)
    return changed, absent
