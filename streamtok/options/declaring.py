"""An option is a field of a frozen dataclass, which gives its name, default, help and flag."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, field, fields
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_UNSET: tuple[Any, ...] = (None, (), [])


class Declaration(NamedTuple):
    help: str
    metavar: str | None = None  # stands for the flag's value; a switch has none
    parse: Callable[[Any], Any] = str  # makes the value of the flag's text
    repeats: bool = False  # the flag may be given several times, and `parse` gets them all
    bare: tuple[str, str] | None = None  # a pattern for the flag's text, and the text if left out
    bounds: tuple[int, int] | None = None  # of a flag's number
    flag: str | None = None  # if it is not the name of the option
    shapes_output: bool = True  # if not, a resumed job may give it another value


def option(default: T, help: str, metavar: str | None = None, **details: Any) -> T:
    """Declare an option. `details` are the other fields of `Declaration`."""
    declaration = Declaration(help, metavar, **details)
    return field(default=default, metadata={Declaration: declaration})


def names_option(help: str, **details: Any) -> Any:
    """Declare an option that takes names: in a list, or in one string with commas."""
    return option(None, help, "A,B", parse=",".join, repeats=True, **details)


def declared(*parts: Any) -> Iterator[tuple[Field[Any], Declaration]]:
    """The options of these dataclasses, or of their instances."""
    for part in parts:
        for member in fields(part):
            if Declaration in member.metadata:
                yield member, member.metadata[Declaration]


def build(kind: type[T], given: Mapping[str, Any]) -> T:
    """Make one part from those of the `given` options that it declares."""
    members = [member for member, _ in declared(kind) if member.name in given]
    switches = {member.name for member in members if isinstance(member.default, bool)}
    values = {member.name: given[member.name] for member in members}
    return kind(**values | {name: bool(values[name]) for name in switches})


def values_of(*parts: Any) -> dict[str, Any]:
    """Return the value of each option of these parts that shapes the output."""
    return {
        member.name: getattr(part, member.name)
        for part in parts
        for member, declaration in declared(part)
        if declaration.shapes_output
    }


def changed(*parts: Any) -> dict[str, Any]:
    """Return the options that shape the output and are not at their default."""
    defaults = {member.name: member.default for member, _ in declared(*parts)}
    return {name: value for name, value in values_of(*parts).items() if value != defaults[name]}


def in_use(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are not off, whatever their defaults are.

    A job is known by these, so that neither a new option nor a new default makes it another job.
    """
    return {
        name: value for name, value in values.items() if value is not False and value not in _UNSET
    }


def taking(*kinds: type) -> Callable[[F], F]:
    """Give a function with `**options` the signature and help of these parts' options."""

    def decorate(function: F) -> F:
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
            if unknown := [name for name in options if name not in signature.parameters]:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {unknown[0]!r}"
                )
            return function(*arguments, **options)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return cast(F, checked)

    return decorate
