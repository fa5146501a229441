"""The options that say how to read a corpus."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..options.declaring import names_option, option
from ..options.values import Names, as_names
from .names import find_name


@dataclass(frozen=True)
class ReadOptions:
    """Where the text is. Whatever reads a corpus takes these."""

    column: str = option("text", "The column of text. Default: text.", "C")
    whole_files: bool = option(False, "Take each .txt file as one document, not one a line.")
    on_error: str = option(
        "stop", "What a bad file or row does. Default: stop.", "stop|skip", shapes_output=False
    )

    def __post_init__(self) -> None:
        if self.on_error not in ("stop", "skip"):
            raise InputError(f"on_error must be 'stop' or 'skip', not {self.on_error!r}")


@dataclass(frozen=True)
class CarryOptions:
    """Which other columns an encoding job reads."""

    pair_column: str | None = option(None, "A second text to encode with the first.", "C")
    keep: Names = names_option(
        "Carry only these columns. The text alone is added to all the others."
    )
    drop: Names = names_option("Do not carry these columns.")

    def __post_init__(self) -> None:
        keep, drop = as_names(self.keep), as_names(self.drop)
        if both := [name for name in keep if find_name(name, drop)]:
            raise InputError(f"{both[0]!r} is in both keep and drop: choose one")
        vars(self).update(keep=keep or None, drop=drop or None)
