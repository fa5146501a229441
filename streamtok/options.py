"""Declares options, and reads and checks their values.

An option is a field of a frozen dataclass, which gives its name, default, help and flag.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import Field, field, fields
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from .errors import InputError

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_NAMES_SHOWN = 20
_UNSET: tuple[Any, ...] = (None, (), [])


class Declaration(NamedTuple):
    """An option's help text, and the rules for parsing its command-line flag."""

    help: str
    metavar: str | None = None  # stands for the flag's value; a switch has none
    parse: Callable[[Any], Any] = str  # makes the value of the flag's text
    repeats: bool = False  # the flag may be given several times, and `parse` gets them all
    bare: tuple[str, str] | None = None  # a pattern for the flag's text, and the text if left out
    bounds: tuple[int, int] | None = None  # of a flag's number
    flag: str | None = None  # if it is not the name of the option
    shapes_output: bool = True  # if not, a resumed job may give it another value


def option(default: T, help: str, metavar: str | None = None, **details: Any) -> T:
    """Return the dataclass field of an option. `details` are the other fields of `Declaration`."""
    declaration = Declaration(help, metavar, **details)
    return field(default=default, metadata={Declaration: declaration})


def names_option(help: str, **details: Any) -> Any:
    """Return the dataclass field of an option that takes names: a list, or a string with commas."""
    return option(None, help, "A,B", parse=",".join, repeats=True, **details)


def declared(*parts: Any) -> Iterator[tuple[Field[Any], Declaration]]:
    """Yield the field and declaration of each option of these dataclasses or their instances."""
    for part in parts:
        for member in fields(part):
            if Declaration in member.metadata:
                yield member, member.metadata[Declaration]


def given_of(given: Mapping[str, Any], *kinds: type) -> dict[str, Any]:
    """Return the `given` options that the dataclasses `kinds` declare, with switches as bools."""
    members = [member for member, _ in declared(*kinds) if member.name in given]
    return {
        m.name: bool(given[m.name]) if isinstance(m.default, bool) else given[m.name]
        for m in members
    }


def build(kind: type[T], given: Mapping[str, Any]) -> T:
    """Make a dataclass of options from those of the `given` ones that it declares."""
    return kind(**given_of(given, kind))


def values_of(*parts: Any) -> dict[str, Any]:
    """Return, by name, the value of each option of these instances that shapes the output."""
    return {
        member.name: getattr(part, member.name)
        for part in parts
        for member, declaration in declared(part)
        if declaration.shapes_output
    }


def changed(*parts: Any) -> dict[str, Any]:
    """Return, by name, these instances' options that shape the output and are not at default."""
    defaults = {member.name: member.default for member, _ in declared(*parts)}
    return {
        name: value
        for name, value in values_of(*parts).items()
        if (value is not None if defaults[name] is None else value != defaults[name])
    }


def in_use(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options whose value is not None, False, () or [], whatever their defaults are.

    A job is known by these, so that neither a new option nor a new default makes it another job.
    """
    return {
        name: value for name, value in values.items() if value is not False and value not in _UNSET
    }


def taking(*kinds: type, refused: Mapping[str, str] | None = None) -> Callable[[F], F]:
    """Return a decorator that gives a function with `**options` these dataclasses' options.

    They enter its signature and its help, and any other keyword is a `TypeError`.

    For type checkers, annotate `**options` with its class in `keywords.py`. `refused` has the
    message for each option that users may well try, and that the function cannot take.
    """

    def decorate(function: F) -> F:
        """Return `function` wrapped, with the options in its signature and docstring."""
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added, lines = [], ["", "Options:"]
        for member, declaration in declared(*kinds):
            details = {"default": member.default, "annotation": member.type}
            added.append(inspect.Parameter(member.name, inspect.Parameter.KEYWORD_ONLY, **details))
            lines += textwrap.wrap(
                f"    {member.name}: {declaration.help}", subsequent_indent=" " * 8
            )
        signature = signature.replace(parameters=[*own, *added])

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            """Call `function`, or raise for a keyword that is unknown or `refused`."""
            if unknown := [name for name in options if name not in signature.parameters]:
                if refused and unknown[0] in refused:
                    raise InputError(refused[unknown[0]])
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {unknown[0]!r}"
                )
            return function(*arguments, **options)

        vars(checked).update(__signature__=signature, option_groups=kinds)
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return cast(F, checked)

    return decorate


_PREFIXES = ("", "k", "m", "g", "t")
_POWERS = {"": 0, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12}
_COUNT = re.compile(r"(\d{1,20}(?:\.\d{0,20})?(?:e\+?\d{1,2})?) *([kmbgt]?)")


def parse_size(size: int | str, option: str) -> int:
    """Return the bytes in a size such as `4096`, `"500MB"` or `"1.5 GiB"`.

    Raises `InputError`, naming `option`, if the size is malformed or zero.
    """
    match = re.fullmatch(r"(\d{1,20}(?:\.\d*)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if match:
        number, prefix, binary = match.groups("")
        if count := int(float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix)):
            return count
    raise InputError(f"{option} must be a positive size such as 500MB or 2GiB, not {size!r}")


def parse_count(text: object) -> int | None:
    """Return the whole number in a count such as `1e9`, `"1_000"` or `"1.5B"`, or else None."""
    from fractions import Fraction

    if match := _COUNT.fullmatch(str(text).strip().lower().replace("_", "")):
        count: Fraction = Fraction(match[1]) * 10 ** _POWERS[match[2]]
        if count.denominator == 1:
            return int(count)
    return None


def format_size(count: float) -> str:
    """Return a number of bytes in words such as "1.5 MB"."""
    power = sum(count >= 1000**power for power in range(1, len(_PREFIXES)))
    if not power:
        return f"{count:.0f} B"
    return f"{count / 1000**power:.1f} {_PREFIXES[power].upper().replace('K', 'k')}B"


def listed(names: Iterable[str]) -> str:
    """Return up to 20 names, each quoted and cut to 60 characters, joined by commas."""
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:_NAMES_SHOWN] + ["..."] * (len(shown) > _NAMES_SHOWN))


def counted(count: int, noun: str) -> str:
    """Return words such as "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


Names = str | Iterable[str] | None


def as_names(names: Names) -> tuple[str, ...]:
    """Return the distinct names in an iterable or a string with commas. None gives none.

    They keep their order, and those of a set are sorted.
    """
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    elif isinstance(names, set | frozenset):
        names = sorted(names)
    return tuple(dict.fromkeys(names or ()))


def check_number(option: str, value: Any, meaning: str, low: int = 0, high: int = 2**64) -> None:
    """Raise `InputError` unless the value is an integer in `range(low, high)`.

    The message reads "`option` must be `meaning`". A bool is refused too.
    """
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value < high:
        raise InputError(f"{option} must be {meaning}, not {value!r}")
