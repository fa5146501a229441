"""Chooses the engine for a pipeline."""

import warnings
from functools import cache

from .. import kernel
from ..errors import UnsupportedError
from .interface import Engine, TextStages

NOT_BUILT = (
    f"the kernel is not built in {kernel.__path__[0]}; install streamtok again where there is a "
    "C++17 compiler (with `pip install -e .` if that folder is in a checkout)"
)


@cache
def warn_once(reason: str) -> None:
    """Warn that a tokenizer runs on the slow Python stages, once for each reason."""
    warnings.warn(
        f"streamtok runs this tokenizer on its Python stages, which are far slower: {reason}",
        RuntimeWarning,
        stacklevel=2,
    )


def kernel_engine(pipeline: TextStages) -> Engine | str:
    """Return the kernel's engine for the pipeline, or the reason why there is none."""
    if not kernel.AVAILABLE:
        return NOT_BUILT
    from .kernel import KernelEngine

    try:
        return KernelEngine(pipeline)
    except UnsupportedError as error:
        return str(error)


def select_engine(pipeline: TextStages) -> Engine:
    """Return the kernel's engine, or else the Python one with a warning."""
    if not isinstance(found := kernel_engine(pipeline), str):
        return found

    from .python import PythonEngine

    warn_once(found)
    return PythonEngine(pipeline, found)
