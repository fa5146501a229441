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

import typer

from ..errors import StreamtokError
from ..released.version import VERSION
from ..terminal.text import say
from .flags import fill_in_values

_COMMANDS = ("encode", "train", "inspect", "status", "verify", "stats")
_OBJECTS_PER_COLLECTION = 200_000
_AGAIN_SECONDS = 0.01


def main() -> None:
    """Run the command line. An error that the user can fix is one message, not a traceback."""
    # NumPy would start a thread for each core, which costs time and makes forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and a vocabulary make many objects and no garbage, so search for it less often.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # and not at all on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal without Unicode
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = _interrupt_again
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["encode"]:
            arguments = fill_in_values(_command("encode"), arguments)
        _build_app(arguments)(arguments, prog_name="streamtok")
    except (StreamtokError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: there is not enough memory. Run the same command with more, or fewer workers")
        sys.exit(1)
    except KeyboardInterrupt:  # before a command began
        sys.exit(130)


def _build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    # A command that is named need not wait for the imports of the others.
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        app.command(name)(_command(name))
    return app


def _command(name: str) -> Any:
    return import_module(f".{name}", __name__).command


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamtok {VERSION}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    """Turn a large corpus into tokens, with any tokenizer.json."""


def _show_warning(message: Warning | str, *origin: Any, **more: Any) -> None:
    say(f"Warning: {message}")


def _terminate(number: int, frame: object) -> None:
    """A scheduler's notice ends a run as Ctrl-C does."""
    raise KeyboardInterrupt


def _interrupt_again(dropped: Any) -> None:
    """Python drops an interrupt that arrives within a destructor or a callback."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        threading.Timer(_AGAIN_SECONDS, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(dropped)
