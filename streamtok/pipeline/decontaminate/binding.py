"""Makes a decontaminator's operators, for the columns that the steps around it tokenize."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ..chat.options import ChatColumns
from ..chat.step import ChatEncoder
from ..encode.step import Encoder
from ..step import Context, Operator, Reads, Step
from .operators import OverlapDropping, OverlapMasking, RowSearch
from .texts import SearchedColumn

if TYPE_CHECKING:
    from .index import OverlapIndex

# The columns that the user has named: of the rows, and of the benchmarks.
Named = tuple[tuple[str, ...], tuple[str, ...]]

_TEXT = "text"


def dropping(
    name: str,
    index: OverlapIndex,
    readers: Sequence[Step],
    named: Named,
    context: Context,
    by_origin: bool,
) -> Operator:
    """Return the operator that drops the rows which overlap a benchmark in `index`.

    It searches the columns that the user has `named`, or else all that the steps in `readers`
    tokenize, or else "text". With `by_origin`, the rows of one document are counted as one.
    """
    if readers and not named[0]:
        return OverlapDropping(name, _search_for(readers, index, context), by_origin)
    return OverlapDropping(name, _named_search(named, "any", index, context), by_origin)


def masking(
    name: str,
    index: OverlapIndex,
    encoders: Sequence[Encoder | ChatEncoder],
    named: Named,
    context: Context,
) -> list[Operator]:
    """Return a masking operator for each encoder or, with none, one that uses `offset_mapping`.

    Raises `InputError` if the named columns cannot be masked.
    """
    from .tokens import ChatFinder, OffsetFinder, TextFinder

    if not encoders:
        if len(named[0]) > 1:
            raise InputError(
                "to mask several columns, put the encoder and then the decontaminator in one "
                "streamtok.Pipeline"
            )
        search = _named_search(named, "text", index, context)
        return [OverlapMasking(name, search, OffsetFinder(), "", None)]
    searches = [_search_for([step], index, context) for step in encoders]
    if unread := {*named[0]} - {each.name for search in searches for each in search.columns}:
        raise InputError(
            f"on_overlap='mask' is for the text that is encoded, and {min(unread)!r} is not: "
            "leave out text_column, or set on_overlap to drop"
        )
    made = None if context.made is None else context.made.names
    return [
        OverlapMasking(
            name,
            search,
            TextFinder(step, context)
            if isinstance(step, Encoder)
            else ChatFinder(step, context, index),
            step.output_prefix,
            made,
        )
        for step, search in zip(encoders, searches, strict=True)
    ]


def _named_search(named: Named, holds: Any, index: OverlapIndex, context: Context) -> RowSearch:
    """Return the search of the columns that the user has named, or else of "text".

    `holds` is the `SearchedColumn.holds` of named columns. If there are none and the benchmarks
    have one named column, rows may have that in place of "text".
    """
    own, others = named
    names = own or (_TEXT,)
    other = others[0] if not own and len(others) == 1 and others[0] != _TEXT else None
    columns = tuple(SearchedColumn(name, holds if own else "text") for name in names)
    return RowSearch(index, columns, Reads(required=names), context.is_job, other)


def _search_for(readers: Sequence[Any], index: OverlapIndex, context: Context) -> RowSearch:
    """Return the search of every column that these steps tokenize, read as they read it."""
    columns: list[SearchedColumn] = []
    texts: list[str] = []
    for step in readers:
        if isinstance(step, ChatEncoder):
            names = ChatColumns.of(step, step.column, step.completion_column)
            required = names.required().values()
            in_order = filter(None, (*reversed(names[2:]), *names[:2]))
            columns += (SearchedColumn(name, "chat", name not in required) for name in in_order)
            texts.append(step.column)
        else:
            second = isinstance(step, Encoder) and (step.completion_column or step.pair_column)
            own = [step.column, *([second] if second else [])]
            columns += map(SearchedColumn, own)
            texts += own
    columns = [*dict.fromkeys(columns)]
    others = [each for each in columns if each.name not in texts]
    reads = Reads(
        tuple(dict.fromkeys(texts)),
        required=tuple(each.name for each in others if not each.is_optional),
        optional=tuple(each.name for each in others if each.is_optional),
        structured=isinstance(readers[0], ChatEncoder)
        or getattr(readers[0], "label_column", None) is not None,
    )
    return RowSearch(index, tuple(columns), reads, context.is_job)
