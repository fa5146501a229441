"""Tells whether a map function's answer goes straight to the writer of `Dataset.map`.

That writer takes Arrow, which keeps the type of an empty row, while a user's code needs Python
values. `datasets` documents neither who calls nor what its writer takes, so the writer is tried
first. If that fails, or the call comes from another module, the answer is plain Python values.
"""

from __future__ import annotations

import inspect
from functools import cache

import pyarrow as pa

_MODULE_OF_MAP = "datasets.arrow_dataset"


def is_called_by_map() -> bool:
    """Tell whether `Dataset.map` itself called the map function, and takes Arrow for an answer."""
    frame = inspect.currentframe()  # None on an interpreter without frames
    while frame and frame.f_globals.get("__name__", "").startswith("streamtok."):
        frame = frame.f_back
    module = frame and frame.f_globals.get("__name__")
    return module == _MODULE_OF_MAP and _writer_takes_arrow()


@cache
def _writer_takes_arrow() -> bool:
    """Check that the installed `datasets` stores an array of one row as that row, type and all."""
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
