"""Keeps the values that streamtok chose for a job, so that a resumed run makes the same shards.

A value is *chosen* if the user left its option open: a default, the config's EOS, today's date.
The manifest stores them, and a later run takes them from there and not from its own defaults.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from ..errors import InputError
from ..options import declared, values_of
from ..pipeline.encode.special_tokens import AUTO, NONE
from ..pipeline.step import Step
from .bound_steps import suffixes
from .job import Job

J = TypeVar("J", bound=Job)
Options = Mapping[str, Any]


def make_job(
    make: Callable[[Sequence[Step], Options], J],
    steps: Sequence[Step],
    options: Options,
    option_names: Collection[str],
    stored: Options,
) -> J:
    """Return the job that `make` builds, with `stored` values for the options left open.

    This sets the job's `chosen`. If the stored values cause an `InputError`, it is built without
    them. `option_names` are those that the job has apart from its steps'.
    """
    ends = suffixes(steps, option_names)
    given = {name: value for name, value in options.items() if value is not None}
    for step, end in zip(steps, ends, strict=True):
        given |= {name + end: getattr(step, name) for name in step.given}
    kept = {name: value for name, value in stored.items() if _agrees(given, name, value)}
    try:
        resumed = [_choosing(step, kept, end) for step, end in zip(steps, ends, strict=True)]
        job = make(resumed, {**options, **kept})
    except InputError:
        if not kept:
            raise
        # They may not go with options that the user has changed. That is the fault to report.
        job = make(steps, options)
    values = values_of(*job.option_groups())
    values.pop("column", None)  # it follows from the steps
    for own, end in zip(job.bound.effective_values(), ends, strict=True):
        values |= {name + end: value for name, value in own.items()}
    chosen = {n: value for n, value in values.items() if _agrees(given, n, None) or n in kept}
    job.chosen = json.loads(json.dumps(chosen, sort_keys=True, default=repr))
    return job


def _choosing(step: Step, kept: Options, suffix: str) -> Step:
    """Return the step with the `kept` values of its options, where they differ from its own.

    `kept` has a manifest's chosen values, in which this step's names end with `suffix`.
    """
    names = (member.name for member, _ in declared(step) if member.name + suffix in kept)
    values = {name: kept[name + suffix] for name in names}
    own = json.loads(json.dumps({name: getattr(step, name) for name in values}, default=repr))
    return step.choosing({name: value for name, value in values.items() if value != own[name]})


def _agrees(given: Options, name: str, chosen: Any) -> bool:
    """Tell whether the option `name` is absent from `given`, or has the value `chosen` there.

    A BOS or EOS that is given as "auto" agrees with any value but "none".
    """
    if name not in given:
        return True
    value = given[name]
    if isinstance(value, str) and value == AUTO and name.partition("#")[0] in ("bos", "eos"):
        return bool(chosen != NONE)
    return isinstance(value, type(chosen)) and bool(value == chosen)
