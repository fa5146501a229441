"""Turns the manifests that earlier releases stored into today's, a version at a time."""

from typing import Any

from . import manifest_1, manifest_2

_FROM_VERSION = {1: manifest_1.upgrade, 2: manifest_2.upgrade}


def upgrade(content: dict[str, Any], version: int) -> None:
    """Rewrite in place the parsed JSON of a manifest of `version` as that of the current one."""
    while version in _FROM_VERSION:
        _FROM_VERSION[version](content)
        version += 1
