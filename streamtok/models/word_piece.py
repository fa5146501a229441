"""The WordPiece model of BERT, which takes the longest match greedily."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar

from ..text.searching import members
from ..text.stage import Json
from ..text.stage.fields import field, ignore_options, unsigned
from ..text.stage.files import StrPath
from .base import Model, Piece
from .vocabulary import PrefixIndex, copy_vocab, read_lines, vocabulary_in


class WordPiece(Model):
    """Takes the longest token that fits, again and again; all but the first carry a prefix.

    A word that leads to a dead end, or is too long, becomes one `unk_token`.
    """

    _trainer = "WordPieceTrainer"
    _options = ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word")
    _kinds: ClassVar = {
        "unk_token": (str,),
        "continuing_subword_prefix": (str,),
    }

    def __init__(
        self,
        vocab: Mapping[str, int] | StrPath | None = None,
        unk_token: str = "[UNK]",
        max_input_chars_per_word: int = 100,
        continuing_subword_prefix: str = "##",
        **unknown: Any,
    ) -> None:
        """Check and copy `vocab`, or read it if it is a path. Unknown options give a warning."""
        ignore_options("WordPiece", unknown)
        if isinstance(vocab, str | PathLike):
            vocab = self.read_file(vocab)
        self.vocab = {} if vocab is None else copy_vocab(vocab)
        self.unk_token = unk_token
        self.continuing_subword_prefix = continuing_subword_prefix
        self.max_input_chars_per_word = max_input_chars_per_word

    @property
    def max_input_chars_per_word(self) -> int:
        """The most characters that a word may have. A longer one becomes `unk_token`."""
        return self._max_chars

    @max_input_chars_per_word.setter
    def max_input_chars_per_word(self, limit: int) -> None:
        """Set the limit, which must be an unsigned integer."""
        self._max_chars = unsigned(limit, "max_input_chars_per_word")

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        """Read a vocab.txt, in which a token's id is the number of its line, from 0."""
        spaces = members("white_space")
        return {line.rstrip(spaces): id for id, line in enumerate(read_lines(vocab))}

    @classmethod
    def from_file(cls, vocab: StrPath, **options: Any) -> "WordPiece":
        """Build a model from the path of a vocab.txt."""
        return cls(cls.read_file(vocab), **options)

    @classmethod
    def _from_json(cls, fields: Json) -> "WordPiece":
        """Build the model from the "vocab" and the three options of its JSON."""
        model = cls(
            unk_token=field(fields, "unk_token", str),
            max_input_chars_per_word=field(fields, "max_input_chars_per_word", int),
            continuing_subword_prefix=field(fields, "continuing_subword_prefix", str),
        )
        model._vocabulary = vocabulary_in(fields)
        return model

    def to_json(self) -> Json:
        """Return the model's JSON: its options, and its vocabulary in the order of ids."""
        options = {name: getattr(self, name) for name in self._options}
        return {"type": "WordPiece", **options, "vocab": self._sorted_vocab()}

    def _files(self) -> dict[str, str]:
        """Return the text of vocab.txt, a token a line in the order of ids, by its name."""
        return {"vocab.txt": "".join(f"{token}\n" for token in self._sorted_vocab())}

    @cached_property
    def _index(self) -> PrefixIndex:
        """The index that finds which tokens start at a place in a word."""
        return PrefixIndex(self.vocab)

    def _split(self, word: str, exact_offsets: bool = False) -> list[Piece]:
        """Return a word's greedy longest tokens, or one `unk_token` if it is stuck or too long."""
        if len(word) > self.max_input_chars_per_word:
            return self._unknown(word)
        pieces = []
        position = offset = 0
        while position < len(word):
            prefix = self.continuing_subword_prefix if position else ""
            found = self._index.matches(word, position, prefix)
            if not found:
                return self._unknown(word)
            token = found[-1]
            text = token[len(prefix) :]
            end = offset + len(text.encode())
            pieces.append((self.vocab[token], token, offset, end))
            position, offset = position + len(text), end
        return pieces

    def _unknown(self, word: str) -> list[Piece]:
        """Return the whole word as one `unk_token`. Raises `TokenizerError` if that has no id."""
        return [(self._unknown_id(self.unk_token, word), self.unk_token, 0, len(word.encode()))]
