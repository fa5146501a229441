"""How a training stream follows a packer's remainder, and so can resume without storing it."""

from __future__ import annotations

from dataclasses import dataclass

from ..step import StatefulOperator


@dataclass
class TokenTally:
    """How far a packer has come in the sequence of its documents' tokens.

    It holds the tokens from `packed` to `taken`, and only those decide its later rows.
    """

    packed: int = 0  # those in rows. A packer that starts with some passes over so many
    taken: int = 0
    fills_rows: bool = False  # whether only `flush` makes a short row


class CarryingOperator(StatefulOperator):
    """An operator that joins rows, and carries the last tokens of a batch on to the next."""

    def tallying(self, tally: TokenTally) -> StatefulOperator:
        """Return an operator whose started copy goes on from this tally, and keeps it current."""
        raise NotImplementedError
