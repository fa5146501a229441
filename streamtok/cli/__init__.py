"""The `streamtok` command: argument parsing and display."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from importlib import import_module
from typing import Any

import click

from .. import resources
from ..errors import StreamtokError
from ..terminal import say
from ..version import VERSION
from .flags import fill_in_values
from .help import PAGES

_OBJECTS_PER_COLLECTION = 200_000
_AGAIN_SECONDS = 0.01
# The commands that make a step of their `--tokenizer`.
_TOKENIZING = ("encode", "count")


def main() -> None:
    """Run the command line. An error that the user can fix is one message, not a traceback."""
    # NumPy would start a thread for each core, which costs time and makes forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    resources.reserve_few_addresses()
    # Imports and a vocabulary make many objects and no garbage, so search for it less often.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # and not at all on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal without Unicode
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = _interrupt_again
    try:
        sys.exit(_commands(prog_name="streamtok", standalone_mode=False))
    except click.ClickException as error:
        # Its message may quote an argument, such as a file name that a shell put there.
        error.show(message := io.StringIO())
        say(message.getvalue().rstrip("\n"))
        sys.exit(error.exit_code)
    except (StreamtokError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: there is not enough memory. Run the same command with more, or fewer workers")
        sys.exit(1)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)


class _Commands(click.Group):
    """The group of all commands. It imports only the one that is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of all commands, without importing any."""
        return list(PAGES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the help's list of commands from their summaries in `PAGES`."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, page.summary) for name, page in PAGES.items()])
        formatter.write_paragraph()
        formatter.write_text("`streamtok COMMAND --help` has examples, and lists the options.")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the command of this name, or return None if there is none.

        For `train`, it first makes the system's allocator Arrow's default.
        """
        if cmd_name == "train":
            # Arrow's own pool holds on to some 25 MB for each thread that reads. Parts of its
            # readers follow only this variable, which counts until Arrow is imported.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        return import_module(f".{cmd_name}", __name__).command if cmd_name in PAGES else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Return a command's name, itself and its arguments, with omitted flag values filled in.

        For `encode` and `count`, it first starts to load the tokenizer.
        """
        if args[0] in _TOKENIZING and (path := _named_tokenizer(args)):
            import_module("..tokenizer.preloading", __name__).preload(path)
        name, command, rest = super().resolve_command(ctx, args)
        return name, command, fill_in_values(command, rest) if command else rest


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="streamtok %(version)s")
def _commands() -> None:
    """Turn a large corpus into tokens, with any tokenizer.json."""


def _named_tokenizer(args: list[str]) -> str | None:
    """Return the likely value of `--tokenizer`, or None if the flag is not there.

    It is a guess, since parsing the arguments would take the command's imports.
    """
    found = None
    for argument, following in zip(args, [*args[1:], None], strict=True):
        flag, has_value, value = argument.partition("=")
        if flag == "--tokenizer":
            found = value if has_value else following
    return found


def _show_warning(message: Warning | str, *origin: Any, **more: Any) -> None:
    """Print a warning on standard error as "Warning: ...", without its file and line."""
    say(f"Warning: {message}")


def _terminate(number: int, frame: object) -> None:
    """Raise `KeyboardInterrupt`, so that SIGTERM, a scheduler's notice, is handled as Ctrl-C."""
    raise KeyboardInterrupt


def _interrupt_again(dropped: Any) -> None:
    """Send SIGTERM shortly if Python dropped an interrupt in a destructor or a callback.

    Any other exception that it dropped is reported as usual.
    """
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        threading.Timer(_AGAIN_SECONDS, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(dropped)
