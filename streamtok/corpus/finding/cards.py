"""Reads the configs of a dataset card: the YAML at the top of a README.md, as `datasets` does."""

from __future__ import annotations

import io
import posixpath
import re
from typing import Any, NamedTuple

from ...errors import InputError
from ...storage.failures import storage_errors
from ...storage.listing import tree_of
from .peeking import REMEDY

CARD_NAMES = ("README.md", ".huggingface.yaml")  # the configs of the second replace the first's

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(\n|$)", re.DOTALL)
_HAS_CONFIGS = re.compile(r"""^["']?configs["']? *:""", re.MULTILINE)
_MOST_BYTES = 16 << 20
_MOST_PATTERNS = 200_000
_MOST_DEPTH = 100


class DatasetConfig(NamedTuple):
    """A named subset of a dataset, as its card defines it by glob patterns."""

    name: str
    is_default: bool
    patterns: list[tuple[str, str | None]]  # below the card's folder, each with its split if stated


def read_configs(url: str, size: int) -> list[DatasetConfig]:
    """Return the configs of the dataset card at `url`, or raise `InputError` if it is malformed.

    A README that is no such card has none.
    """
    with storage_errors(f"read {url}", REMEDY):
        tree, path = tree_of(url)
        content = tree.read(path, 0, min(size, _MOST_BYTES))
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    try:
        if url.endswith(".md"):
            if not (match := _FRONT_MATTER.match(text)) and size > _MOST_BYTES:
                raise ValueError("it is larger than 16 MiB")
            text = match[1] if match else ""
        return _configs(_load(text)["configs"]) if _HAS_CONFIGS.search(text) else []
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = " ".join(str(error).split()) if isinstance(error, ValueError) else repr(error)
        raise InputError(
            f"cannot read the configs of the dataset card {url} ({cause}): correct it, or go by "
            f"the files' names with --exclude {posixpath.basename(url)}"
        ) from None


def _load(text: str) -> Any:
    """Parse YAML with every scalar as a string, or raise `ValueError` if it is bad or too deep.

    That way a config `no` or `2020` keeps its name.
    """
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        depth = 0
        # Check the depth first, or libyaml's loader may overflow the stack.
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MOST_DEPTH:
                raise ValueError(f"it is nested more than {_MOST_DEPTH} deep")
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def _configs(entries: Any) -> list[DatasetConfig]:
    """Return the configs that a card's `configs` value defines, skipping entries that are names.

    A malformed value raises one of the errors that `read_configs` catches.
    """
    if not isinstance(entries, list | str):
        raise ValueError("`configs` is no list")
    configs, count = [], 0
    for entry in entries:
        if isinstance(entry, str):  # older cards list names alone
            continue
        name, folder = _text(entry["config_name"]), _text(entry.get("data_dir", ""))
        patterns: list[tuple[str, str | None]] = []
        for split, paths in _data_files(entry.get("data_files")):
            if (count := count + len(paths)) > _MOST_PATTERNS:
                raise ValueError(f"it has over {_MOST_PATTERNS:,} patterns")
            joined = (posixpath.join(folder, _text(path)) for path in paths)
            patterns += [(posixpath.normpath(path), split) for path in joined]
        is_default = name == "default" or entry.get("default", "").lower() in ("true", "yes", "on")
        configs.append(DatasetConfig(name, is_default, patterns))
    return configs


def _data_files(value: Any) -> list[tuple[str | None, list[Any]]]:
    """Convert a config's `data_files` to (split, patterns) pairs. The default is all files."""
    if value in (None, "", "null"):
        return [(None, ["**"])]
    if isinstance(value, dict):
        raise ValueError("`data_files` is neither a pattern nor a list")
    return [
        (_text(item["split"]), _as_list(item["path"])) if isinstance(item, dict) else (None, [item])
        for item in _as_list(value)
    ]


def _as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def _text(value: Any) -> str:
    """Return a YAML value if it is a string, or else raise `ValueError`."""
    if not isinstance(value, str):
        raise ValueError(f"a {type(value).__name__} stands where a name or a path belongs")
    return value
