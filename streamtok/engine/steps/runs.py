"""Steps that split by something that no pair of neighbours can tell."""

from dataclasses import dataclass

from ...kernel._native import encode as native
from ...text.unicode import scripts
from ..cuts.pairs import Pairs
from ..tables import code_table
from .base import Step


@dataclass
class FixedLength(Step):
    length: int

    def install(self, program: native.Program) -> None:
        program.add_fixed_length(self.length)

    def cuts(self, later: Pairs) -> Pairs:
        return Pairs.none()


class Scripts(Step):
    def install(self, program: native.Program) -> None:
        numbered = enumerate(scripts().values(), 1)
        program.add_scripts(code_table((members, number) for number, members in numbered))

    def cuts(self, later: Pairs) -> Pairs:
        return Pairs.none()
