"""Word counts in, a model out: the algorithms."""

from .base import Trainer
from .bpe import BpeTrainer, WordPieceTrainer
from .parity import ParityBpeTrainer
from .unigram import UnigramTrainer
from .word_level import WordLevelTrainer

__all__ = [
    "BpeTrainer",
    "ParityBpeTrainer",
    "Trainer",
    "UnigramTrainer",
    "WordLevelTrainer",
    "WordPieceTrainer",
]
