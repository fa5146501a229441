"""The trainers of `tokenizers`, under the name that it gives them."""

from ..training.algorithms.base import Trainer
from ..training.algorithms.bpe import BpeTrainer, WordPieceTrainer
from ..training.algorithms.parity import ParityBpeTrainer
from ..training.algorithms.unigram import UnigramTrainer
from ..training.algorithms.word_level import WordLevelTrainer

__all__ = [
    "BpeTrainer",
    "ParityBpeTrainer",
    "Trainer",
    "UnigramTrainer",
    "WordLevelTrainer",
    "WordPieceTrainer",
]
