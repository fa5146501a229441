"""The dataset card of a job. It gets published, so it holds no path and no secret."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ...storage.urls import SECRET_NAME
from ...terminal import printable
from ..manifest import Manifest
from .interface import stored_shards

CARD = "README.md"

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_LEFT_OUT = "(left out)"


def dataset_card(manifest: Manifest) -> str:
    """Return a Markdown page with a finished job's counts, tokenizer, columns and options."""
    shards = stored_shards(manifest)
    counts = {
        "Documents read": sum(shard.documents for shard in manifest.encoded()),
        "Rows": sum(shard.rows for shard in shards),
        "Tokens": manifest.tokens(),
        "Shards": len(shards),
    }
    facts = manifest.tokenizer
    tokenizer = {"name": _tokenizer_name(facts["name"])}
    tokenizer |= {name: facts[name] for name in ("revision", "sha256") if name in facts}
    options = {name: _public(value) for name, value in sorted(manifest.options.items())}
    paragraphs = [
        "---\ntags:\n- streamtok\n- tokenized\n---",
        "# Tokenized dataset",
        "streamtok wrote this folder. Open it with `datasets.load_from_disk`.",
        "\n".join(["| | Count |", "|---|--:|", *(f"| {k} | {n:,} |" for k, n in counts.items())]),
        "## Tokenizer",
        _code_block(tokenizer),
        "The checksum is that of its copy in `.streamtok/tokenizer.json`.",
        "## Columns",
        _code_block(manifest.schema),
        "## Options",
        _code_block(options),
        "A value is left out if it may hold a path, an address or a secret.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _tokenizer_name(name: str) -> str:
    """Return a tokenizer's name for publishing: a Hub id, or the last part of a path or URL.

    A last part that is no plain name becomes "(left out)".
    """
    if _HUB_ID.fullmatch(name) and not os.path.exists(name):
        return name
    last = re.split(r"[/\\]", re.split(r"[?#]", name)[0].rstrip("/\\"))[-1]
    return last if _HUB_ID.fullmatch(last) else _LEFT_OUT


def _public(value: Any) -> Any:
    """Return an option's value with "(left out)" for strings with slashes, and for secrets."""
    if isinstance(value, Mapping):
        return {
            _public(key): _LEFT_OUT if SECRET_NAME.search(key) else _public(each)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [*map(_public, value)]
    return _LEFT_OUT if isinstance(value, str) and re.search(r"[/\\]", value) else value


def _code_block(values: Mapping[str, Any]) -> str:
    """Return a Markdown code block with an indented `"name": value` line for each value.

    No text can end such a block, or become markup.
    """
    pairs = (json.dumps({name: value}, ensure_ascii=False)[1:-1] for name, value in values.items())
    return "\n".join(f"    {printable(pair)}" for pair in pairs)
