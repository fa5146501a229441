"""What `datasets` knows of a column beyond its type, such as the names of a `ClassLabel`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_KEY = b"huggingface"
# These follow from the Arrow type.
_PLAIN = ("Value", "List", "LargeList", "Sequence")

Metadata = dict[bytes, bytes] | None


def carried_features(schema: pa.Schema, carried: Mapping[str, pa.Field]) -> Metadata:
    """Return the metadata for carried columns, whose keys are their names or paths in `schema`."""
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
    """Return the metadata on which the inputs agree. The keys are their URLs."""
    seen: dict[str, tuple[Any, str]] = {}
    disputed = set()
    for url, schema in schemas.items():
        for name, feature in _features(schema).items():
            known, known_url = seen.setdefault(name, (feature, url))
            if known != feature and name not in disputed:
                disputed.add(name)
                warnings.warn(
                    f"column {name!r} has other labels or features in {url} than in {known_url}, "
                    "so the shards get only its values: drop it, or encode these files apart",
                    stacklevel=2,
                )
    return _metadata({name: seen[name][0] for name in seen if name not in disputed})


def _features(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(json.loads((schema.metadata or {})[_KEY])["info"]["features"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _metadata(features: dict[str, Any]) -> Metadata:
    return {_KEY: json.dumps({"info": {"features": features}}).encode()} if features else None


def _fitted(feature: Any, kind: pa.DataType) -> Any:
    """`datasets` passes over a feature that is not of its column's type, which may be plainer."""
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
    if isinstance(feature, list):
        return any(map(_says_more, feature))
    if not isinstance(feature, dict):
        return False
    form = feature.get("_type")
    return (isinstance(form, str) and form not in _PLAIN) or _says_more([*feature.values()])
