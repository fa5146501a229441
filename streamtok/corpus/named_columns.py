"""Checks that some input has each column that an option names, before any row is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from ..errors import InputError, warn
from ..options import listed
from .columns import Selection
from .interface import METADATA, BadFileError, InputFile, Layout
from .names import folded
from .opening import reading

_LONG_SEARCH_BYTES = 1 << 30


def check_named_columns(sources: Sequence[tuple[InputFile, Layout]], selection: Selection) -> None:
    """Raise `InputError` if no input has some column that `keep`, `drop` or a step names.

    JSON files are searched for it, to their end if need be.
    """
    if not sources:
        return
    tables = [layout for _, layout in sources if layout.present is not None]
    json_files = [source for source in sources if source[1].present is None]
    present = {name: None for layout in tables for name in layout.present or ()}
    own = (*selection.texts, *selection.origins)
    read = {folded(name) for layout in tables for name in layout.columns.values()}
    read.update(map(folded, own))
    keepable = {*map(folded, (*present, *own)), *([METADATA] if json_files else [])}
    for _, layout in json_files:  # the first lines have given these a type
        keepable.update(folded(each.name) for each in layout.schema if each.type != pa.null())
    dropped = {name for _, layout in sources for name in layout.dropped}
    uses = {name: "" for name in selection.needs if folded(name) not in read}
    uses |= {name: "keep" for name in selection.keep if folded(name) not in keepable}
    uses |= {name: "drop" for name in selection.asked_drop if name not in dropped}
    search = _JsonSearch(list(uses))
    # Any line may be the first with a field, but most fields are in the first block of some file.
    longer = [source for source in json_files if search.missing and not search.read(*source, 1)]
    for source in longer:
        if search.missing:
            search.read(*source, math.inf)
    if search.missing:
        name = search.missing[0]
        known = ", ".join(filter(None, (listed(present), search.fields))) or "none"
        if uses[name]:
            fault = f"there is no column {name!r} to {uses[name]}: only {known}"
        else:
            fault = f"no input has a column {name!r}. There are: {known}"
            if name == "length":
                fault += ". For the number of tokens, add length to the encoder's fields"
        raise InputError(fault + search.damage)


class _JsonSearch:
    """Searches JSON files for field names. `missing` has those that are not yet seen."""

    def __init__(self, names: list[str]) -> None:
        self.missing = names
        self.fields = ""  # a list of some that the first objects have
        self.damage = ""  # a sentence on the first file that could not be read to its end
        self._size = 0

    def read(self, file: InputFile, layout: Layout, most_blocks: float) -> bool:
        """Search up to `most_blocks` blocks of a file; return False if it stopped before the end.

        Names that are found leave `missing`, and the search stops once that is empty. A damaged
        file counts as ended, and is noted.
        """
        from .formats.jsonl import search_fields

        blocks = search_fields(file, layout.sections[0].form, self.missing)
        try:
            with reading(file), closing(blocks):
                for count, (missing, fields, size) in enumerate(blocks, 1):
                    self.missing, self.fields = missing, self.fields or fields
                    if not missing or count >= most_blocks:
                        return False
                    self._count(size)
        except BadFileError as error:
            self.damage = self.damage or f". {file.url} was not read to its end, since {error}"
        return True

    def _count(self, size: int) -> None:
        """Add to the bytes searched, and warn once when the search becomes long."""
        if self._size < _LONG_SEARCH_BYTES <= self._size + size:
            warn(
                f"no object in a GiB of JSON has the field {self.missing[0]!r}, so the rest is "
                f"searched before work starts. The first ones have {self.fields}"
            )
        self._size += size
