"""Makes a command's flags from declared options."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import Field
from functools import wraps
from typing import Annotated, Any

import typer

from ..options.declaring import Declaration, declared

Command = Callable[..., None]


def with_flags(*kinds: type) -> Callable[[Command], Command]:
    """Give a command a flag for each option of these parts. `**options` gets those in use."""
    options = {member.name: (member, declaration) for member, declaration in declared(*kinds)}

    def decorate(function: Command) -> Command:
        own = inspect.signature(function, eval_str=True).parameters.values()
        parameters = [each for each in own if each.kind is not each.VAR_KEYWORD]
        parameters += [_parameter(*option) for option in options.values()]

        @wraps(function)
        def command(**values: Any) -> None:
            for name, (_, declaration) in options.items():
                if (value := values.pop(name)) not in (None, []):
                    values[name] = declaration.parse(value) if declaration.metavar else value
            function(**values)

        command.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(command).update(__signature__=inspect.Signature(parameters), options=options)
        return command

    return decorate


def fill_in_values(command: Command, arguments: list[str]) -> list[str]:
    """Give each flag whose value may be left out its value, since the parser needs one."""
    options = getattr(command, "options", {}).values()
    bare = {_flag(*option): option[1].bare for option in options if option[1].bare}
    filled = list(arguments)
    for at, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""], strict=True)):
        if argument in bare and not re.fullmatch(bare[argument][0], following, re.IGNORECASE):
            filled[at] = f"{argument}={bare[argument][1]}"
    return filled


def _flag(member: Field[Any], declaration: Declaration) -> str:
    return declaration.flag or f"--{member.name.replace('_', '-')}"


def _parameter(member: Field[Any], declaration: Declaration) -> inspect.Parameter:
    flag = _flag(member, declaration)
    kind: Any = int if declaration.parse is int else list[str] if declaration.repeats else str
    if declaration.metavar is None:
        kind, flag = bool, f"{flag}/--no-{flag[2:]}" if member.default else flag
    low, high = declaration.bounds or (None, None)
    shown: dict[str, Any] = {"metavar": declaration.metavar, "help": declaration.help}
    info = typer.Option(flag, min=low, max=high, show_default=False, **shown)
    return inspect.Parameter(
        member.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, info],
    )
