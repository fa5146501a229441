"""Finds and selects columns by name, and members of structs by paths such as `page.body`.

A column whose own name has the dot is preferred to a member.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa

from .names import NameIndex, find_name, folded


class ColumnIndex:
    """Finds columns and members of structs, by the names that a user gives."""

    def __init__(self, schema: pa.Schema) -> None:
        """Index the names and types of the schema's top-level columns."""
        self.types = dict(zip(schema.names, schema.types, strict=True))
        self._schema = schema
        self._names = NameIndex(self.types)

    def find(self, name: str) -> str | None:
        """Return the input's own spelling of a column name or path, or None if it has none.

        A path that is found is added to `types`.
        """
        if (found := self._names.find(name)) is not None or "." not in name:
            return found
        first, *steps = name.split(".")
        if (path := self._names.find(first)) is None:
            return None
        kind = self.types[path]
        for step in steps:
            members = _members(kind)
            if (member := find_name(step, members)) is None:
                return None
            path, kind = f"{path}.{member}", members[member]
        self.types[path] = kind
        return path

    def find_all(self, name: str) -> list[str]:
        """Return in a list the match that `find` gives, or else all that match in another case."""
        if (found := self.find(name)) is not None:
            return [found]
        return [path for path in _paths(self._schema) if folded(path) == name.casefold()]


def _paths(columns: Iterable[pa.Field], above: str = "") -> Iterator[str]:
    """Yield the name of each column and the path of each struct member, with `above` in front."""
    for column in columns:
        yield above + column.name
        if pa.types.is_struct(column.type):
            yield from _paths(column.type, f"{above}{column.name}.")


def _members(kind: pa.DataType) -> dict[str, pa.DataType]:
    """Return the type of each member of a struct. Other types have no members."""
    return {member.name: member.type for member in kind} if pa.types.is_struct(kind) else {}


def leaves(columns: Iterable[pa.Field], above: str = "") -> Iterator[tuple[str, pa.DataType]]:
    """Yield the path and type of each column or nested member that is not itself a struct."""
    for column in columns:
        if pa.types.is_struct(column.type):
            yield from leaves(column.type, f"{above}{column.name}.")
        else:
            yield above + column.name, column.type


def root_of(path: str, names: Collection[str]) -> str:
    """Return the name of the top-level column, among `names`, in which a path lies."""
    return path if path in names else path.partition(".")[0]


def roots(paths: Iterable[str], schema: pa.Schema) -> list[str]:
    """Return the distinct top-level columns that must be read to get these paths."""
    names = set(schema.names)
    return list(dict.fromkeys(root_of(path, names) for path in paths))


def without(kind: pa.DataType, paths: Sequence[Sequence[str]]) -> pa.DataType | None:
    """Return a type without the members at `paths`, or None if nothing is left of it.

    Each path is a list of member names. An empty one removes the whole type.
    """
    if not paths:
        return kind
    if not all(paths):
        return None
    members = [
        (member.name, without(member.type, [path[1:] for path in paths if path[0] == member.name]))
        for member in kind
    ]
    left = [(name, member) for name, member in members if member is not None]
    return pa.struct(left) if left else None


def select(table: pa.Table, paths: Iterable[str]) -> list[pa.ChunkedArray]:
    """Return a table's values for each column name or path."""
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    chosen = []
    for path in paths:
        first, *steps = [path] if path in columns else path.split(".")
        column = columns[first]
        for step in steps:
            # Unlike `field`, this makes the members of a null struct null.
            column = column.flatten()[column.type.get_all_field_indices(step)[-1]]
        chosen.append(column)
    return chosen
