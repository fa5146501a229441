"""A pipeline's steps in a job: their operators, what they read, and how the manifest names them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from ..corpus.names import find_name
from ..options import declared, values_of
from ..pipeline.counts import Counts
from ..pipeline.step import Context, Operator, Reads, StatefulOperator, Step, bind_all
from ..shards import Format

STEP_NAMES = "steps"  # among a manifest's options


class BoundSteps:
    """A job's steps, turned into operators for its output `format`.

    `taken` are the names of the job's own options. `made` are the columns of tokens that the source
    gives, if any.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        format: Format,
        taken: Collection[str],
        made: pa.Schema | None = None,
    ) -> None:
        """Bind the steps, and set `cut` to the index of the operator at which packing begins."""
        stream = format.name if format.is_stream else None
        context = Context((), made or pa.schema([]), True, stream, format.stores_labels)
        self.steps, self._bound = tuple(steps), bind_all(steps, context)
        self.suffixes = suffixes(steps, taken)
        self.operators = [*chain.from_iterable(self._bound)]
        packing = (bound for step, bound in zip(steps, self._bound, strict=True) if step.packs)
        joining = (o for bound in packing for o in bound if isinstance(o, StatefulOperator))
        first = next(joining, None)
        self.packs = first is not None
        # The operators from here on join rows, so any shuffle comes before them.
        self.cut = len(self.operators) if first is None else self.operators.index(first)

    def insert(self, at: int, operator: Operator) -> None:
        """Insert an operator of the job's own at index `at`, which must not be after `cut`."""
        self.operators.insert(at, operator)
        self.cut += 1

    def identity(self) -> dict[str, Any]:
        """Return the steps' names and options, which a resumed job must repeat, as JSON."""
        options: dict[str, Any] = {STEP_NAMES: [step.name for step in self.steps]}
        for step, bound, suffix in zip(self.steps, self._bound, self.suffixes, strict=True):
            options |= {name + suffix: value for name, value in step.identity(bound).items()}
        return options

    def effective_values(self) -> list[dict[str, Any]]:
        """Return each step's option values, with those that its operators have settled.

        Giving these values makes the same step again.
        """
        return [
            values_of(step) | dict(pair for each in bound for pair in each.settled().items())
            for step, bound in zip(self.steps, self._bound, strict=True)
        ]

    def warnings(self, counts: Counts) -> list[str]:
        """Return the operators' distinct warnings about these counts."""
        return [*dict.fromkeys(filter(None, (each.warning(counts) for each in self.operators)))]

    def made(self) -> list[str]:
        """Return the columns that the steps are known to make, before any packing."""
        schemas = (each.schema(pa.schema([])) for each in self.operators[: self.cut])
        return [*dict.fromkeys(name for schema in filter(None, schemas) for name in schema.names)]


def reads_of(operators: Sequence[Operator]) -> Reads:
    """Return the columns that operators read, less those that an earlier one of them makes.

    After a function of the user's, which may make any column, none is required.
    """
    texts, required, optional, made = list[str](), list[str](), list[str](), list[str]()
    structured = is_opaque = False
    for operator in operators:
        reads = operator.reads
        own_texts, own_required, own_optional = (
            [name for name in names if not find_name(name.partition(".")[0], made)]
            for names in reads[:3]
        )
        structured |= reads.structured and bool(own_texts) and not texts
        texts += own_texts
        (optional if is_opaque else required).extend(own_required)
        optional += own_optional
        if (schema := operator.schema(pa.schema([]))) is None:
            is_opaque = True
        else:
            made += schema.names
        if operator.makes_ids:
            made.append("input_ids")
    stored = [name for operator in operators for name in operator.reads.stored]
    return Reads(_unique(texts), _unique(required), _unique(optional), structured, _unique(stored))


def _unique(names: list[str]) -> tuple[str, ...]:
    """Return the names in order, without repeats."""
    return tuple(dict.fromkeys(names))


def suffixes(steps: Sequence[Step], taken: Collection[str]) -> list[str]:
    """Return what each step adds to the names of its options in a manifest, such as "#2".

    That is "", unless one of those names is `taken` by the job or by another step, or the step is a
    second of its kind. Readers of the shards go by the plain names, so the step that makes
    `input_ids` is the first to choose.
    """
    taken, seen, found = set(taken), Counter[str](), [""] * len(steps)
    for at in sorted(
        range(len(steps)), key=lambda at: bool(getattr(steps[at], "output_prefix", 0))
    ):
        step = steps[at]
        names = {member.name for member, _ in declared(step)}
        if seen[step.name] or names & taken:
            found[at] = f"#{at + 1}"
        seen[step.name] += 1
        taken |= names
    return found
