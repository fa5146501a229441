"""A place where a text was found."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hit:
    """A place where the decoded text of a document holds the text that was sought.

    `file` and `row` are the document's origin, as `locate` gives it, or None if that is not known.
    `token` is the token in which the text begins, counted through the whole `folder`, and `stop`
    the one after its last. `before` and `after` are the document's text on each side.
    """

    file: str | None
    row: int | None
    token: int
    stop: int
    before: str
    text: str
    after: str
    folder: str
    folder_digest: str = field(repr=False)  # by which windows know the folder under any name
