"""The options of `streamtok.train` that are its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...options import names_option, option
from ...text.stage.fields import MAX_ID
from ...tokenizer import AddedToken
from ..counting.budget import DEFAULT_MEMORY
from ..rules import RULES


@dataclass(frozen=True)
class TrainOptions:
    """What to start from, and the limits on the new vocabulary."""

    like: Any = option(None, "Keep this tokenizer's pipeline, with a new vocabulary.", "T")
    extend: Any = option(None, "Keep this BPE tokenizer's ids, and add tokens.", "T")
    special_tokens: Sequence[str | AddedToken] | None = option(
        None, "Special tokens to add. Repeat the flag for each.", "TOKEN", parse=list, repeats=True
    )
    split_at: str | Sequence[str] | None = names_option(
        f"Where tokens must end, if the pipeline does not say: some of {','.join(RULES)}, or "
        "none. Default: as the vocabulary of --like or --extend shows."
    )
    superwords: int | None = option(
        None, "Let merges join words after this many ids.", "N", parse=int, bounds=(0, MAX_ID)
    )
    min_frequency: int = option(
        0, "Merge no pair that is rarer.", "N", parse=int, bounds=(0, 2**63)
    )
    max_token_length: int | None = option(
        None, "Keep tokens shorter than this.", "N", parse=int, bounds=(1, MAX_ID)
    )
    limit_alphabet: int | None = option(
        None, "Keep only this many characters.", "N", parse=int, bounds=(0, MAX_ID)
    )
    memory: int | str = option(
        DEFAULT_MEMORY, f"The budget of all workers together. Default: {DEFAULT_MEMORY}.", "SIZE"
    )
