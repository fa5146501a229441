"""Recognises headings, code fences and lines of code, in a text of unknown kind."""

import re

LIST_MARKER = r"(?:[-*+]|\d{1,9}[.)])[ \t]"

_FENCE_LINE = re.compile(rf"\n\ufeff?[ \t>]*(?:{LIST_MARKER})?(`{{3,}}|~{{3,}})(.*)")
_HEADING = re.compile(r"\ufeff? {0,3}(#{1,6})[ \t]")
_UNDERLINE = re.compile(r"[ \t]*([-=~])\1+[ \t\r]*$", re.MULTILINE)
_CODE_START = re.compile(rf"[ \t#|]|//|/\*|{LIST_MARKER}|import \w|from \S+ import ")
# " = ", " | ", " # ", a call, or the end of a statement. The leading class keeps the search quick.
_CODE_SIGN = re.compile(r"[=|#(;{}](?:(?<= [=|#]) |(?<=\w\()|(?<=[;{}])\r?$)")
_EXAMINED = 200  # characters of a line


def find_fences(text: str) -> list[tuple[int, int]]:
    """Return the span of each closed code fence of Markdown, without its last line break."""
    if not (("`" in text and "```" in text) or ("~" in text and "~~~" in text)):
        return []
    fences = []
    opening, start = "", 0
    for line in _FENCE_LINE.finditer("\n" + text):
        marks, info = line[1], line[2].strip()
        if opening:
            if marks.startswith(opening) and not info:
                fences.append((start, line.end(1) - 1))
                opening = ""
        elif "`" not in info and (info or not _underlines(text, line.start(), marks)):
            opening, start = marks, line.start()
    return fences


def _underlines(text: str, start: int, marks: str) -> bool:
    """Tell whether the line `marks` at `start` underlines a title, as in reStructuredText."""
    return marks.startswith("~~~~") and bool(_line_above(text, 0, start)[1].strip())


def heading_start(text: str, first: int, line: int) -> int | None:
    """Return the start of a heading whose last line starts at `line`, or None if it is none.

    The search goes back no further than `first`.
    """
    if found := _HEADING.match(text, line):
        is_comment = found[1] == "#" and _line_above(text, first, line)[1].startswith("#")
        return None if is_comment else line
    if _UNDERLINE.match(text, line, line + _EXAMINED):
        start, title = _line_above(text, first, line)
        if title.strip() and not _line_above(text, first, start)[1].strip():
            return start
    return None


def _line_above(text: str, first: int, line: int) -> tuple[int, str]:
    """Return the start and the text of the line before the one at `line`, from `first` on."""
    start = max(text.rfind("\n", first, max(line - 1, 0)) + 1, first)
    return start, text[start:line]


def is_code(text: str, start: int, stop: int) -> bool:
    """Whether the line `text[start:stop]` looks like code, a table row or a list item."""
    stop = min(stop, start + _EXAMINED)
    return bool(_CODE_START.match(text, start, stop) or _CODE_SIGN.search(text, start, stop))
