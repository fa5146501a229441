"""Models: the stage that turns each word into tokens."""

from .base import Model
from .bpe import BPE
from .unigram import Unigram
from .word_level import WordLevel
from .word_piece import WordPiece

__all__ = ["BPE", "Model", "Unigram", "WordLevel", "WordPiece"]
