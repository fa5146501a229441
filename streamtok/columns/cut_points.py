"""Finds where a chunk of text should end, and where the next one should start."""

import re

_CLOSERS = "\"'”’»)\\]）」』"
# The last end of a paragraph, a sentence, a line and a word.
_ENDS = tuple(
    re.compile(rf"(?s).*{end}")
    for end in (
        r"\n[^\S\n]*\n",
        rf"[.!?…؟۔।。！？](?:[{_CLOSERS}]*\s|(?<=[。！？])[{_CLOSERS}]*)",
        r"\n",
        r"[^\S\xa0\u202f]",
    )
)
_SPACES = re.compile(r"\s*")
_WORD_START = re.compile(r"\s(?=\S)")
# Looking no further keeps the time linear in a long run of white space.
_LOOK_AHEAD = 64
# A longer run without white space is taken for a script that does not part its words.
_LONGEST_WORD = 24


def _after_spaces(text: str, start: int, stop: int) -> int:
    spaces = _SPACES.match(text, start, stop)
    assert spaces
    return spaces.end()


def best_end(text: str, after: int, limit: int) -> int:
    """Return the best place in (after, limit], with as much of the white space there as fits."""
    first = _after_spaces(text, after, limit)
    if first < limit:
        reach = _after_spaces(text, limit, limit + _LOOK_AHEAD)
        for end in _ENDS:
            if found := end.match(text, first, reach):
                return _after_spaces(text, min(found.end(), limit), limit)
    return limit


def best_start(text: str, earliest: int, end: int) -> int:
    """Return the start of the first word from `earliest` (1 or more) on, or `end` if none is."""
    if earliest >= end:
        return end
    if found := _WORD_START.search(text, earliest - 1, end):
        return found.end()
    before = text[max(earliest - _LONGEST_WORD, 0) : earliest + 1]
    return earliest if len(before) > _LONGEST_WORD and before.split() == [before] else end
