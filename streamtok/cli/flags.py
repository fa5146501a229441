"""Makes a command's flags from declared options."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import Field
from functools import wraps
from typing import Any

import click

from ..options import Declaration, declared, parse_count

Command = Callable[..., None]


class Count(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A whole number from `low` to `high`, which may be written as 8k, 20M or 1.5B."""

    name = "count"

    def __init__(self, low: int | None = None, high: int | None = None) -> None:
        self._range = click.IntRange(low, high)

    def convert(self, value: Any, param: Any, ctx: click.Context | None) -> int:
        """Return a flag's value as an int, or raise a usage error if it is no count in range."""
        try:
            count = int(value)
        except ValueError:
            if (parsed := parse_count(value)) is None:
                self.fail(f"{value!r} is not a whole number such as 500, 8k or 1.5B.", param, ctx)
            count = parsed
        return int(self._range.convert(count, param, ctx))


class _Flag(click.Option):
    """A flag that knows, as `bare`, whether its value may be left out."""

    def __init__(self, *names: Any, bare: tuple[str, str] | None, **details: Any) -> None:
        super().__init__(*names, **details)
        self.bare = bare


def with_flags(*kinds: type) -> Callable[[Command], Command]:
    """Return a decorator that gives a command a flag for each option of these dataclasses.

    The command's `**options` gets only those that the user gave, parsed.
    """
    options = [*declared(*kinds)]

    def decorate(function: Command) -> Command:
        """Return `function` wrapped, with a flag for each option."""

        @wraps(function)
        def command(**values: Any) -> None:
            """Call `function` with the flags that were given, parsed, and without the others."""
            for member, declaration in options:
                if (value := values.pop(member.name, None)) not in (None, ()):
                    values[member.name] = declaration.parse(value) if declaration.metavar else value
            function(**values)

        for member, declaration in reversed(options):
            _flag(member, declaration)(command)
        return command

    return decorate


def fill_in_values(command: click.Command, arguments: list[str]) -> list[str]:
    """Return the arguments, with `=VALUE` added to each flag whose optional value was left out.

    Otherwise click would take the input that follows such a flag for its value.
    """
    flags = (each for each in command.params if isinstance(each, _Flag))
    bare = {flag.opts[0]: flag.bare for flag in flags if flag.bare}
    filled = list(arguments)
    for at, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""], strict=False)):
        if argument in bare and not re.fullmatch(bare[argument][0], following, re.IGNORECASE):
            filled[at] = f"{argument}={bare[argument][1]}"
    return filled


def _flag(member: Field[Any], declaration: Declaration) -> Callable[[Command], Command]:
    """Return the decorator that adds the flag of one option."""
    flag = declaration.flag or f"--{member.name.replace('_', '-')}"
    details: dict[str, Any] = {"cls": _Flag, "help": declaration.help, "bare": declaration.bare}
    if declaration.metavar is None:
        flag = f"{flag}/--no-{flag[2:]}" if member.default is not False else flag
        return click.option(flag, member.name, is_flag=True, default=None, **details)
    if declaration.parse is int:
        details["type"] = Count(*declaration.bounds or ()) if declaration.metavar == "N" else int
    return click.option(
        flag, member.name, metavar=declaration.metavar, multiple=declaration.repeats, **details
    )
