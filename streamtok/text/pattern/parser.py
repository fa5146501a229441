"""Parses a regular expression in Oniguruma's default syntax into a tree."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import groupby

from ..charset import CODE_POINTS, CharSet
from . import anchors
from .brackets import class_by_name, complement, take_brackets, take_named_class
from .case import caseless_class, caseless_text, in_any_case
from .limits import MAX_RANGES, MAX_REFERENCED, MAX_REPEAT, excess, misplaced, recurses_forever
from .reader import PatternReader, StrayByte
from .tables import folds
from .tree import (
    NEVER,
    Atomic,
    Backreference,
    Call,
    Captured,
    CaptureGroup,
    Chars,
    Concat,
    Either,
    Look,
    MatchStart,
    Node,
    Repeat,
    SearchStart,
    concat,
    either,
    width,
)

_COMMENT = r"\(\?#(?:[^\\)]|\\.)*\)"
_IGNORED = re.compile(f"(?:{_COMMENT})*", re.DOTALL)
_IGNORED_IF_EXTENDED = re.compile(rf"(?:{_COMMENT}|[ \t\n\r\f]|#[^\n]*)*", re.DOTALL)
_QUANTIFIER = re.compile(r"([?*+])|\{(?=,?[0-9])([0-9]*)(?:(,)([0-9]*))?\}")
_BOUNDS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_OPTIONS = re.compile(r"\?([imxWDSP-]+)([:)])")
_LOOK = re.compile(r"\?(<?)([=!])")
_NAME = r"(?:<([^>)]{0,255})>|'([^')]{0,255})')"
_NAMED_GROUP = re.compile(rf"\?{_NAME}")
_REFERENCE = re.compile(rf"\\([kg]){_NAME}")
_CONDITION = re.compile(rf"(?:{_NAME}|([-+]?[0-9]+))\)")
_NUMBERED_REFERENCE = re.compile(r"\\([1-9][0-9]{0,8})")
_NUMBER = re.compile(r"([-+]?)([0-9]{1,9})")
_EXOTIC = re.compile(r"\?(?:[~{]|[imxWDSP-]*[CILy])|\*")

# A branch under construction. A `str` is a character to match in any case: what it matches
# depends on its neighbours, so it becomes a node only when the branch is complete.
_Items = list[Node | str]


@dataclass(frozen=True)
class _Scope:
    """What encloses the parser's position: active options, lookbehinds and open groups."""

    options: frozenset[str] = frozenset()
    behind: bool = False
    negated_behind: bool = False
    open_groups: frozenset[int] = frozenset()


def parse(source: str) -> Node:
    """Parse a regular expression. Raises `TokenizerError` if it is malformed or past a limit."""
    parser = _Parser(source, None)
    tree = parser.read()
    if parser.references:
        # References may point forwards, so they are resolved in a second reading.
        parser = _Parser(source, parser)
        tree = parser.read()
    if cause := excess(tree) or misplaced(tree):
        raise parser.reader.error(cause)
    # In such a lookbehind, the reference misjudges a word boundary at the start of the text.
    if None in map(width, parser.behind_boundaries):
        raise parser.reader.error(
            r"streamtok does not run \b or \B in a lookbehind whose length varies"
        )
    if parser.calls and recurses_forever(tree):
        raise parser.reader.error("a group calls itself without end")
    return tree


class _Parser:
    """One recursive-descent pass over a pattern.

    A second pass gets the first as `first_reading`, to resolve references to later groups.
    """

    def __init__(self, source: str, first_reading: _Parser | None) -> None:
        """Start at the beginning of `source`, with no groups or references seen."""
        self.reader = PatternReader(source)
        self.groups = 0
        self.names: dict[str, list[int]] = {}
        self.references: set[int | str] = set()
        self.calls = self.reads_captures = False
        # The branches of each lookbehind that holds a word boundary.
        self.behind_boundaries: list[Node] = []
        self._word_boundaries = 0
        self._first_reading = first_reading

    def read(self) -> Node:
        """Parse the whole pattern and return its tree."""
        tree = self._choice(self._branches(_Scope()), _Scope())
        if self.reader.peek():
            raise self.reader.error(r"a ) closes no group; write \) for the character")
        if self.calls and self.reads_captures:
            raise self.reader.error("streamtok does not run calls and backreferences together")
        if len(self.references) > MAX_REFERENCED:
            raise self.reader.error(f"it refers to more than {MAX_REFERENCED} groups")
        return tree

    def _branches(self, scope: _Scope) -> list[_Items]:
        """Read alternatives up to a closing parenthesis or the end."""
        reader = self.reader
        branches: list[_Items] = [[]]
        while self._skip_ignored(scope) not in ("", ")"):
            if reader.take("|"):
                branches.append([])
                continue
            *before, last = self._atoms(scope)
            for items in (*before, self._quantified(last, scope)):
                branches[-1] += items
        return branches

    def _skip_ignored(self, scope: _Scope) -> str:
        """Skip comments, and white space under `(?x)`. Return the next character, or ""."""
        self.reader.take_match(_IGNORED_IF_EXTENDED if "x" in scope.options else _IGNORED)
        return self.reader.peek()

    def _join(self, items: _Items, scope: _Scope) -> Node:
        """Turn a finished branch into one node, expanding its case-insensitive characters."""
        if len(items) == 1 and not isinstance(items[0], str):
            return items[0]
        parts: list[Node] = []
        for caseless, run in groupby(items, lambda item: isinstance(item, str)):
            if caseless:
                parts.append(caseless_text("".join(map(str, run)), keep_length=scope.behind))
            else:
                parts += (item for item in run if not isinstance(item, str))
        return concat(*parts)

    def _choice(self, branches: list[_Items], scope: _Scope) -> Node:
        """Return the node that matches any one of the finished `branches`."""
        return either(*(self._join(items, scope) for items in branches))

    def _quantified(self, items: _Items, scope: _Scope) -> _Items:
        """Read any quantifiers that come next, and return `items` wrapped in their repeats."""
        reader = self.reader
        is_test = len(items) == 1 and _is_test(items[0])
        while self._skip_ignored(scope) and (match := reader.take_match(_QUANTIFIER)):
            if is_test:
                raise reader.error("an anchor or lookaround cannot repeat")
            symbol, low, comma, high = match.groups()
            least, most = _BOUNDS[symbol] if symbol else self._bounds(low, high if comma else low)
            if most is not None and least > most:
                least, most, lazy, possessive = most, least, False, True
            else:
                # After {n} a ? is another quantifier, and so is a + after any braces.
                lazy = bool(symbol or comma) and reader.take("?")
                possessive = bool(symbol) and not lazy and reader.take("+")
            if (least, most) != (1, 1):
                node = Repeat(self._join(items, scope), least, most, lazy)
                items = [Atomic(node) if possessive else node]
        return items

    def _bounds(self, low: str, high: str) -> tuple[int, int | None]:
        """Convert the digits of `{low,high}` to the least and most repeats. None is unbounded."""
        least, most = (int(digits.lstrip("0")[:9] or 0) for digits in (low, high))
        if max(least, most) > MAX_REPEAT:
            raise self.reader.error(f"a repeat count is above {MAX_REPEAT:,}")
        return least, most if high else None

    def _atoms(self, scope: _Scope) -> list[_Items]:
        r"""Read the next group, class, anchor, reference or character.

        Only `\x{61 62}` gives several atoms, and a quantifier applies to the last.
        """
        reader = self.reader
        if reader.take_match(_QUANTIFIER):
            raise reader.error("a quantifier has nothing to repeat; escape it with a backslash")
        if reader.take("("):
            reader.enter()
            items = self._group(scope)
            reader.leave()
            return [items]
        if node := self._class(scope) or self._anchor(scope) or self._reference(scope):
            return [[node]]
        codes = reader.take_escaped() if reader.take("\\") else [ord(reader.take_char())]
        return [[self._character(code, scope)] for code in codes]

    def _character(self, code: int, scope: _Scope) -> Node | str:
        """Return the item that matches one code point: a node, or a str if case is ignored.

        A lone byte or a number beyond Unicode never matches. A continuation byte is an error.
        """
        if isinstance(code, StrayByte) and code < 0xC0:
            raise self.reader.byte_error(code)
        if isinstance(code, StrayByte) or code >= CODE_POINTS:
            return NEVER
        return chr(code) if "i" in scope.options else Chars(CharSet((code, code + 1)))

    def _class(self, scope: _Scope) -> Node | None:
        r"""Read `.`, `[…]` or a named class such as `\d`. Return None if none comes next."""
        reader = self.reader
        if reader.take("."):
            return anchors.ANYTHING if "m" in scope.options else anchors.NOT_NEWLINE
        if reader.take("["):
            listed, negated = take_brackets(reader, scope.options)
            if "i" not in scope.options:
                return Chars(complement(listed) if negated else listed)
            reader.charge(len(folds().variants) // 8)
            return Chars(complement(in_any_case(listed))) if negated else caseless_class(listed)
        chars = take_named_class(reader, scope.options, bracketed=False)
        return None if chars is None else Chars(chars)

    def _anchor(self, scope: _Scope) -> Node | None:
        r"""Read `^`, `$` or an escape such as `\b` or `\R`. Return None if none comes next."""
        reader = self.reader
        if reader.take("^"):
            return anchors.LINE_START
        if reader.take("$"):
            return anchors.LINE_END
        if not reader.sees("\\"):
            return None
        letter = reader.source[reader.at + 1 : reader.at + 2]
        if letter in ("b", "B"):
            word = class_by_name("word", scope.options, negated=False, bracketed=False)
            reader.charge(len(word.edges))
            self._word_boundaries += 1
            node = anchors.word_boundary(word, negated=letter == "B")
        elif letter in ("z", "Z", "R", "X") and scope.behind:
            raise reader.error(rf"streamtok does not run \{letter} in a lookbehind")
        elif letter in ("X", "y", "Y"):
            reader.charge(MAX_RANGES // 100)
            node = anchors.grapheme_escapes()[letter]
        elif letter in anchors.ESCAPES:
            node = anchors.ESCAPES[letter]
        else:
            return None
        reader.at += 2
        return node

    def _group(self, scope: _Scope) -> _Items:
        """Read a group from just after its `(`, and return its items for the enclosing branch."""
        reader = self.reader
        if reader.take("?:"):
            branches = self._closed_branches(scope)
            return branches[0] if len(branches) == 1 else [self._choice(branches, scope)]
        if match := reader.take_match(_OPTIONS):
            added, _, removed = match[1].partition("-")
            scope = replace(scope, options=scope.options.union(added).difference(removed))
            # Bare options govern the rest of the enclosing group, its later branches included.
            branches = self._closed_branches(scope) if match[2] == ":" else self._branches(scope)
            return [Concat((self._choice(branches, scope),))]
        if match := reader.take_match(_LOOK):
            return [self._look(scope, behind=bool(match[1]), negated=match[2] == "!")]
        if reader.take("?>"):
            return [Atomic(self._body(scope))]
        if reader.take("?("):
            return [self._conditional(scope)]
        if match := reader.take_match(_NAMED_GROUP):
            return [self._capture(scope, match[1] or match[2] or "")]
        if reader.take_match(_EXOTIC):
            raise reader.error("streamtok does not run callouts, (?~…) or the options C, I, L, y")
        if reader.sees("?"):
            raise reader.error("unknown kind of group; (?m) lets a dot match LF, (?<n>…) names")
        return [self._capture(scope, None)]

    def _closed_branches(self, scope: _Scope) -> list[_Items]:
        """Read a group's alternatives and its closing parenthesis."""
        branches = self._branches(scope)
        if not self.reader.take(")"):
            raise self.reader.error(r"a group is not closed; write \( for the character")
        return branches

    def _body(self, scope: _Scope) -> Node:
        """Read the rest of a group, with its closing parenthesis, as one node."""
        return self._choice(self._closed_branches(scope), scope)

    def _look(self, scope: _Scope, behind: bool, negated: bool) -> Node:
        """Read the rest of a lookahead or lookbehind, whose opening has been read."""
        if scope.behind and not (behind and (scope.negated_behind or not negated)):
            raise self.reader.error("this lookaround cannot stand in a lookbehind")
        if behind:
            scope = replace(scope, behind=True, negated_behind=scope.negated_behind or negated)
        boundaries = self._word_boundaries
        body = self._body(scope)
        if behind and self._word_boundaries > boundaries:
            self.behind_boundaries += body.parts if isinstance(body, Either) else [body]
        return Look(body, behind, negated)

    def _capture(self, scope: _Scope, name: str | None) -> Node:
        """Read the rest of a capturing group, named or not, and return its node.

        That is a `CaptureGroup` only in the second reading, if the pattern refers to the group.
        """
        if scope.negated_behind:
            raise self.reader.error("a negative lookbehind cannot capture; write (?:…)")
        self.groups = number = self.groups + 1
        if name is not None:
            if not re.match(r"[^\W\d]", name):
                raise self.reader.error("a group's name must start with a letter")
            self.names.setdefault(name, []).append(number)
        body = self._body(replace(scope, open_groups=scope.open_groups | {number}))
        if self._first_reading and {number, name} & self._first_reading.references:
            return CaptureGroup(body, number)
        return Concat((body,))

    def _conditional(self, scope: _Scope) -> Node:
        """Read the rest of `(?(test)then|else)`, and return it as an equivalent alternation."""
        test: Node
        if match := self.reader.take_match(_CONDITION):
            self.reads_captures = True
            test = either(*map(Captured, self._resolve(match[1] or match[2] or match[3] or "")))
        else:
            test = Atomic(self._body(scope))
        then, *others = self._closed_branches(scope)
        if not (then or others):
            return test
        if not others:
            # The reference forgets the branch's length when it works out where a match may start.
            raise self.reader.error("streamtok does not run a condition with one branch; add a |")
        otherwise = self._choice(others, scope)
        choice = either(
            concat(test, self._join(then, scope)), concat(Look(test, negated=True), otherwise)
        )
        return Concat((choice,))

    def _reference(self, scope: _Scope) -> Node | None:
        r"""Read a backreference (`\1`, `\k<n>`) or a call (`\g<n>`), or return None."""
        reader = self.reader
        if match := reader.take_match(_REFERENCE):
            target = match[2] or match[3] or ""
            if match[1] == "g":
                return self._call(target)
        elif match := _NUMBERED_REFERENCE.match(reader.source, reader.at):
            target = match[1]
            if int(target) > max(9, self.groups):
                return None  # an octal escape
            reader.at = match.end()
        else:
            return None
        self.reads_captures = True
        # Of groups that share a name the last is tried first. An open group holds nothing yet.
        numbers = [n for n in reversed(self._resolve(target)) if n not in scope.open_groups]
        choices = [Backreference(number, "i" in scope.options) for number in numbers]
        if len(choices) > 1:
            return Atomic(either(*choices))
        return choices[0] if choices else NEVER

    def _call(self, target: str) -> Node:
        r"""Return the node for `\g<target>`, which matches a group's pattern again."""
        self.calls = True
        numbers = [0] if target == "0" else self._resolve(target)
        if len(numbers) > 1:
            raise self.reader.error(f"a call of {target!r} is ambiguous: groups share the name")
        return Call(numbers[0])

    def _resolve(self, target: str) -> list[int]:
        """Return the group numbers that a name, a number or a relative number stands for.

        It also records the reference. Only the second reading knows all groups, and raises
        `TokenizerError` if there is no such group.
        """
        known = self._first_reading
        if match := _NUMBER.fullmatch(target):
            count = int(match[2])
            number = {"": count, "+": self.groups + count, "-": self.groups + 1 - count}[match[1]]
            self.references.add(number)
            if known and known.names:
                raise self.reader.error("where groups have names, refer to them by name")
            numbers = [number] if not known or (count and 0 < number <= known.groups) else []
        else:
            self.references.add(target)
            numbers = known.names.get(target, []) if known else [0]
        if not numbers:
            raise self.reader.error(f"there is no group {target[:60]!r}")
        self.reader.charge(len(numbers))
        return numbers


def _is_test(item: Node | str) -> bool:
    """Whether an item is an anchor or look-around, or has one as a branch, and so cannot repeat.

    A group around one may repeat. That is a `Concat` of one part, and so gives False.
    """
    stack = [item]
    while stack:
        if isinstance(node := stack.pop(), Look | SearchStart | MatchStart):
            return True
        if isinstance(node, Either):
            stack += node.parts
    return False
