"""Packs a tokenizer for pickling: its JSON, and beside it whatever JSON cannot hold.

Nothing compiled goes in, so using a tokenizer never changes its pickle, or a hash of that.
"""

from dataclasses import replace
from typing import Any

from ..errors import TokenizerError
from ..text.stage import Stage
from .snapshot import Snapshot
from .spec import Spec, read_spec


def _is_custom(stage: Stage) -> bool:
    """Whether a stage is written in Python, and so has no JSON."""
    try:
        stage.to_json()
    except TokenizerError:
        return True
    return False


def pack(snapshot: Snapshot) -> dict[str, Any]:
    """Return the state from which `unpack` rebuilds the tokenizer."""
    if snapshot.source is not None:
        return {"json": snapshot.source}
    spec = snapshot.spec
    stages = spec.stages().items()
    custom = {name: stage for name, stage in stages if name != "model" and _is_custom(stage)}
    unset: dict[str, Any] = dict.fromkeys(custom)
    return {
        "json": replace(spec, **unset).to_text().encode() if custom else snapshot.json_bytes,
        # Reading JSON numbers the added tokens anew, which is wrong if the model was replaced.
        "parts": {**custom, "added": spec.added},
        "model options": spec.model._unsaved(),
    }


def unpack(packed: dict[str, Any]) -> tuple[Spec, bytes | None]:
    """Return the spec that `pack` stored, and its source JSON text, or None if none was kept."""
    spec, source = read_spec(packed["json"])
    if "parts" not in packed:
        return spec, source
    for name, value in packed["model options"].items():
        setattr(spec.model, name, value)
    return replace(spec, **packed["parts"]), None
