"""Loads a tokenizer in a thread, so that a command can import its other modules meanwhile.

Most of the time goes into the kernel's tables, which are read and built without the GIL.
"""

from __future__ import annotations

import os
from concurrent.futures import Future, ThreadPoolExecutor, wait
from importlib import import_module
from typing import Any

from .. import kernel
from .sources import Loaded, LoadOptions, load

_started: dict[str, Future[Loaded]] = {}


def preload(path: str) -> None:
    """Start to load and compile a local file or folder, for `load_or_take`.

    Anything else is left for later: a pipe can be read only once, and the Hub needs credentials.
    """
    if kernel.AVAILABLE and (os.path.isfile(path) or os.path.isdir(path)):
        # Two threads that import one package from different ends can each wait for the other.
        import_module("..engine.kernel", __package__)
        thread = ThreadPoolExecutor(1)
        _started[path] = thread.submit(_load_and_compile, path)
        thread.shutdown(wait=False)


def load_or_take(source: Any, options: LoadOptions) -> Loaded:
    """Return or raise what `load` would. A preloaded tokenizer serves the first call for it."""
    if isinstance(source, str) and (started := _started.pop(source, None)):
        wait([started])  # in any case, since workers are forked soon
        if options == LoadOptions():
            return started.result()
    return load(source, options)


def _load_and_compile(path: str) -> Loaded:
    """Return the tokenizer at `path`, loaded with default options and compiled if it can be."""
    loaded = load(path, LoadOptions())
    loaded.tokenizer._current().compiled.try_kernel()
    return loaded
