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
    request: str  # the same, but of the names of the inputs and not of their files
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
        first = {"version": VERSION, "key": self.key, "request": self.request}
        return (
            json.dumps(first | {"sha256": hashlib.sha256(body).hexdigest()}).encode() + b"\n" + body
        )

    @classmethod
    def stored(cls, folder: Folder, **wanted: str) -> Plan | None:
        """Return the plan with this `key` or `request`. A damaged one is as good as none."""
        line, _, body = (folder.read(PLAN) or b"").partition(b"\n")
        facts = {"version": VERSION, "sha256": hashlib.sha256(body).hexdigest(), **wanted}
        try:
            first = json.loads(line)
            if not facts.items() <= first.items():
                return None
            digests = first["key"], first["request"]
        except (ValueError, AttributeError, KeyError, RecursionError):
            return None
        line, *lines = body.split(b"\n")
        header = json.loads(line)
        carried = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(header["carried"])))
        return cls(*digests, header["head"], header["owner"], carried, lines)
