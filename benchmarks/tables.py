"""Markdown tables: what the benchmarks print, and what the pages read back."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

Table = list[dict[str, str]]


def table_lines(
    titles: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1
) -> Iterator[str]:
    """Yield the lines of a table, whose first `labels` columns are set to the left."""
    yield f"| {' | '.join(titles)} |"
    yield "|---" * labels + "|--:" * (len(titles) - labels) + "|"
    for row in rows:
        yield f"| {' | '.join(map(str, row))} |"


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Print a table, each row as soon as it is made."""
    for line in table_lines(titles, rows, labels):
        print(line, flush=True)
    print(flush=True)


def read_tables(markdown: str) -> list[Table]:
    tables = []
    for is_table, lines in groupby(markdown.splitlines(), lambda line: line.startswith("|")):
        if is_table:
            titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
            tables.append([dict(zip(titles, row, strict=True)) for row in rows])
    return tables


def number(cell: str) -> float:
    """The figure with which a cell starts."""
    return float(cell.split()[0].replace(",", "").rstrip("×%"))
