"""Upgrades a manifest from version 2, which left out the options that were at their default.

Several defaults have changed since. The old ones become the job's chosen values, so that its
original command still makes shards of the same kind.
"""

import re
from typing import Any

_CSV = re.compile(r"(^|\.)[ct]sv(\.\w+)?$", re.IGNORECASE)
_PAD_ID, _PAD_TOKEN = 2, 3  # their places in the stored padding

# The steps in their one order of that time, each with the options that show it.
_STEPS = {
    "where": {"where"},
    "transform": {"transform_id"},
    "encode": {"column"},
    "limits": {"min_tokens", "max_tokens"},
    "pack": {"pack"},
}


def upgrade(content: dict[str, Any]) -> None:
    """Rewrite in place the parsed JSON of a version 2 manifest as version 3."""
    options = {"format": "parquet"} | content["options"]
    chosen: dict[str, Any] = {}
    if "pack" in options:
        packing = {"pack_strategy": "concatenate", "pack_overlong": "split", "position_ids": False}
        chosen |= {name: value for name, value in packing.items() if name not in options}
        options = packing | options
    if "mix" in options:
        options = {"seed": 0} | options
        chosen["eos"] = "none"
    else:
        options = {"column": "text"} | options
        chosen |= dict.fromkeys(
            ("carries_stale_columns", "finds_as_before", "keeps_split_words"), True
        )
        if "split" not in options:
            chosen["split"] = options["split"] = "all"
        names = (options.get("input_format") or input["url"] for input in content["inputs"])
        if "quoting" not in options and any(map(_CSV.search, names)):
            chosen["quoting"] = options["quoting"] = "excel"
        chosen |= _of_chats(options) if "chat" in options else _of_texts(options)
    options["steps"] = [step for step, names in _STEPS.items() if options.keys() & names]
    content["options"] = {name: value for name, value in options.items() if value is not False}
    content["chosen"] = chosen


def _of_texts(options: dict[str, Any]) -> dict[str, Any]:
    """Fill in a text job's `options` with version 2's defaults, and return its `chosen` values."""
    options.setdefault("fields", ["input_ids", "offset_mapping"])
    options.setdefault("offset_unit", "char")
    options.setdefault("add_special_tokens", True)
    chosen = {"fields": options["fields"]}
    chosen |= {name: "none" for name in ("bos", "eos") if name not in options}
    chosen |= {name: name in options for name in ("split_special_tokens", "exact_offsets")}
    if padding := options.get("padding"):
        chosen["pad_token"] = padding[_PAD_ID]
        del padding[_PAD_TOKEN]
    return chosen


def _of_chats(options: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest's `chosen` values for a job of version 2 that encodes conversations."""
    columns = ("tools_column", "system_column", "chat_template_kwargs_column")
    chosen: dict[str, Any] = {name: None for name in columns if name not in options}
    return chosen | {name: options[name] for name in ("fields", "chat_date") if name in options}
