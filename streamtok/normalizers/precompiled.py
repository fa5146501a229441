"""SentencePiece's table of replacements, which converted models carry as a compiled trie."""

from __future__ import annotations

import base64
import struct
from collections.abc import Iterator
from functools import cached_property

from ..errors import TokenizerError
from ..text.forms import Edit
from ..text.normalized import NormalizedString
from ..text.searching import clusters
from ..text.stage import Json
from ..text.stage.fields import field
from .base import Normalizer

# Longer grapheme clusters are looked up character by character.
_MAX_CLUSTER_BYTES = 5

_HAS_VALUE = 1 << 8
_IS_VALUE = 1 << 31


def _damaged(cause: str) -> TokenizerError:
    """Return the error for a malformed `precompiled_charsmap`."""
    return TokenizerError(f"the precompiled_charsmap {cause}; convert the model again")


def _children(node: int, unit: int) -> int:
    """Return the base index of a trie node's children: the child for a byte is at base ^ byte.

    `unit` is the node's entry in the double array.
    """
    return node ^ (unit >> 10 << (8 if unit & 1 << 9 else 0))


class Precompiled(Normalizer):
    """Applies the `precompiled_charsmap` of a SentencePiece model.

    The bytes are the size of a trie, the trie as a double array of 32-bit units, and the
    replacements that it points to, each ended by a zero byte.
    """

    def __init__(self, precompiled_charsmap: bytes) -> None:
        """Split the map into its trie and replacements; raise `TokenizerError` if malformed."""
        if isinstance(precompiled_charsmap, int):
            raise TypeError("precompiled_charsmap must be bytes, not int")
        self._charsmap = bytes(precompiled_charsmap)
        self._unit_count = int.from_bytes(self._charsmap[:4], "little") // 4
        end = 4 + 4 * self._unit_count
        if not self._unit_count or end > len(self._charsmap):
            raise _damaged("is empty or cut off")
        self._replacements = self._charsmap[end:]
        try:
            self._replacements.decode()
        except UnicodeDecodeError:
            raise _damaged("has replacements that are not UTF-8") from None

    def to_json(self) -> Json:
        """Return the stage's JSON, with the map in base64."""
        charsmap = base64.b64encode(self._charsmap).decode()
        return {"type": "Precompiled", "precompiled_charsmap": charsmap}

    @classmethod
    def _from_json(cls, fields: Json) -> Precompiled:
        """Build the stage from a map in base64, padded or not, or raise `TokenizerError`."""
        text = field(fields, "precompiled_charsmap", str)
        try:
            charsmap = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        except ValueError:
            raise _damaged("is not base64") from None
        return cls(charsmap)

    @cached_property
    def _units(self) -> tuple[int, ...]:
        """The trie's double array, as 32-bit integers."""
        return struct.unpack_from(f"<{self._unit_count}I", self._charsmap, 4)

    def _lookup(self, key: str) -> str | None:
        """Return the replacement of the shortest entry that `key` starts with, or None."""
        units = self._units
        node = _children(0, units[0])
        try:
            for byte in key.encode():
                unit = units[node ^ byte]
                if not byte or unit & (_IS_VALUE | 0xFF) != byte:
                    return None
                node = _children(node ^ byte, unit)
                if unit & _HAS_VALUE:
                    start = units[node] & ~_IS_VALUE
                    end = self._replacements.find(0, start)
                    return self._replacements[start : end if end >= 0 else None].decode()
        except (IndexError, UnicodeDecodeError):
            raise _damaged("has an entry that points nowhere") from None
        return None

    def _parts(self, text: str) -> Iterator[tuple[str, str | None]]:
        """Split text into grapheme clusters or characters, each with its replacement or None."""
        for cluster in clusters(text):
            is_short = len(cluster) > 1 and len(cluster.encode()) <= _MAX_CLUSTER_BYTES
            if is_short and (replacement := self._lookup(cluster)) is not None:
                yield cluster, replacement
            else:
                yield from ((char, self._lookup(char)) for char in cluster)

    def _normalize(self, text: NormalizedString) -> None:
        """Replace each cluster or character that the map has, in place, and keep the offsets."""
        edits: list[Edit] = []
        unreported = 0
        changed = False
        for part, replacement in self._parts(text.normalized):
            if replacement is None:
                edits.append((part, 0))
                continue
            changed = True
            edits += [(char, int(index >= len(part))) for index, char in enumerate(replacement)]
            shortfall = max(len(part) - len(replacement), 0)
            if edits:
                edits[-1] = (edits[-1][0], edits[-1][1] - shortfall)
            else:
                unreported += shortfall
        if changed:
            text._edit(edits, unreported)
