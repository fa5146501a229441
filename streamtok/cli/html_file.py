"""Writes the page that `--html` names."""

from pathlib import Path

import click

from ..storage.atomic import replacing
from ..storage.folder import storage_errors
from ..terminal import say


def prepare_page(path: Path) -> None:
    """Make the folder for the HTML file `path`.

    Raises a usage error if `path` is a file that is not empty and not named .html or .htm.
    """
    if path.exists() and path.suffix.lower() not in (".html", ".htm") and path.stat().st_size:
        raise click.UsageError(f"--html would replace {path}, which is no page: name another")
    with storage_errors(f"make the folder {path.parent}", "Choose another --html"):
        path.parent.mkdir(parents=True, exist_ok=True)


def write_page(path: Path, page: str) -> None:
    """Write the HTML `page` to `path` atomically, and print "Wrote ..." on standard error."""
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
    say(f"Wrote {path}")
