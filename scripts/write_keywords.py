"""Writes streamtok/keywords.py from the declared options of the public functions.

python scripts/write_keywords.py
"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import streamtok
from streamtok.options import declared

MODULE = Path(__file__).resolve().parents[1] / "streamtok" / "keywords.py"
HEAD = '''\
"""The keywords of the public functions, for editors and type checkers. Nothing runs this module.

scripts/write_keywords.py writes it from the dataclasses that declare the options.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict
'''
# Names in annotations that this module does not import, and what stands for each.
SPELLINGS = {
    "collections.abc.": "",
    "os.PathLike": "PathLike",
    "StrPath": "str | PathLike[str]",
    "Names": "str | Iterable[str] | None",
    "AddedToken": "Any",
    "pa.Table": "Any",
    "'": '"',
}


def functions() -> Iterator[tuple[str, tuple[type, ...]]]:
    """Yield the name of each function or method that takes options, with their dataclasses."""
    for name in streamtok.__all__:
        value = getattr(streamtok, name)
        for own, member in vars(value).items() if inspect.isclass(value) else [(name, value)]:
            if kinds := getattr(member, "option_groups", None):
                yield own, kinds


def source() -> str:
    groups = dict.fromkeys(kind for _, kinds in functions() for kind in kinds)
    blocks = []
    for kind in groups:
        lines = [f"class _{kind.__name__}Keys(TypedDict, total=False):"]
        for member, _ in declared(kind):
            annotation = inspect.formatannotation(member.type).strip("'\"")
            for old, new in SPELLINGS.items():
                annotation = annotation.replace(old, new)
            lines.append(f"    {member.name}: {annotation}")
        blocks.append("\n".join(lines))
    for name, kinds in functions():
        bases = "".join(f"    _{kind.__name__}Keys,\n" for kind in kinds)
        title = name.title().replace("_", "")
        blocks.append(f'class {title}Keywords(\n{bases}):\n    """The options of `{name}`."""')
    return "\n\n\n".join([HEAD.rstrip(), *blocks]) + "\n"


if __name__ == "__main__":
    MODULE.write_text(source(), "utf-8")
