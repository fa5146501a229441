"""Chooses the engine for a pipeline."""

import warnings
from functools import cache

from .. import kernel
from ..errors import UnsupportedError
from .interface import Engine, Pipeline

NOT_BUILT = (
    f"the kernel is not built in {kernel.__path__[0]}; install streamtok again where there is a "
    "C++17 compiler (with `pip install -e .` if that folder is in a checkout)"
)


@cache
def warn_once(reason: str) -> None:
    warnings.warn(
        f"streamtok runs this tokenizer on its Python stages, which are far slower: {reason}",
        RuntimeWarning,
        stacklevel=2,
    )


def select_engine(pipeline: Pipeline) -> Engine:
    reason = NOT_BUILT
    if kernel.AVAILABLE:
        from .kernel import KernelEngine

        try:
            return KernelEngine(pipeline)
        except UnsupportedError as error:
            reason = str(error)

    from .python import PythonEngine

    warn_once(reason)
    return PythonEngine(pipeline, reason)
