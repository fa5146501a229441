"""Splits where the writing system changes."""

from bisect import bisect_right
from functools import cache
from itertools import pairwise

from ..text import unicode
from ..text.normalized import NormalizedString
from .base import PreTokenizer


@cache
def _script_table() -> tuple[list[int], list[str | None]]:
    """Return ascending code points, and the script from each up to the next."""
    scripts: dict[int, str | None] = {0: None}
    for name, chars in unicode.scripts().items():
        for start, stop in chars.ranges():
            scripts[start] = name
            scripts.setdefault(stop, None)
    starts = sorted(scripts)
    return starts, [scripts[start] for start in starts]


class UnicodeScripts(PreTokenizer):
    """Splits where the script changes. Japanese kana count as Han.

    Spaces and characters of no known script join the run before them. At the start of a piece
    there is none, and they are dropped.
    """

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Return the runs of one script, without any leading characters that have none."""
        starts, scripts = _script_table()
        cuts = []
        current = None
        for index, char in enumerate(piece.normalized):
            script = scripts[bisect_right(starts, ord(char)) - 1]
            if script not in (None, current):
                cuts.append(index)
                current = script
        return [piece._slice(*run) for run in pairwise([*cuts, len(piece.normalized)])]
