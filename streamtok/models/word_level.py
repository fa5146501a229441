"""The WordLevel model, which gives one token for each word."""

from collections.abc import Mapping
from os import PathLike
from typing import ClassVar

from ..text.stage import Json, json_text
from ..text.stage.fields import field
from ..text.stage.files import StrPath
from .base import Model, Piece
from .vocabulary import copy_vocab, read_vocab, vocabulary_in


class WordLevel(Model):
    """Looks each word up whole. A word that is not in `vocab` becomes `unk_token`."""

    _trainer = "WordLevelTrainer"
    _options = ("unk_token",)
    _kinds: ClassVar = {"unk_token": (str,)}

    def __init__(
        self, vocab: Mapping[str, int] | StrPath | None = None, unk_token: str | None = None
    ) -> None:
        """Check and copy `vocab`, or read it if it is a path. `unk_token` defaults to `<unk>`."""
        if isinstance(vocab, str | PathLike):
            vocab = self.read_file(vocab)
        self.vocab = {} if vocab is None else copy_vocab(vocab)
        self.unk_token = "<unk>" if unk_token is None else unk_token

    @staticmethod
    def read_file(vocab: StrPath) -> dict[str, int]:
        """Return the id of each token in a vocab.json."""
        return read_vocab(vocab)

    @classmethod
    def from_file(cls, vocab: StrPath, unk_token: str | None = None) -> "WordLevel":
        """Build a model from the path of a vocab.json."""
        return cls(cls.read_file(vocab), unk_token)

    @classmethod
    def _from_json(cls, fields: Json) -> "WordLevel":
        """Build the model from the "vocab" and "unk_token" of its JSON."""
        model = cls(unk_token=field(fields, "unk_token", str))
        model._vocabulary = vocabulary_in(fields)
        return model

    def to_json(self) -> Json:
        """Return the model's JSON: its vocabulary in the order of ids, and `unk_token`."""
        return {"type": "WordLevel", "vocab": self._sorted_vocab(), "unk_token": self.unk_token}

    def _files(self) -> dict[str, str]:
        """Return the text of vocab.json, by its name."""
        return {"vocab.json": json_text.dumps(self._sorted_vocab())}

    def _split(self, word: str, exact_offsets: bool = False) -> list[Piece]:
        """Return the word as one token, or `unk_token`; `TokenizerError` if neither has an id."""
        size = len(word.encode())
        if word in self.vocab:
            return [(self.vocab[word], word, 0, size)]
        return [(self._unknown_id(self.unk_token, word), self.unk_token, 0, size)]
