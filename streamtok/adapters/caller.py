"""Finds the `map` of `datasets` that is running a map function, and what it was asked to do.

`datasets` passes a function its batch and nothing else. Who takes the answer, and which columns are
to be removed, can only be read from its stack frames. None of that is documented, so each reading
is first tried on a tiny dataset. If that fails, the answer is what any other caller gets.
"""

from __future__ import annotations

import sys
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

if TYPE_CHECKING:
    from types import CodeType, FrameType

_MODULE_OF_MAP, _MODULE_OF_STREAMS = _MODULES = (
    "datasets.arrow_dataset",
    "datasets.iterable_dataset",
)
_FILTERS = ("get_indices_from_mask_function", "add_mask")
ROW_NUMBER = "indices"


class MapCall(NamedTuple):
    """A running `Dataset.map` or `IterableDataset.map`."""

    is_streaming: bool
    is_direct: bool  # whether it takes our answer itself, with no function of the user's between
    removed: tuple[str, ...] | None = None  # its `remove_columns`, unless that cannot be read
    table: pa.Table | None = None  # the batch before it was formatted, in `Dataset.map`

    @property
    def is_known_and_direct(self) -> bool:
        """Whether the `map`'s `remove_columns` could be read, and it takes our answer itself."""
        return self.is_direct and self.removed is not None


def is_called_by_map() -> bool:
    """Tell whether `Dataset.map` itself called the map function, and takes Arrow for an answer."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("streamtok."):
        frame = frame.f_back
    return is_frame_of_map(frame)


def is_frame_of_map(frame: FrameType | None) -> bool:
    """Tell whether a frame is of `Dataset.map`, and its writer takes Arrow for an answer."""
    module = frame and frame.f_globals.get("__name__")
    return module == _MODULE_OF_MAP and _writer_takes_arrow()


def is_frame_of_filter(frame: FrameType) -> bool:
    """Tell whether a frame is of a dataset's `filter`, which would take any answer for a mask."""
    return frame.f_code.co_name in _FILTERS and frame.f_globals.get("__name__") in _MODULES


def map_call() -> MapCall | None:
    """Return the innermost `map` of `datasets` that is running in this thread, or None."""
    frame, is_direct = _frame_of_datasets()
    if frame is None:
        return None
    is_streaming = frame.f_globals["__name__"] == _MODULE_OF_STREAMS
    if not (_streams_are_known() if is_streaming else _maps_are_known()):
        return MapCall(is_streaming, is_direct)
    return _read_call(frame, is_direct)


def mapped_rows() -> tuple[Any, int] | None:
    """Return the dataset, in Arrow format, and the row number of a running `Dataset.map`, or None.

    It is None too if that map is batched.

    A function of the user's may pass on any row, so the caller must compare it with this one.
    """
    frame, _ = _frame_of_datasets()
    row = frame and frame.f_locals.get(ROW_NUMBER)
    dataset = _local(frame, "arrow_formatted_shard") if type(row) is int else None
    return None if dataset is None else (dataset, row)  # type: ignore[return-value]


def _frame_of_datasets() -> tuple[FrameType | None, bool]:
    """Return the innermost stack frame of `Dataset` or `IterableDataset` code, or None.

    Also return whether all the frames that it has called are streamtok's own.
    """
    frame: FrameType | None = sys._getframe(1) if "datasets" in sys.modules else None
    is_direct = True
    while frame and (module := frame.f_globals.get("__name__", "")) not in _MODULES:
        is_direct = is_direct and module.startswith("streamtok.")
        frame = frame.f_back
    return frame, is_direct


def _local(frame: FrameType | None, name: str) -> Any:
    """Return a variable of the `Dataset._map_single` that has called this frame, or None."""
    while frame and frame.f_globals.get("__name__") == _MODULE_OF_MAP:
        if frame.f_code.co_name == "_map_single":
            return frame.f_locals.get(name)
        frame = frame.f_back
    return None


def _read_call(frame: FrameType | None, is_direct: bool) -> MapCall | None:
    """Read a `map` from the frame that calls its function. Return None for any other frame."""
    variables = frame.f_locals if frame else {}
    if "pa_inputs" in variables:
        removed = _local(frame, "remove_columns")
        return MapCall(False, is_direct, tuple(removed or ()), variables["pa_inputs"])
    stream: Any = variables.get("self")
    if hasattr(stream, "remove_columns") and hasattr(stream, "function"):
        return MapCall(True, is_direct, tuple(stream.remove_columns or ()))
    return None


def _tiny_dataset() -> Any:
    """Return a `Dataset` of one row with the columns "a" and "b", on which to try `map`."""
    return sys.modules["datasets"].Dataset(pa.table({"a": [1], "b": [2]}), fingerprint="tiny")


@cache
def _maps_are_known() -> bool:
    """Whether `_read_call` reads a `Dataset.map`, and that takes a table as the whole new batch."""
    calls, answer = [], pa.table({"b": [3, 4]})

    def function(batch: Any) -> pa.Table:
        calls.append(_read_call(*_frame_of_datasets()))
        return answer

    try:
        dataset, options = _tiny_dataset(), {"remove_columns": ["b"], "keep_in_memory": True}
        # `map` itself would draw a progress bar.
        *_, (_, _, mapped) = dataset._map_single(dataset, function, batched=True, **options)
        is_read = calls == [MapCall(False, True, ("b",), dataset.data.table)]
        return is_read and bool(mapped.data.table.equals(answer))
    except Exception:  # whatever changed, ordinary answers still work
        return False


@cache
def row_caller() -> CodeType | None:
    """Return the code object from which an unbatched `Dataset.map` calls its function, or None.

    It is None if a trial shows that this version of `datasets` works in another way.

    Its variable `ROW_NUMBER` must be the number of the row in the dataset of `mapped_rows`.
    """
    calls = []

    def function(row: Any) -> None:
        caller, (dataset, number) = sys._getframe(1), mapped_rows()  # type: ignore[misc]
        calls.append((caller.f_code, caller.f_locals[ROW_NUMBER], dataset[number] == row.pa_table))

    try:
        dataset = _tiny_dataset().select([0, 0], new_fingerprint="twice")
        list(dataset._map_single(dataset, function, offset=5, keep_in_memory=True))
        code = calls[0][0]
    except Exception:  # whatever changed, each row can still be compared with the one that was read
        return None
    return code if calls == [(code, 0, True), (code, 1, True)] and _writer_takes_arrow() else None


@cache
def _streams_are_known() -> bool:
    """Whether `_read_call` reads an `IterableDataset.map`, in Python and in Arrow format."""
    calls = []

    def function(batch: Any) -> Any:
        calls.append(_read_call(*_frame_of_datasets()))
        return batch

    try:
        for format in (None, "arrow"):
            stream = _tiny_dataset().to_iterable_dataset().with_format(format)
            list(stream.map(function, batched=True, remove_columns=["b"]))
    except Exception:  # whatever changed, ordinary answers still work
        return False
    return calls == [MapCall(True, True, ("b",))] * 2


@cache
def streams_remove_one_namesake() -> bool:
    """Whether a stream's `remove_columns` takes only the first of two columns of one name."""
    answer = pa.table([[3], [4]], ["b", "b"])
    try:
        stream = _tiny_dataset().to_iterable_dataset().with_format("arrow")
        mapped = stream.map(lambda _: answer, batched=True, remove_columns=["b"])
        return list(mapped.with_format(None)) == [{"b": 4}]
    except Exception:
        return False


@cache
def _writer_takes_arrow() -> bool:
    """Whether the installed `datasets` stores an array of one row as that row, type and all."""
    row, sink = pa.array([[]], pa.list_(pa.int16())), pa.BufferOutputStream()
    try:
        from datasets.arrow_writer import ArrowWriter

        with ArrowWriter(stream=sink) as writer:
            writer.write({"row": row})
            writer.finalize(close_stream=False)
            written = pa.ipc.open_stream(sink.getvalue()).read_all()["row"]
        return bool(written.equals(pa.chunked_array([row])))
    except Exception:  # whatever changed, plain values still work
        return False
