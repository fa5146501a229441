"""Fills the templates with the results of a run: the performance page and the README's figures."""

import json
import re
import textwrap
from collections.abc import Collection
from pathlib import Path

import jinja2
from chart import draw_chart
from material import ROOT
from tables import Table, number, read_tables, table_lines

HEADLINES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def ratio(figure: float | str) -> str:
    figure = number(figure) if isinstance(figure, str) else figure
    return f"{figure:.{1 if figure < 9.95 else 0}f}×"


def row(table: Table, name: str) -> dict[str, str]:
    """The row whose first cell starts with `name`."""
    return next(cells for cells in table if next(iter(cells.values())).startswith(name))


def having(table: Table, column: str, words: str) -> Table:
    """Return the rows that have these words in a column."""
    return [cells for cells in table if words in cells[column]]


def extent(table: Table, column: str) -> str:
    """Return the lowest and the highest ratio in a column."""
    figures = [number(cells[column]) for cells in table if cells[column] != "none"]
    return f"{ratio(min(figures))} to {ratio(max(figures))}"


def bullet(text: str) -> str:
    lines = textwrap.wrap(
        " ".join(text.split()),
        100,
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
    )
    return "\n".join(lines) + "\n"


def write_pages(results: Path, root: Path) -> None:
    """Write under `root`. A part without a result is said to have none."""
    parts = {path.stem: path.read_text("utf-8").strip() for path in results.glob("*.md")}
    tables = {name: read_tables(text) for name, text in parts.items()}

    def table(part: str, number: int = 0, labels: int = 1, without: Collection[str] = ()) -> str:
        """Return one of a part's tables as Markdown, less the columns in `without`."""
        if part not in tables:
            return f"The part `{part}` was not measured in this run."
        rows = tables[part][number]
        titles = [title for title in rows[0] if title not in without]
        return "\n".join(table_lines(titles, ([each[t] for t in titles] for each in rows), labels))

    def span(part: str, column: str, words: str = "", unit: str = "×") -> str:
        """Return a column's range, over a part's rows whose first cell has these words."""
        rows = (each for table in tables.get(part, ()) for each in table)
        figures = [number(each[column]) for each in rows if words in next(iter(each.values()))]
        ends = sorted({min(figures), max(figures)}) if figures else ()
        shown = (f"{end:,.{2 if end < 10 else 0}f}{unit}" for end in ends)
        return " to ".join(shown) or "not measured"

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.filters |= {each.__name__: each for each in (ratio, row, extent, having, bullet)}
    templates.globals |= json.loads((results / "setting.json").read_bytes()) | {
        "table": table,
        "span": span,
        "tables": tables,
    }
    (root / "docs").mkdir(exist_ok=True)
    page = templates.get_template("performance.md").render()
    (root / "docs" / "performance.md").write_text(page, "utf-8")
    if "matrix" in tables:
        draw_chart(tables["matrix"][1], root / "docs" / "speed.png")
    headlines = templates.get_template("headlines.md").render()
    readme = HEADLINES.sub(lambda _: headlines, (ROOT / "README.md").read_text("utf-8"))
    (root / "README.md").write_text(readme, "utf-8")
