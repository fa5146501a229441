"""Post-processors: the stage that adds special tokens, sets type ids and trims offsets."""

from . import loading as loading  # unpickling needs it
from .base import PostProcessor, Sequence
from .byte_level import ByteLevel
from .template import TemplateProcessing
from .wrapping import BertProcessing, RobertaProcessing

__all__ = [
    "BertProcessing",
    "ByteLevel",
    "PostProcessor",
    "RobertaProcessing",
    "Sequence",
    "TemplateProcessing",
]
