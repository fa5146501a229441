"""Word counts in, a model out: the four algorithms."""

from .base import Trainer
from .bpe import BpeTrainer, WordPieceTrainer
from .unigram import UnigramTrainer
from .word_level import WordLevelTrainer

__all__ = ["BpeTrainer", "Trainer", "UnigramTrainer", "WordLevelTrainer", "WordPieceTrainer"]
