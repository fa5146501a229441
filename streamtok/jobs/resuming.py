"""Decides whether a folder's earlier job is this one, and which of its shards can stay."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ..errors import InputError, StreamtokError
from ..pipeline.pickling import SEMANTICS
from ..shards import format_named
from ..shards.manifest import FINAL, MERGED, TOKENIZER, Manifest, Shard, complete_sources
from ..storage.folder import Folder
from ..tokenizer import Tokenizer
from .bound_steps import STEP_NAMES
from .duplicates.options import DEDUP
from .job import Job
from .naming import JOINED, SHUFFLED, input_name_of
from .queries import other_content
from .settling import changed_options, changes_of


def finished(shards: Iterable[Shard], present: Mapping[str, int]) -> list[Shard]:
    """Return the shards whose files all have their recorded sizes in `present`.

    `present` has the size of each existing file, by its name. If those shards include the whole
    result of the last exchange, all shards are returned.
    """
    shards = list(shards)
    whole = [s for s in shards if all(present.get(file.name) == file.size for file in s.all_files)]
    # Once the last exchange is over, its staged files are not missed.
    return shards if FINAL in complete_sources(whole) else whole


def without_outdated_exchanges(shards: list[Shard], present: Mapping[str, int]) -> list[Shard]:
    """Return the shards, less the exchanges' own if a staged one without `input_rows` is lost.

    Version 1 recorded no `input_rows`, and skipped lines that are now null rows, so that shard may
    get other rows when it is made again. A shuffle deals rows by their position, so its old shards
    would then repeat some and lack others. `present` has the size of each existing file.
    """
    whole = {shard.key for shard in finished(shards, present)}
    if any(not shard.input_rows and shard.key not in whole for shard in _encoded(shards)):
        return _encoded(shards)
    return shards


def _encoded(shards: list[Shard]) -> list[Shard]:
    """Return the shards that were made straight from the inputs, and not by an exchange."""
    return [shard for shard in shards if shard.source not in (MERGED, FINAL)]


def refuse_foreign_files(
    folder: Folder, new: Manifest, ours: list[Shard], present: Mapping[str, int]
) -> None:
    """Raise `InputError` if a file that no job recorded has the name of one of `new`'s shards."""
    names = {SHUFFLED, JOINED} if new.has_exchange else {input.source for input in new.inputs}
    suffixes = format_named(new.format).suffixes
    for name in present.keys() - {file.name for shard in ours for file in shard.files}:
        stems = (name.removesuffix(suffix) for suffix in suffixes if name.endswith(suffix))
        if any(input_name_of(stem) in names for stem in stems) and folder.exists(name):
            raise InputError(
                f"{folder.url}/{name} has the name of a shard, but no job recorded it: "
                "move it away, or choose another folder"
            )


def refuse_other_job(folder: Folder, old: Manifest, job: Job, ignored: Iterable[str] = ()) -> None:
    """Raise `InputError` unless `job` has the tokenizer and the options of `old`.

    Options may differ if they are `ignored`, or if a stopped job may gain them (see `changes_of`).
    The job of a later release is refused too.
    """
    if old.semantics > SEMANTICS:
        raise InputError(f"a later release has made the ids in {folder.url}: upgrade streamtok")
    options = job.options()
    differences = [
        job.describe_option(name, old.options.get(name), options.get(name))
        for name in changed_options(old, options)
        if name not in ignored and changes_of(name, old, options.get(name)) is None
    ]
    if len(differences) > 1:  # a step that is new or gone shows in its own options
        differences = [each for each in differences if not each.startswith(f"{STEP_NAMES}=")]
    if not _has_tokenizer(folder, old, job):
        differences.insert(0, f"another tokenizer ({old.tokenizer['name']})")
    if differences:
        raise _other_job(folder, differences, job.explain_refusal(old))


def continue_job(folder: Folder, old: Manifest, new: Manifest, job: Job) -> None:
    """Give `new` the identity of `old`. Raise `InputError` if their jobs or columns differ."""
    refuse_other_job(folder, old, job)
    if [*old.schema.items()] != [*new.schema.items()]:
        differences = [
            f"{_column(old, name)}, where these inputs give {_column(new, name)}"
            for name in old.schema | new.schema
            if old.schema.get(name) != new.schema.get(name)
        ] or [f"its columns in another order ({', '.join(old.schema)})"]
        raise _other_job(folder, differences)
    new.identity, new.tokenizer = old.identity, old.tokenizer
    new.amendments = old.amendments + (old.options != new.options)


def _other_job(folder: Folder, differences: list[str], explanation: str = "") -> InputError:
    """Return the error for a folder whose job differs from this one in these ways."""
    return InputError(
        f"{folder.url} holds a job with {'; '.join(differences)}. {explanation}Choose another "
        "folder, or use --overwrite to remove its shards and start over"
    )


def refuse_lost_inputs(folder: Folder, old: Manifest, new: Manifest, kept: list[Shard]) -> None:
    """Raise `InputError` if the shards `kept` of `old` hold all of an input that `new` lacks.

    An input that has merely moved is the same one. With an exchange, only its finished result
    counts as holding an input.
    """
    urls, other = {input.url for input in new.inputs}, other_content(old, new)
    same = {(input.name, input.size, input.version) for input in new.inputs}
    stored = complete_sources(kept) & {shard.source for shard in kept if shard.files}
    for input in old.inputs:
        gone = input.url not in urls and (input.name, input.size, input.version) not in same
        held = input.skipped is None and input.source in stored
        if (gone or input.url in other) and held and (FINAL in stored or not old.has_exchange):
            which = "" if gone else " with another query or content"
            raise InputError(
                f"{folder.url} holds the tokens of {input.url}{which}, which is not among the "
                "inputs now. Name it again, or delete its shards, or use --overwrite"
            )


def refuse_moved_inputs(folder: Folder, old: Manifest, new: Manifest) -> None:
    """Raise `InputError` if an input has another path. This is for jobs that read `source_file`."""
    now = {(input.name, input.size, input.version): input.url for input in new.inputs}
    for input in old.inputs:
        if (url := now.get((input.name, input.size, input.version), input.url)) != input.url:
            raise InputError(
                f"{input.url} has moved to {url}, and the rows in {folder.url} may depend on its "
                "path, which this job reads as source_file. Name the old path, which may be a "
                "link, or use --overwrite"
            )


def reassigned(old: Manifest, new: Manifest) -> set[str]:
    """Return the sources of `old` with an input whose URL has another name in `new`.

    Their names may have passed to other inputs that look the same. If there are any and the job has
    dedup, the rows that any source keeps may depend on those, so all are returned.
    """
    now = {input.url: input.name for input in new.inputs}
    moved = {input.source for input in old.inputs if now.get(input.url, input.name) != input.name}
    if moved and DEDUP in new.options:
        return {MERGED, FINAL, *(input.source for input in old.inputs)}
    return moved


def stored_tokenizer(folder: Folder, manifest: Manifest) -> bytes | None:
    """Return the folder's copy of the tokenizer's JSON, or None if it is lost or changed."""
    stored = folder.read(TOKENIZER) or b""
    return stored if hashlib.sha256(stored).hexdigest() == manifest.tokenizer["sha256"] else None


def _has_tokenizer(folder: Folder, old: Manifest, job: Job) -> bool:
    """Tell whether the earlier job had this tokenizer, under any name and in any layout."""
    ours = job.tokenizer
    if old.tokenizer["sha256"] == ours.facts["sha256"]:
        return True
    with suppress(StreamtokError):
        if stored := stored_tokenizer(folder, old):
            return len({Tokenizer.from_buffer(j).to_str() for j in (stored, ours.content)}) == 1
    return False


def _column(manifest: Manifest, name: str) -> str:
    """Describe a column of a manifest, or its absence, for a message."""
    kind = manifest.schema.get(name)
    return f"a column {name!r} of {kind}" if kind else f"no column {name!r}"
