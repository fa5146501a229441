"""`Tokenizer`, and the reading and writing of tokenizer.json."""

from .added_token import AddedToken
from .tokenizer import Tokenizer

__all__ = ["AddedToken", "Tokenizer"]
