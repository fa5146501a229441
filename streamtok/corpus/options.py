"""The options that say how to read a corpus."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from ..errors import InputError
from ..options import Names, as_names, names_option, option
from .names import NameIndex
from .template import parse_template


@dataclass(frozen=True)
class ReadOptions:
    """The options that say where an input's text is, and what a bad row does."""

    column: str = option("text", "The column of text. Default: text.", "C")
    whole_files: bool = option(
        False, "Take each text file as one document, not one a line. This reads a source tree."
    )
    on_error: str = option(
        "stop", "What a bad file or row does. Default: stop.", "stop|skip", shapes_output=False
    )
    template: str | None = option(
        None, r"Build the text from several columns, as in '{title}\n\n{body}'.", "TEXT"
    )
    separator: str | None = option(
        None, "In plain text, the text between documents. Default: a line end.", "TEXT"
    )
    quoting: str | None = option(
        None,
        "Whether quotes in CSV are text, or enclose values. By default they enclose values, but "
        "not lines that each look like a row.",
        "none|excel",
    )
    column_names: Names = names_option("The columns of CSV files that have no header.")

    def __post_init__(self) -> None:
        """Raise `InputError` for bad or conflicting options, and make `column_names` a tuple."""
        if self.on_error not in ("stop", "skip"):
            raise InputError(f"on_error must be 'stop' or 'skip', not {self.on_error!r}")
        if self.quoting not in (None, "none", "excel"):
            raise InputError(f"quoting must be 'none' or 'excel', not {self.quoting!r}")
        if self.separator == "":
            raise InputError("separator is empty: give the text that lies between documents")
        if self.separator and self.whole_files:
            raise InputError("separator and whole_files both say what a document is: choose one")
        if self.template is not None:
            parse_template(self.template)
        vars(self).update(column_names=_column_names(self.column_names) or None)


def _column_names(names: Names) -> tuple[str, ...]:
    """Return the `column_names` option as a tuple, keeping repeated and empty names in place."""
    return tuple(
        name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())
    )


@dataclass(frozen=True)
class CarryOptions:
    """The options that choose which columns an encoding job reads besides its text."""

    pair_column: str | None = None  # a second text, which the steps name
    keep: Names = names_option(
        "Store only these input columns. Naming just the text adds it to all the others. "
        "Default: all but the text."
    )
    drop: Names = names_option("Do not store these input columns.")

    def __post_init__(self) -> None:
        """Make `keep` and `drop` tuples or None, and raise `InputError` if they overlap."""
        keep, drop = as_names(self.keep), as_names(self.drop)
        if both := [*filter(NameIndex(drop).find, keep)]:
            raise InputError(f"{both[0]!r} is in both keep and drop: choose one")
        for kept, dropped in product(keep, (name for name in drop if "." in name)):
            if dropped.casefold().startswith(f"{kept.casefold()}."):
                raise InputError(
                    f"keep would store {kept!r} whole, with {dropped!r} in it: leave it out of "
                    f"keep, or name the members to keep, as in {kept}.NAME"
                )
        vars(self).update(keep=keep or None, drop=drop or None)
