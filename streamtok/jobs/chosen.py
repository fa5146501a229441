"""Keeps the values that streamtok chose for a job, so that a resumed run makes the same shards.

A value is *chosen* if the user left its option open: a default, the config's EOS, today's date.
The manifest stores them, and a later run takes them from there and not from its own defaults.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import InputError
from ..pipeline.encode.special_tokens import AUTO, NONE
from .job import Job


def make_job(
    make: Callable[[Mapping[str, Any]], Job], given: Mapping[str, Any], stored: Mapping[str, Any]
) -> Job:
    """Make a job from the user's options and the `stored` chosen values of its folder."""
    kept = {name: value for name, value in stored.items() if _agrees(given, name, value)}
    try:
        job = make({**given, **kept})
    except InputError:
        if not kept:
            raise
        # They may not go with options that the user has changed. That is the fault to report.
        job = make(given)
    values = job.effective_values().items()
    chosen = {name: value for name, value in values if _agrees(given, name, None) or name in kept}
    job.chosen = json.loads(json.dumps(chosen, sort_keys=True))
    return job


def _agrees(given: Mapping[str, Any], name: str, chosen: Any) -> bool:
    """Tell whether the user left this option open, or gave it the value that was chosen."""
    if name not in given:
        return True
    value = given[name]
    if isinstance(value, str) and value == AUTO and name in ("bos", "eos"):
        return bool(chosen != NONE)
    return isinstance(value, type(chosen)) and bool(value == chosen)
