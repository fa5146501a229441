"""The options that say where counts are kept."""

from __future__ import annotations

from dataclasses import dataclass

from ...options.declaring import option
from ...stage.files import StrPath


@dataclass(frozen=True)
class CountOptions:
    checkpoint: StrPath | None = option(
        None, "A folder that keeps the counts, so that no later run counts them again.", "DIR"
    )
