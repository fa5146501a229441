"""Several steps as one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ..errors import InputError
from .step import Context, Operator, Step, bind_all
from .transform import Transform


@dataclass(frozen=True, eq=False, repr=False, init=False)
class StepSequence(Step):
    """Steps that run one after another, as one map function. `Pipeline` adds the ways to run it."""

    name: ClassVar = "pipeline"

    steps: tuple[Step, ...]

    def __init__(self, *steps: Step | Callable[[Any], Any]) -> None:
        """Flatten steps, pipelines and functions into `steps`, and let each step rearrange them.

        Raises `InputError` if there are none, or one is of another kind.
        """
        if not steps:
            raise InputError("a pipeline needs a step, such as streamtok.encoder(tokenizer)")
        own: Sequence[Step] = [*_flattened(steps)]
        for step in own:
            own = step.arranged(own)
        vars(self).update(steps=tuple(own))

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the operators of all the steps, each bound in its place, as one list."""
        return [operator for bound in bind_all(self.steps, context) for operator in bound]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.steps))})"


def _flattened(steps: Sequence[Any]) -> Iterator[Step]:
    """Yield single steps for pipelines, steps and bare functions, or raise `InputError`."""
    for step in steps:
        if isinstance(step, StepSequence):
            yield from step.steps
        elif isinstance(step, Step):
            yield step
        elif callable(step):
            yield Transform.of(transform=step)
        else:
            raise InputError(
                f"a pipeline takes steps and functions as arguments, not {type(step).__name__}"
            )
