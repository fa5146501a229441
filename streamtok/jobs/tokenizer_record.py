"""What a job's folder keeps of its tokenizer."""

from __future__ import annotations

import hashlib
import os
from typing import Any, NamedTuple

from ..pipeline.encode.columns import ColumnEncoder
from ..pipeline.encode.template import template_of
from ..tokenizer import Tokenizer


class TokenizerRecord(NamedTuple):
    tokenizer: Tokenizer
    facts: dict[str, Any]  # for the manifest
    config_changes: tuple[str, ...]

    @classmethod
    def of(cls, source: Any, encoder: ColumnEncoder) -> TokenizerRecord:
        named = isinstance(source, str | os.PathLike)
        given = os.fspath(source) if named else str(getattr(source, "name_or_path", ""))
        local = named and os.path.exists(given)
        facts = {
            "name": os.path.basename(os.path.abspath(given)) if local else given or "tokenizer",
            "sha256": hashlib.sha256(encoder.tokenizer._json_bytes()).hexdigest(),
            "id_limit": _id_limit(encoder),
        }
        if local:
            facts["path"] = given  # nanotron compares it with the one in its own settings
        if encoder.revision:
            facts["revision"] = encoder.revision
        # A mix that makes a stream of this job's documents ends them with it.
        if (eos := encoder.defaults.token("eos")) is not None:
            facts["eos"] = encoder.tokenizer.token_to_id(eos)
        return cls(encoder.tokenizer, facts, encoder.config_changes)


def template_ids(encoder: ColumnEncoder) -> list[int]:
    """The ids that every row gets besides those of its text."""
    slots = template_of(encoder.tokenizer, encoder.options, pair=False).slots
    return [slot.id for slot in slots if slot.sequence is None]


def _id_limit(encoder: ColumnEncoder) -> int:
    """A template or the padding may use ids that the vocabulary lacks."""
    padding = [encoder.options.padding.pad_id] if encoder.options.padding else []
    return int(
        1
        + max([encoder.tokenizer._current().compiled.largest_id, *template_ids(encoder), *padding])
    )
