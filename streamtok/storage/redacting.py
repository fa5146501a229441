"""Gives an address the form in which it may be stored or shown."""

from __future__ import annotations

from .access import current_access
from .urls import Link, split_chain


def clean(address: str) -> str:
    """Return an address without passwords and queries, in the form that may be stored or shown.

    It stays the same when a signature is renewed. URLs of the current run that differ only in their
    queries get a number, such as `#00002`.
    """
    names = current_access().names
    return "::".join(names.get(link, link.plain) for link in map(Link.of, split_chain(address)))
