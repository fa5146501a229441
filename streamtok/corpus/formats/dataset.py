"""A `datasets.Dataset`, read in the order that its shuffles and selections give it."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from ..columns import Selection
from ..interface import BadFileError, FileBlock, InputFile, Layout, Section, even_sections
from ..paths import roots
from .tables import table_blocks


def survey(file: InputFile, selection: Selection, part_size: int | None) -> Layout:
    """Return a `Dataset`'s columns, and its rows as sections of about `part_size` bytes.

    Raises `BadFileError` if it has a transform.
    """
    if file.dataset.format["type"] == "custom":
        raise BadFileError(
            "it has a transform, which a job cannot run: apply that with map, "
            "or call with_format(None) to encode the stored text"
        )
    stored = file.dataset.data.table
    layout = selection.layout(stored.schema, [])
    rows = len(file.dataset)
    size = (
        stored.select(roots(layout.columns, stored.schema)).nbytes * rows // max(1, stored.num_rows)
    )
    return layout._replace(sections=even_sections(rows, size, part_size))


def blocks(
    file: InputFile, section: Section, columns: dict[str, str], selection: Selection
) -> Iterator[FileBlock]:
    """Yield the rows of one section of a `Dataset` in blocks, with only the given columns."""
    names = roots(columns, file.dataset.data.table.schema)
    dataset = file.dataset.with_format("arrow", columns=names)
    left = range(len(dataset))[section.start : section.stop]

    def take(count: int) -> pa.Table | None:
        """Return up to `count` more rows of the section, or None at its end."""
        nonlocal left
        rows, left = left[:count], left[count:]
        return dataset[rows.start : rows.stop].select(names) if rows else None

    return table_blocks(take, file, section, columns, selection, section.start)
