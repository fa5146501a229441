"""Compiles replacements into SentencePiece's `precompiled_charsmap`."""

import base64
import struct
from itertools import count


def charsmap(replacements):
    trie, pool = {}, b""
    for key, replacement in replacements.items():
        node = trie
        for byte in key.encode():
            node = node.setdefault(byte, {})
        node[0] = len(pool)
        pool += replacement.encode() + b"\0"

    units, bases = {0: 0}, count(256)
    pending = [(0, trie)]
    for index, node in pending:
        base = next(base for base in bases if all(base ^ byte not in units for byte in node))
        units[index] |= (index ^ base) << 10 | (0 in node) << 8
        for byte, child in node.items():
            units[base ^ byte] = byte or child | 1 << 31
            if byte:
                pending.append((base ^ byte, child))
    size = (max(*units, base) | 255) + 1
    return struct.pack(f"<{size + 1}I", 4 * size, *(units.get(n, 0) for n in range(size))) + pool


def precompiled(replacements):
    encoded = base64.b64encode(charsmap(replacements)).decode()
    return {"type": "Precompiled", "precompiled_charsmap": encoded}
