"""All that is known of a job before it writes anything, as it is stored.

The first run surveys the inputs. Other ranks, and later runs on the same inputs, read its plan. It
holds nothing that cannot be worked out again, so a plan of another version is simply made anew.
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
from .scan.units import Unit

VERSION = 2
PLAN = f"{SIDE}/plan.jsonl"


@dataclass(frozen=True)
class Plan:
    """A job's units and columns."""

    request: str  # the digest of what was asked for
    head: dict[str, Any]  # that of the manifest
    owner: str
    # The columns that come from the inputs, and then those that each opaque step was seen to make.
    schemas: Sequence[pa.Schema]
    lines: Sequence[bytes]  # the units, largest first. A rank parses only its own

    def units(self, rank: int = 0, world_size: int = 1) -> list[Unit]:
        """Return one rank's share of the units."""
        return [Unit.from_json(json.loads(line)) for line in self.lines[rank::world_size]]

    def to_bytes(self) -> bytes:
        """Return the plan file: a line with its checksum, a header, and a line for each unit."""
        schemas = [base64.b64encode(schema.serialize()).decode() for schema in self.schemas]
        header = json.dumps({"head": self.head, "owner": self.owner, "schemas": schemas})
        body = b"\n".join([header.encode(), *self.lines])
        return json.dumps(_first_line(self.request, body)).encode() + b"\n" + body

    @classmethod
    def stored(cls, folder: Folder, request: str) -> Plan | None:
        """Return the folder's plan, or None if it is missing, damaged or for another request."""
        line, _, body = (folder.read(PLAN) or b"").partition(b"\n")
        if line != json.dumps(_first_line(request, body)).encode():
            return None
        line, *lines = body.split(b"\n")
        header = json.loads(line)
        buffers = (pa.py_buffer(base64.b64decode(text)) for text in header["schemas"])
        schemas = [*map(pa.ipc.read_schema, buffers)]
        return cls(request, header["head"], header["owner"], schemas, lines)


def _first_line(request: str, body: bytes) -> dict[str, Any]:
    """Return the plan file's first line as a dict: version, request and the body's SHA-256."""
    return {"version": VERSION, "request": request, "sha256": hashlib.sha256(body).hexdigest()}
