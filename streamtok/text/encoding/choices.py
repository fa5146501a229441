"""Options that are one of a few words: snake_case in Python, CamelCase in tokenizer.json."""

import reprlib
from typing import Any

from ...errors import InputError, TokenizerError

DIRECTIONS = ("left", "right")


def choose(value: Any, choices: tuple[str, ...], what: str) -> str:
    """Return `value` if it is one of `choices`, or else raise an error about the option `what`."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be str, not {type(value).__name__}")
    if value not in choices:
        raise InputError(f"{what} must be one of {', '.join(choices)}, not {value!r}")
    return value


def choice_to_json(choice: str) -> str:
    """Convert a snake_case choice to the CamelCase of tokenizer.json."""
    return choice.title().replace("_", "")


def choice_from_json(value: Any, choices: tuple[str, ...], what: str) -> str:
    """Return the choice that a CamelCase value in JSON stands for, or raise `TokenizerError`."""
    names = [choice_to_json(choice) for choice in choices]
    if value not in names:
        raise TokenizerError(
            f'"{what}" must be one of {", ".join(names)}, not {reprlib.repr(value)}'
        )
    return choices[names.index(value)]
