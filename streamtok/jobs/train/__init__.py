"""Training over files, datasets and streams, with the counting done in worker processes."""

from .run import train

__all__ = ["train"]
