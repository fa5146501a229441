"""Chooses the engine for a pipeline."""

from .interface import Engine, Pipeline
from .python import PythonEngine


def select_engine(pipeline: Pipeline) -> Engine:
    return PythonEngine(pipeline, "the kernel is not built")
