"""The four digests by which a job knows what it has stored.

| Digest | Covers | Tells |
|---|---|---|
| identity | The tokenizer, options and columns | Which job a shard belongs to |
| fingerprint | The identity, and one input's content | Whether that input's shards are current |
| owner | The identity, and all fingerprints | Whether a run may still write to the folder |
| request | The settings, and the inputs as they were named | Whether a stored plan fits, unlisted |
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class Versioned(Protocol):
    """An input file, as far as a fingerprint covers it."""

    @property
    def name(self) -> str:
        """The input's name within its job, which tells apart inputs that share a shard."""

    @property
    def size(self) -> int:
        """The input's size in bytes, or in rows for a `Dataset`."""

    @property
    def version(self) -> str:
        """A text that changes when the content does, such as an ETag or a modification time."""


def digest(*facts: Any) -> str:
    """Return a hash of JSON-serializable values, as 24 hexadecimal digits."""
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


def identity(
    semantics: int,
    tokenizer: Mapping[str, Any],
    options: Mapping[str, Any],
    schema: Mapping[str, str],
) -> str:
    """Return a hash of all that shapes a job's shards, apart from its inputs.

    `semantics` is the version of the rules by which ids are made. A folder keeps the identity that
    its first run computed.
    """
    return digest(semantics, tokenizer, options, schema)


def fingerprint(identity: str, inputs: Sequence[Versioned]) -> str:
    """Hash a job's identity with the sizes and versions of the inputs of one shard.

    Paths are left out, so moving an input does not invalidate its shards.
    """
    if len(inputs) == 1:
        return digest(identity, inputs[0].size, inputs[0].version)
    return digest(identity, [(input.name, input.size, input.version) for input in inputs])


def owner(identity: str, fingerprints: Mapping[str, str], amendments: int) -> str:
    """Hash a job's identity, its inputs' fingerprints, and how often a run has amended an option.

    The result is what the folder's owner file holds.
    """
    return digest(identity, fingerprints, *range(amendments))


def request(semantics: int, tokenizer: str, options: Mapping[str, Any], inputs: Any) -> str:
    """Hash what a run was asked for, without listing a folder. `tokenizer` is its SHA-256."""
    return digest(semantics, tokenizer, options, inputs)
