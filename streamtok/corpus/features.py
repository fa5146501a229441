"""Carries the features of `datasets`, such as a `ClassLabel`'s names, in schema metadata."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..options import listed

_KEY = b"huggingface"
# The kinds of feature that say no more than a column's Arrow type.
_PLAIN = ("Value", "List", "LargeList", "Sequence")

Metadata = dict[bytes, bytes] | None


def carried_features(schema: pa.Schema, carried: Mapping[str, pa.Field]) -> Metadata:
    """Return schema metadata with the `datasets` features of carried columns, or None if none.

    `carried` maps each one's name or path in `schema` to its output field.
    """
    features = _features(schema)
    kept = {}
    for path, column in carried.items() if features else ():
        feature: Any = features
        for step in [path] if path in features else path.split("."):
            feature = feature.get(step) if isinstance(feature, dict) else None
        if _says_more(feature := _fitted(feature, column.type)):
            kept[column.name] = feature
    return _metadata(kept)


def shared_features(schemas: Mapping[str, pa.Schema]) -> Metadata:
    """Merge the features of the inputs' schemas, keyed by URL, into one schema's metadata.

    Raises `InputError` if one number stands for different classes in two of them. A column on whose
    feature they differ in another way keeps its values, and loses the feature.
    """
    found: dict[str, list[Any]] = {}
    longest: dict[tuple[str, ...], tuple[list[Any], str]] = {}
    for url, schema in schemas.items():
        for column, feature in _features(schema).items():
            if feature in found.setdefault(column, []):
                continue
            found[column].append(feature)
            for path, names in _class_names(feature, (column,)):
                known, known_url = longest.setdefault(path, (names, url))
                if known[: len(names)] != names[: len(known)]:
                    raise InputError(
                        f"column {column!r} numbers its labels as {listed(map(str, known))} in "
                        f"{known_url} but as {listed(map(str, names))} in {url}: use --drop "
                        f"{column}, or give the files one order with "
                        "Dataset.align_labels_with_mapping, or encode them into separate folders"
                    )
                if len(names) > len(known):
                    longest[path] = names, url
    shared = {}
    for column, features in found.items():
        wanted = {path: names for path, (names, _) in longest.items() if path[0] == column}
        complete = [each for each in features if dict(_class_names(each, (column,))) == wanted]
        if complete and (wanted or len(features) == 1):
            shared[column] = complete[0]
    return _metadata(shared)


def _class_names(
    feature: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Yield the path and the names of each `ClassLabel` in a feature. Lists add no step."""
    if isinstance(feature, list):
        for item in feature:
            yield from _class_names(item, path)
    elif isinstance(feature, dict):
        form = feature.get("_type")
        if form == "ClassLabel" and isinstance(feature.get("names"), list):
            yield path, feature["names"]
        elif isinstance(form, str):
            yield from _class_names(feature.get("feature"), path)
        else:
            for name, member in feature.items():
                yield from _class_names(member, (*path, name))


def _features(schema: pa.Schema) -> dict[str, Any]:
    """Return the `datasets` features in a schema's metadata by column; {} if absent or damaged."""
    try:
        return dict(json.loads((schema.metadata or {})[_KEY])["info"]["features"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _metadata(features: dict[str, Any]) -> Metadata:
    """Return features as the schema metadata that `datasets` reads, or None if there are none."""
    return {_KEY: json.dumps({"info": {"features": features}}).encode()} if features else None


def _fitted(feature: Any, kind: pa.DataType) -> Any:
    """Return a `datasets` feature adjusted to the Arrow type `kind`, or it would be ignored."""
    if not isinstance(feature, dict):
        return feature
    form = feature.get("_type")
    if form == "Value" and kind in (pa.string(), pa.binary()):
        return feature | {"dtype": str(kind)}
    if form in ("List", "LargeList") and pa.types.is_list(kind):
        return feature | {
            "_type": "List",
            "feature": _fitted(feature.get("feature"), kind.value_type),
        }
    if not isinstance(form, str) and pa.types.is_struct(kind):
        return {member.name: _fitted(feature.get(member.name), member.type) for member in kind}
    return feature


def _says_more(feature: Any) -> bool:
    """Whether a `datasets` feature holds anything that its column's Arrow type does not."""
    if isinstance(feature, list):
        return any(map(_says_more, feature))
    if not isinstance(feature, dict):
        return False
    form = feature.get("_type")
    return (isinstance(form, str) and form not in _PLAIN) or _says_more([*feature.values()])
