"""Finds where a chunk of text should end, and where the next one should start."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable

from .markup import LIST_MARKER, find_fences, heading_start, is_code

_CLOSERS = "\"'”’»)\\]）」』"
# Each matches up to the last end of its kind.
_PARAGRAPH, _SENTENCE, _ITEM, _LINE, _WORD = (
    re.compile(rf"(?s).*{end}")
    for end in (
        r"\n[^\S\n]*\n",
        rf"[.!?…؟۔।。！？](?:[{_CLOSERS}]*\s|(?<=[。！？])[{_CLOSERS}]*)",
        rf"\n(?=[ \t]*{LIST_MARKER}|##+ )",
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


class CutPoints:
    """The places at which the chunks of one text may end. `fits` says if a piece fits a chunk."""

    def __init__(self, text: str, fits: Callable[[str], bool]) -> None:
        """Keep the text, and find its code fences."""
        self.text, self._fits = text, fits
        self.fences = find_fences(text)

    def best_end(self, after: int, limit: int) -> int:
        """Return the best place in (after, limit] to end a chunk that starts at `after`.

        The chunk takes the white space that follows, up to the start of the next line.
        """
        text = self.text
        first = floor = _after_spaces(text, after, limit)
        in_fence = bool(self.fences and self._fence_around(limit))
        fallback = None
        while floor < limit:
            end = _last_end(text, floor, limit, in_fence)
            places = (self._outside_fence(first, end, limit), end) if self.fences else (end,)
            for place in places:
                if (place := _before_headings(text, after, place)) > first:
                    return place
            # Only headings lie before `end`, so try a weaker end within their section.
            fallback, floor = fallback or end, _after_spaces(text, end, limit)
        return fallback or limit

    def next_fence_end(self, after: int, limit: int) -> int | None:
        """Return the end of a code fence that starts at `after` and ends past `limit`, or None.

        White space may come before the fence. The result is None too if it does not fit one chunk.
        """
        if fence := self._fence_around(limit):
            start, end = fence
            if after <= start <= _after_spaces(self.text, after, limit):
                return end if self._fits(self.text[after:end]) else None
        return None

    def _fence_around(self, place: int) -> tuple[int, int] | None:
        """Return the span of the code fence that a position lies inside, or None."""
        at = bisect_left(self.fences, (place, 0)) - 1
        return self.fences[at] if at >= 0 and place < self.fences[at][1] else None

    def _outside_fence(self, first: int, place: int, limit: int) -> int:
        """Return the cut `place`, moved out of a code fence if the fence can then stay whole.

        It moves to the fence's end if that is within `limit`, or else to its start if that is after
        `first` and the fence fits one chunk.
        """
        if fence := self._fence_around(place):
            start, end = fence
            if end <= limit:
                return _with_spaces(self.text, end, limit)
            if start > first and self._fits(self.text[start:end]):
                return start
        return place


def _last_end(text: str, first: int, limit: int, in_fence: bool) -> int:
    """Return the last end of a paragraph in (first, limit], or of a sentence, line or word.

    If there is none, return `limit`. With `in_fence`, the text is taken for code, and so is cut at
    a line before a sentence.
    """
    reach = _after_spaces(text, limit, limit + _LOOK_AHEAD)
    found = (
        _PARAGRAPH.match(text, first, reach)
        or _sentence_or_line(text, first, reach, in_fence)
        or _WORD.match(text, first, reach)
    )
    return _with_spaces(text, min(found.end(), limit), limit) if found else limit


def _sentence_or_line(text: str, first: int, reach: int, in_fence: bool) -> re.Match[str] | None:
    """Match `text[first:reach]` up to its last end of a sentence or line, or return None.

    Prose ends at a sentence if it can. Code, and any text `in_fence`, ends at a line if it has one.
    """
    if (line_end := text.rfind("\n", first, reach)) < 0:
        return _SENTENCE.match(text, first, reach)
    if not (in_fence or _in_code(text, first, line_end, reach)):
        sentence = _SENTENCE.match(text, first, reach)
        if sentence and not _in_code(text, first, sentence.end() - 1, reach):
            return sentence
    return _ITEM.match(text, first, reach) or _LINE.match(text, first, reach)


def _in_code(text: str, first: int, place: int, reach: int) -> bool:
    """Whether the line that holds position `place` looks like code.

    It reads from a little before `first`, and no further than `reach`.
    """
    start = text.rfind("\n", max(first - _LOOK_AHEAD, 0), place) + 1
    stop = text.find("\n", place, reach)
    begins_text = not start and first <= _LOOK_AHEAD
    return is_code(text, start if start or begins_text else first, reach if stop < 0 else stop)


def _before_headings(text: str, after: int, place: int) -> int:
    """Return the cut `place`, moved back before any headings that would end the chunk.

    The chunk starts at `after`.
    """
    while True:
        last = place
        while last > after and text[last - 1].isspace():
            last -= 1
        line = text.rfind("\n", max(after - 1, 0), last) + 1
        if last == after or line < after or (start := heading_start(text, after, line)) is None:
            return place
        place = start


def _with_spaces(text: str, place: int, limit: int) -> int:
    """Move a cut forward over white space up to `limit`, leaving the next line its indentation."""
    end = _after_spaces(text, place, limit)
    return text.rfind("\n", place - 1, end) + 1 or end


def _after_spaces(text: str, start: int, stop: int) -> int:
    """Return the position after the white space at `start`, but at most `stop`."""
    spaces = _SPACES.match(text, start, stop)
    assert spaces
    return spaces.end()


def best_start(text: str, earliest: int, end: int) -> int:
    """Return where an overlapping chunk starts: the first word from `earliest` on, or `end`.

    In code it is the first line, with its indentation, if one starts there. `earliest` is 1 or
    more. In a script without spaces, where no word starts before `end`, it is `earliest` itself.
    """
    if earliest >= end:
        return end
    line = text.find("\n", earliest - 1, end - 1) + 1
    if line and _in_code(text, line, _after_spaces(text, line, end - 1), end):
        return _with_spaces(text, line, end)
    if found := _WORD_START.search(text, earliest - 1, end):
        return found.end()
    before = text[max(earliest - _LONGEST_WORD, 0) : earliest + 1]
    return earliest if len(before) > _LONGEST_WORD and before.split() == [before] else end
