"""Rewrites a pattern from the dialect of Rust's fancy-regex into Oniguruma's.

Format 2.0 allows both. They mostly agree, so this works on the pattern's text, one element at a
time. Flags mean different things in the two, so it keeps track of them and spells out their effect.
"""

import re
import reprlib

from ...errors import TokenizerError

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|k<\w+>|.)"
_ELEMENT = re.compile(
    rf"""(?P<escape>{_ESCAPE})
    |\(\?(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-zA-Z]*))?(?P<scope>[:)])
    |(?P<group>\((?:\?(?:[=!>]|<[=!]|P?<\w+>))?)
    |(?P<count>\{{\d+(?P<range>,\d*)?\}}|[*+?])(?P<manner>[?+]?)
    |.""",
    re.VERBOSE | re.DOTALL,
)
_CLASS_ELEMENT = re.compile(rf"{_ESCAPE}|\[:\^?[a-z]+:\]|\[\^?\]?|--|~~|.", re.DOTALL)

# Rust's \w has the two joiners too; its POSIX classes have ASCII only.
_WORD = r"\w\x{200C}\x{200D}"
_ESCAPES = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}


class _Refusal(Exception):
    """Raised with an element of a pattern that Oniguruma cannot express."""

    pass


def _escape(text: str) -> str:
    """Return a backslash escape in Oniguruma's dialect, or raise `_Refusal` if it has none."""
    letter, argument = text[1], text[2:].strip("{}")
    if letter in "xuU" and argument:
        return rf"\x{{{argument}}}"
    if letter in "pP" and argument:
        return rf"\{letter}{{{argument.rpartition('=')[2]}}}"
    if letter in "<>":
        raise _Refusal(text)
    return _ESCAPES.get(text, text)


def _char_class(pattern: str, position: int) -> tuple[str, int]:
    """Return the character class at `position` in Oniguruma's dialect, and where it ends."""
    parts = []
    depth = 0
    while match := _CLASS_ELEMENT.match(pattern, position):
        text, position = match[0], match.end()
        if text in ("--", "~~"):
            raise _Refusal(text)
        if text.startswith("[:"):
            ascii_part = rf"[[:{text[2:].lstrip('^')}&&[\x{{0}}-\x{{7F}}]]"
            text = f"[^{ascii_part}]" if "^" in text else ascii_part
        elif text.startswith("["):
            depth += 1
            text = text.replace("]", r"\]")
        elif text == "]":
            depth -= 1
        elif len(text) > 1:
            text = _escape(text)
        parts.append(text)
        if not depth:
            break
    return "".join(parts), position


def _atom(text: str, flags: frozenset[str]) -> str:
    """Return a character, class or anchor in Oniguruma's dialect, as the `flags` i, m and s ask."""
    if text == ".":
        return "(?m:.)" if "s" in flags else text
    if text in "^$":
        return text if "m" in flags else {"^": r"\A", "$": r"\z"}[text]
    may_have_case = len(text) > 1 or text.lower() != text.upper()
    return f"(?i:{text})" if "i" in flags and may_have_case else text


def _rewrite(pattern: str) -> str:
    """Return a fancy-regex pattern in Oniguruma's dialect, or raise `_Refusal`."""
    parts: list[str] = []
    flags: frozenset[str] = frozenset()
    # For each open group, where it starts in `parts` and the flags outside it.
    groups: list[tuple[int, frozenset[str]]] = []
    atom = position = 0
    while match := _ELEMENT.match(pattern, position):
        text, position = match[0], match.end()
        if match["scope"]:
            if set(match["on"] + (match["off"] or "")) - set("imsu"):
                raise _Refusal(text)
            if match["scope"] == ":":
                groups.append((len(parts), flags))
                parts.append("(?:")
            flags = flags.union(match["on"]).difference(match["off"] or "")
        elif match["group"]:
            groups.append((len(parts), flags))
            parts.append(text.replace("?P<", "?<"))
        elif text == ")" and groups:
            atom, flags = groups.pop()
            parts.append(text)
        elif text.startswith("{") and match["manner"] == "+":
            parts[atom:] = [f"(?>{''.join(parts[atom:])}{match['count']})"]
        elif match["count"]:
            parts.append(match["count"] if text.startswith("{") and not match["range"] else text)
        else:
            if text == "[":
                text, position = _char_class(pattern, match.start())
            elif match["escape"]:
                text = _escape(text)
            atom = len(parts)
            parts.append(_atom(text, flags))
    return "".join(parts)


def to_oniguruma(pattern: str) -> str:
    """Return the pattern in Oniguruma's dialect, or raise `TokenizerError` if there is none."""
    try:
        return _rewrite(pattern)
    except _Refusal as refusal:
        raise TokenizerError(
            f"the pattern {reprlib.repr(pattern)} uses {refusal}, which format 1.0 cannot "
            "express; write the pattern without it"
        ) from None
