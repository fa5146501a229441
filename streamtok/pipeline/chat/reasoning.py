"""Tells the `<think>` tags around a message's reasoning from those that its words mention.

Many templates cut a message at any `</think>`. A tag that they must not cut at is replaced by a
*disguise* of the same length while they run, and `ChatTemplate.render` puts it back.
"""

from __future__ import annotations

import re
import secrets
from string import ascii_letters
from typing import NamedTuple

from .watching import examined

THINK_START, THINK_END = "<think>", "</think>"
# No text holds these by chance, and they never reach a result.
_DISGUISES = {
    tag: f"~{''.join(secrets.choice(ascii_letters) for _ in tag[2:])}^"
    for tag in (THINK_START, THINK_END)
}
# A closing tag within a sentence, in quotes or in brackets.
_MENTION = re.compile(
    rf"""(?:(?<=[^\s.!?。！？][ \t])|(?<=[(\[|/=“‘])){THINK_END}(?!\r?\n\r?\n)"""
    rf"""|(?<=["'`*]){THINK_END}(?=["'`*])|{THINK_END}(?=[,.;:)]| [a-z])"""
)


class Thought(NamedTuple):
    """A message's text, split at the tags of its reasoning."""

    opening: str  # `<think>` and any white space before it, if the text has them
    reasoning: str
    answer: str


def split_thought(text: str) -> Thought | None:
    """Split a text that begins with reasoning, or return None if it does not.

    The opening tag may be missing, as in the output of a model whose prompt ends with it.
    """
    if THINK_END not in text:
        return None
    is_opened = text.lstrip().startswith(THINK_START)
    start = text.index(THINK_START) + len(THINK_START) if is_opened else 0
    end = text.index(THINK_END)
    if not is_opened:
        before = examined(text)[:end]
        is_in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
        if _MENTION.match(text, end) or THINK_START in before or (is_in_code and "`" in text[end:]):
            return None
    elif text.count(THINK_END) > 1:
        ends = (match.start() for match in re.finditer(THINK_END, examined(text)))
        end = next((at for at in ends if not _MENTION.match(text, at)), end)
    return Thought(text[:start], text[start:end], text[end + len(THINK_END) :])


def tagged(reasoning: str, answer: str) -> str:
    """Return an answer with its reasoning before it in `<think>` tags."""
    return f"{THINK_START}\n{reasoning.strip()}\n{THINK_END}\n\n{answer}"


def disguised(text: str, tags: tuple[str, ...] = (THINK_START, THINK_END)) -> str:
    """Return a text with each of `tags` replaced by a random string that no template looks for."""
    for tag in tags:
        text = text.replace(tag, _DISGUISES[tag])
    return text


def undisguised(text: str) -> str:
    """Return a text with the `<think>` tags put back that `disguised` had replaced."""
    if "~" in text:  # which is quick to rule out
        for tag, disguise in _DISGUISES.items():
            text = text.replace(disguise, tag)
    return text
