"""The options that a stopped job may gain, and which of its finished shards then stay.

A job may refuse a row after hours of work, and name an option that settles the matter. Giving that
option must not cost the shards that it would leave as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..corpus.file_kinds import split_name
from ..pipeline.counts import Counts
from ..pipeline.encode.settings import OVERFLOW
from ..pipeline.pack.packing import REFUSE_MASKED
from ..shards.manifest import FINAL, MERGED, Manifest, Shard
from ..text.encoding.truncation import Truncation
from .duplicates.options import DEDUP, ENCODES_FIRST

# Tells whether a finished shard might be another with the new value.
Changes = Callable[[Shard], bool]


def changed_options(old: Manifest, options: Mapping[str, Any]) -> list[str]:
    """Return the names of the options that differ from those of `old`, or that only one has."""
    return [n for n in {**options, **old.options} if old.options.get(n) != options.get(n)]


def changes_of(name: str, old: Manifest, value: Any) -> Changes | None:
    """Return a test of whether a shard may change if option `name` gets this value.

    Return None if that value makes it another job.
    """
    before = old.options.get(name)
    if name == "split":  # it chooses among the inputs, and a job may always gain those
        return lambda shard: False
    if name == "split_special_tokens" and before == "markers":
        return lambda shard: bool(
            _counts(shard).special_rows if value else _counts(shard).marker_rows
        )
    if name == "pack_overlong" and before == REFUSE_MASKED:
        return lambda shard: value != "split" and bool(_counts(shard).split_rows)
    if name == "truncation" and _only_lets_more_through(old, before, value):
        return lambda shard: bool(_counts(shard).truncated_rows or shard.skipped)
    if name == "ignore" and {*(before or ())} <= {*(value or ())}:
        return lambda shard: bool(shard.skipped)
    if name == ENCODES_FIRST and not before:  # fewer rows may then count as first copies
        return lambda shard: bool(_counts(shard).dropped[DEDUP])
    if name == "quoting" and before is None:
        named = old.options.get("input_format")
        kinds = {each: split_name(f"a.{named}" if named else each.url)[1] for each in old.inputs}
        tables = {each.source for each, kind in kinds.items() if kind in ("csv", "tsv")}
        return lambda shard: shard.source in tables and (value == "none" or bool(shard.skipped))
    return None


def unchanged(shards: Iterable[Shard], old: Manifest, options: Mapping[str, Any]) -> list[Shard]:
    """Return the shards of `old` that these options would make in the same way."""
    shards = list(shards)
    names = changed_options(old, options)
    bears_on_keys = {*names} - {"split"} if ENCODES_FIRST in old.options else {"quoting"}
    if DEDUP in old.options and bears_on_keys.intersection(names):
        return []  # any row may gain or lose an earlier copy
    tests = [test for name in names if (test := changes_of(name, old, options.get(name)))]
    changed = {shard.key for shard in shards if any(test(shard) for test in tests)}
    # An exchange deals out the rows of all shards before it.
    sources = {source for source, _ in changed}
    later = {MERGED, FINAL} if sources - {MERGED, FINAL} else {FINAL} if MERGED in sources else ()
    return [shard for shard in shards if shard.key not in changed and shard.source not in later]


def _only_lets_more_through(old: Manifest, before: Any, now: Any) -> bool:
    """Tell whether the truncation `now` is known to leave alone all rows that `before` left whole.

    That needs a `before` whose strategy can refuse rows, a `now` that is no shorter, and a job
    `old` with no padding or overflow that is not of release 0.1.
    """
    # Release 0.1, whose folders keep its rules of finding, did not count truncated rows.
    if not (before and now) or old.chosen.get("finds_as_before"):
        return False
    before, now = Truncation(*before), Truncation(*now)
    shapes_others = "padding" in old.options or OVERFLOW in old.schema
    refuses = before.strategy != "longest_first"
    return refuses and now.max_length >= before.max_length and not shapes_others


def _counts(shard: Shard) -> Counts:
    """Return the counts in a shard's record, parsed."""
    return Counts.from_json(shard.counts)
