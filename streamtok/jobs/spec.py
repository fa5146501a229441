"""What a job is asked to do: sources, steps, exchanges, the steps after them, and the output."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ..corpus.finding.find import FindOptions
from ..corpus.options import CarryOptions, ReadOptions
from ..options import changed, option
from .exchanges.base import Exchange
from .output import OutputOptions
from .steps.base import Step


@dataclass(frozen=True)
class Sources:
    find: FindOptions
    read: ReadOptions
    carry: CarryOptions


@dataclass(frozen=True)
class Conventions:
    """What no user chooses, and the folders of earlier releases keep for good."""

    carries_stale_columns: bool = option(False, "Store the columns of an earlier tokenizer.")
    finds_as_before: bool = option(False, "Find files by the rules of release 0.1.")
    keeps_split_words: bool = option(False, "Name shards so even if load_dataset misses some.")


@dataclass(frozen=True)
class JobSpec:
    """Each part is a frozen dataclass of options. No two parts have an option of one name."""

    sources: Sources
    steps: tuple[Step, ...]
    exchanges: tuple[Exchange, ...]
    after: tuple[Step, ...]
    output: OutputOptions
    conventions: Conventions

    def parts(self) -> list[Any]:
        sources = vars(self.sources).values()
        return [*sources, *self.steps, *self.exchanges, *self.after, self.output, self.conventions]

    def to_json(self) -> dict[str, Any]:
        """The options that shape the output and are not at their default, by name."""
        return dict(json.loads(json.dumps(changed(*self.parts()))))
