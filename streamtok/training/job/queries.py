"""Resumes counts whose inputs are URLs with a query, which is never stored."""

from __future__ import annotations

from contextlib import suppress

from ...errors import InputError
from ...storage.access import Access
from ..counting.file import load_counts
from .sharing import CountOptions, rank_folders


def continuing_counts(access: Access, options: CountOptions) -> Access:
    """Return an `Access` that gives input URLs the names under which the checkpoint has them."""

    def versions() -> dict[str, str]:
        """Return the stored version of each source that any checkpoint folder has counted."""
        found: dict[str, str] = {}
        folders = (each for top in options.folders for each in (top, *rank_folders(top)))
        for path in (path for folder in folders for path in folder.glob("*.counts")):
            # Another rank may replace its files meanwhile, and `Checkpoint` tells of any damage.
            with suppress(InputError, LookupError, TypeError, AttributeError):
                sources = load_counts(path)[0]["tally"]["sources"]
                found |= {url: str(counted[0]) for url, counted in sources.items()}
        return found

    # Ranks must divide the same list of names.
    return access.continuing(versions, alike=not options.place.alone)
