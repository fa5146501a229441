"""Upgrades a manifest from version 1, which listed every option and had no identity."""

from typing import Any

from ..digests import digest

# The defaults of that time, where they were not null, false or [].
_DEFAULTS = {
    "column": "text",
    "format": "parquet",
    "pack_strategy": "concatenate",
    "fields": ["input_ids", "offset_mapping"],
    "offset_unit": "char",
    "add_special_tokens": True,
    "stride": 0,
}


def upgrade(content: dict[str, Any]) -> None:
    """Rewrite in place the parsed JSON of a version 1 manifest as version 2."""
    options = content["options"]
    content["identity"] = digest(content["tokenizer"], options, content["schema"])
    content["options"] = {
        name: value for name, value in options.items() if not _is_default(name, value)
    }
    content["semantics"] = 1
    for input in content["inputs"]:
        input["version"] = input.pop("stamp")


def _is_default(name: str, value: Any) -> bool:
    """Tell whether an option had this value by default in version 1."""
    if name in _DEFAULTS:
        return bool(value == _DEFAULTS[name])
    return value is None or value is False or value == []
