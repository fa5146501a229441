"""Reads the quotas of a mix of release 0.1, which stored them in its plan and not its manifest."""

import hashlib
import json
from contextlib import suppress


def planned_takes(plan: bytes, owner: str) -> list[list[int]] | None:
    """Return the source, epoch, shard and token quota of each unit of a version 1 `plan.jsonl`.

    Returns None if the plan is damaged, of another version, or not that of the job `owner`.
    """
    line, _, body = plan.partition(b"\n")
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        first = json.loads(line)
        if first["version"] == 1 and first["sha256"] == hashlib.sha256(body).hexdigest():
            header, *units = map(json.loads, body.split(b"\n"))
            if header["owner"] == owner:
                # A unit has one member, whose section ends with the take as JSON text.
                return [json.loads(members[0][-1][-1])[:4] for members, _ in units]
    return None
