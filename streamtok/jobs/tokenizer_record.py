"""What a job's folder keeps of its tokenizer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import InputError
from ..pipeline.step import Operator


class TokenizerRecord(NamedTuple):
    """A job's tokenizer, with the facts by which its manifest knows it."""

    content: bytes  # its JSON
    facts: dict[str, Any]  # for the manifest
    config_changes: tuple[str, ...]  # what the tokenizer's config has changed in it

    @classmethod
    def of_operators(cls, operators: Sequence[Operator]) -> TokenizerRecord:
        """Return the record of the last tokenizer that makes `input_ids`, or else of the last.

        Raises `InputError` if no operator has a tokenizer.
        """
        having = sorted((each for each in operators if each.tokenizer), key=lambda o: o.makes_ids)
        if not having:
            raise InputError(
                "a job needs a step with a tokenizer, such as streamtok.encoder(tokenizer)"
            )
        loaded = having[-1].tokenizer
        assert loaded
        tokenizer, name = loaded.tokenizer, loaded.name
        # A template or the padding may use ids that the vocabulary lacks.
        largest = max([tokenizer._current().compiled.largest_id, *having[-1].extra_ids])
        facts = {
            "name": os.path.basename(os.path.abspath(name)) if loaded.is_local else name,
            "sha256": loaded.sha256,
            "id_limit": int(largest) + 1,
        }
        facts["name"] = facts["name"] or "tokenizer"
        if loaded.is_local:
            facts["path"] = name  # nanotron compares it with the one in its own settings
        if loaded.revision:
            facts["revision"] = loaded.revision
        # A mix that makes a stream of this job's documents ends them with it.
        if (eos := loaded.defaults.token("eos")) is not None:
            facts["eos"] = tokenizer.token_to_id(eos)
        return cls(tokenizer._json_bytes(), facts, loaded.config_changes)
