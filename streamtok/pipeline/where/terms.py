"""Takes a pyarrow expression apart, and puts it together again with some parts replaced.

pyarrow shows the parts of an expression only in its serialized form: an IPC file with a column for
each literal, whose schema's metadata lists the calls, fields and literals in prefix order. That
form is not documented, so each expression is rebuilt from its parts, and refused if it differs.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError


class Term(NamedTuple):
    """A field, a literal or a call within an expression."""

    start: int  # its entries in the serialized form
    stop: int
    field: str | None = None  # with dots between the steps to a member
    function: str | None = None
    arguments: tuple[Term, ...] = ()
    value: pa.Scalar | None = None  # a literal, or the options of a call


class Terms:
    """A pyarrow expression parsed into a tree of `Term`s, whose top is `root`."""

    def __init__(self, expression: pc.Expression) -> None:
        """Parse the expression's serialized form. Raises `InputError` if it is not understood."""
        try:
            self._deserialize, (data,) = expression.__reduce__()
        except pa.ArrowException:
            raise InputError("where must refer to fields by name, not by position") from None
        try:
            self.values = pa.ipc.open_file(data).get_batch(0)
            self.entries = [*_metadata(self.values.schema)]
            self.fields: list[Term] = []  # in the order that they are written
            self.root = self._read()
            understood = str(self.replaced([])) == str(expression)
        except (pa.ArrowException, LookupError, TypeError, ValueError):
            understood = False
        if not understood:
            raise InputError(
                f"where cannot read this expression of pyarrow {pa.__version__}: write it in SQL"
            )

    def _read(self) -> Term:
        """Parse the serialized entries, fill `fields`, and return the root term.

        This does not recurse, since calls may be thousands deep.
        """
        open_calls: list[tuple[int, list[Term]]] = [(0, [])]
        at, options = 0, None
        while at < len(self.entries):
            start, (key, text), at = at, self.entries[at], at + 1
            siblings = open_calls[-1][1]
            if key == "call":
                open_calls.append((start, []))
            elif key == "options":
                options = self.values.column(int(text))[0]
            elif key == "end":
                start, arguments = open_calls.pop()
                open_calls[-1][1].append(Term(start, at, None, text, tuple(arguments), options))
                options = None
            elif key == "literal":
                siblings.append(Term(start, at, value=self.values.column(int(text))[0]))
            else:
                at += {"field_ref": 0, "nested_field_ref": text.isdigit() and int(text)}[key]
                steps = [name for kind, name in self.entries[start:at] if kind == "field_ref"]
                self.fields.append(Term(start, at, ".".join(steps)))
                siblings.append(self.fields[-1])
        ((_, (root,)),) = open_calls
        return root

    def replaced(self, fields: Iterable[tuple[Term, str]]) -> pc.Expression:
        """Return the expression with each given term replaced by a reference to the named field."""
        entries, done = [], 0
        for term, name in sorted(fields, key=lambda pair: pair[0].start):
            entries += [*self.entries[done : term.start], ("field_ref", name)]
            done = term.stop
        metadata = pa.KeyValueMetadata([*entries, *self.entries[done:]])
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, self.values.schema.with_metadata(metadata)) as writer:
            writer.write_batch(self.values)
        return self._deserialize(sink.getvalue())


def _metadata(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """Yield a schema's metadata in order, with the repeated keys that `Schema.metadata` drops.

    In Arrow's C data interface, a schema's third pointer leads to the number of entries, and then
    to each key and value after its length, all as int32.
    """
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )
    capsule = schema.__arrow_c_schema__()
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_schema")[2]

    def take(size: int) -> bytes:
        """Read the next `size` bytes at `address`."""
        nonlocal address
        address += size
        return ctypes.string_at(address - size, size)

    def count() -> int:
        """Read the next 32-bit integer."""
        return int.from_bytes(take(4), sys.byteorder)

    for _ in range(count() if address else 0):
        yield take(count()).decode(), take(count()).decode()
