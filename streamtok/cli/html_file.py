"""Writes the page that `--html` names."""

from pathlib import Path

import click

from ..storage.atomic import replacing
from ..storage.folder import storage_errors
from ..terminal import say


def prepare_page(path: Path) -> None:
    """Make the page's folder, and refuse to replace a file that is not named as a page."""
    if path.exists() and path.suffix.lower() not in (".html", ".htm") and path.stat().st_size:
        raise click.UsageError(f"--html would replace {path}, which is no page: name another")
    with storage_errors(f"make the folder {path.parent}", "Choose another --html"):
        path.parent.mkdir(parents=True, exist_ok=True)


def write_page(path: Path, page: str) -> None:
    """Write the page whole or not at all, and say so."""
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
    say(f"Wrote {path}")
