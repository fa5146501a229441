"""All that is known of a job before it writes anything, as it is stored.

The first run scans the inputs. Other ranks, and later runs on the same inputs, read its plan.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..shards.manifest import SIDE
from ..storage.folder import Folder
from .units import Unit

VERSION = 1
PLAN = f"{SIDE}/plan.jsonl"


@dataclass(frozen=True)
class Plan:
    key: str  # a digest of all that it was made from
    head: dict[str, Any]  # that of the manifest
    owner: str
    carried: pa.Schema  # the columns that come from the inputs
    lines: Sequence[bytes]  # the units, largest first. A rank parses only its own

    def units(self, rank: int = 0, world_size: int = 1) -> list[Unit]:
        return [Unit.from_json(json.loads(line)) for line in self.lines[rank::world_size]]

    def to_bytes(self) -> bytes:
        schema = base64.b64encode(self.carried.serialize()).decode()
        header = json.dumps({"head": self.head, "owner": self.owner, "carried": schema})
        body = b"\n".join([header.encode(), *self.lines])
        first = {"version": VERSION, "key": self.key, "sha256": hashlib.sha256(body).hexdigest()}
        return json.dumps(first).encode() + b"\n" + body

    @classmethod
    def stored(cls, folder: Folder, key: str) -> Plan | None:
        """One that is damaged, or of another version or job, is as good as none."""
        first, _, body = (folder.read(PLAN) or b"").partition(b"\n")
        wanted = {"version": VERSION, "key": key, "sha256": hashlib.sha256(body).hexdigest()}
        if first != json.dumps(wanted).encode():
            return None
        line, *lines = body.split(b"\n")
        header = json.loads(line)
        carried = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(header["carried"])))
        return cls(key, header["head"], header["owner"], carried, lines)
