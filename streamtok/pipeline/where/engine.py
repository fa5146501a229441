"""Runs queries on Arrow tables in DuckDB, which is imported when the first one runs.

Each process has one database in memory, with no threads, and no access to files, the network or
extensions. A query is prepared once for each thread that runs it at the same time as another.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa

from ...engine.forks import compiling
from ...errors import InputError, StreamtokError

_MOST_QUERIES = 16


def run(sql: str, table: pa.Table) -> list[Any]:
    """Run a query on `table`, which the SQL calls `batch`. Return its columns as NumPy arrays.

    Raises `InputError` if DuckDB refuses the query.
    """
    with compiling:
        import duckdb

        idle = _database(os.getpid()).idle(sql, table.schema)
    try:
        with _interrupts_deferred():
            with compiling:
                statement = idle.pop() if idle else _Statement(sql, table.schema)
            columns = statement.execute(table)
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"where does not fit the columns ({cause})") from None
    idle.append(statement)
    return columns


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Delay the handlers of SIGINT and SIGTERM until the block ends.

    DuckDB would turn their exceptions into its own.
    """
    caught: list[int] = []
    try:
        with ExitStack() as restore:
            in_main = threading.current_thread() is threading.main_thread()
            for number in (signal.SIGINT, signal.SIGTERM) if in_main else ():
                if callable(handler := signal.getsignal(number)):
                    restore.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: caught.append(number))
            yield
    finally:
        for each in caught:
            signal.raise_signal(each)


class _Database:
    """A locked-down DuckDB database, with a cache of its idle prepared statements."""

    def __init__(self) -> None:
        """Open a database in memory: in UTC, with one thread and no access to the outside."""
        import duckdb

        settings: dict[str, Any] = {
            "threads": 1,
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
        }
        if not duckdb.__version__.startswith("1."):
            # The optimizer plans again for each table, which takes longer than most conditions.
            settings |= {"async_threads": 0, "enable_optimizer": False}
        self.connection = duckdb.connect(config=settings)
        self.connection.execute("set global TimeZone = 'UTC'; set global Calendar = 'gregorian'")
        self.connection.execute("set lock_configuration = true")
        self.idle: Callable[[str, pa.Schema], list[_Statement]]
        self.idle = lru_cache(_MOST_QUERIES)(lambda sql, schema: [])


@cache
def _database(process: int) -> _Database:
    """Return the database of the process with this id, creating it on first use.

    So a forked child neither uses nor frees its parent's.
    """
    return _Database()


class _TableSlot:
    """An Arrow stream of whichever table it holds now, so that one plan serves every table."""

    def __init__(self, schema: pa.Schema) -> None:
        """Start with no table, which reads as an empty one of this schema."""
        self._empty = pa.Table.from_batches([], schema)
        self.table: pa.Table | None = None

    def __arrow_c_schema__(self) -> object:
        """Export the slot's fixed schema through Arrow's C interface."""
        return self._empty.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Export the current table, or an empty one, as an Arrow C stream."""
        return (self._empty if self.table is None else self.table).__arrow_c_stream__()


class _Statement:
    """A prepared query, on a connection of its own."""

    def __init__(self, sql: str, schema: pa.Schema) -> None:
        """Open a cursor, and prepare the query on a slot named `batch` with this schema."""
        self._connection = _database(os.getpid()).connection.cursor()
        self._slot = _TableSlot(schema)
        self._connection.register("batch", self._slot)
        self._connection.execute(f"prepare query as {sql}")

    def execute(self, table: pa.Table) -> list[Any]:
        """Run the query on a table, and return the result's columns as NumPy arrays.

        Raises `StreamtokError` unless the result has a row for each of the table's.
        """
        self._slot.table = table
        columns = [*self._connection.execute("execute query").fetchnumpy().values()]
        self._slot.table = None
        if len(columns[0]) != table.num_rows:
            raise StreamtokError("this version of duckdb did not read every row: install another")
        return columns
