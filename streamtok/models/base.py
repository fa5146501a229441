"""The base class of the four models, with the calls that read a vocabulary."""

from __future__ import annotations

import os
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

from ..errors import TokenizerError
from ..text.pretokenized import Token
from ..text.stage import Json, Stage, json_text, trainer
from ..text.stage.fields import any_id
from ..text.stage.files import StrPath, collector_paused, write_text
from .vocabulary import Vocabulary

# A token's id and string, and where it starts and ends in its word, in bytes.
Piece = tuple[int, str, int, int]

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


class Model(Stage):
    """The base of all models. Its options can be set; only training changes its vocabulary."""

    _vocabulary: Vocabulary
    _trainer: ClassVar[str]
    # The attributes that tokenizer.json holds beside the tables.
    _options: ClassVar[tuple[str, ...]]

    @property
    def vocab(self) -> dict[str, int]:
        """The id of each token."""
        return self._vocabulary.by_token

    @vocab.setter
    def vocab(self, vocab: dict[str, int]) -> None:
        """Replace the vocabulary with this dict, which is neither checked nor copied."""
        self._vocabulary = Vocabulary(vocab)

    def tokenize(self, sequence: str) -> list[Token]:
        """Split one word into tokens, with offsets in bytes."""
        return [Token(id, value, (start, end)) for id, value, start, end in self._split(sequence)]

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None if it has none. Raises `TypeError` unless it is a str."""
        if not isinstance(token, str):
            raise TypeError(f"a token must be str, not {type(token).__name__}")
        return self._vocabulary.get(token)

    def id_to_token(self, id: int) -> str | None:
        """Return the token of an id, or None if the vocabulary lacks it."""
        return self._vocabulary.token(any_id(id))

    def save(
        self, folder: StrPath, prefix: str | None = None, name: str | None = None
    ) -> list[str]:
        """Write the model's own files into a folder, and return their paths."""
        if name is not None:
            warnings.warn("`name` is now called `prefix`", DeprecationWarning, stacklevel=2)
            prefix = name if prefix is None else prefix
        paths = []
        for file, text in self._files().items():
            paths.append(os.path.join(folder, file if prefix is None else f"{prefix}-{file}"))
            write_text(paths[-1], text)
        return paths

    def get_trainer(self) -> trainer.TrainerProtocol:
        """Return a trainer for this kind of model, with its default options."""
        return trainer.new_trainer(self._trainer)

    @classmethod
    def _from_json(cls, fields: Json) -> Model:
        """Build a model of this class from the fields of its JSON object."""
        raise NotImplementedError

    def _split(self, word: str, exact_offsets: bool = False) -> list[Piece]:
        """Return the id, string and byte range of each token of a word.

        `exact_offsets` asks for each token's true range, even where `tokenizers` gives another.
        """
        raise NotImplementedError

    def _files(self) -> dict[str, str]:
        """Return the text of each file that `save` writes, by name."""
        raise NotImplementedError

    @property
    def _size(self) -> int:
        """The number of tokens in the vocabulary."""
        return len(self._vocabulary)

    @property
    def _largest_id(self) -> int:
        """The largest id of the vocabulary, or 0 if it is empty."""
        return self._vocabulary.largest_id

    @property
    def _is_random(self) -> bool:
        """Whether the same word may give other tokens next time."""
        return False

    @property
    def _strings(self) -> dict[int, str]:
        """The token of each id."""
        return self._vocabulary.by_id

    def _ids_of(self, tokens: set[str]) -> dict[str, int]:
        """Return the id of each of these tokens that the vocabulary has."""
        return {token: id for token in tokens if (id := self._vocabulary.get(token)) is not None}

    def _sorted_vocab(self) -> dict[str, int]:
        """Return a copy of `vocab` in the order of its ids."""
        return {
            token: self.vocab[token] for token in sorted(self.vocab, key=self.vocab.__getitem__)
        }

    def _unknown_id(self, unk_token: str, text: str) -> int:
        """Return the id of `unk_token`; if it has none, raise `TokenizerError` quoting `text`."""
        if unk_token not in self.vocab:
            raise TokenizerError(
                f"the model has no token for {reprlib.repr(text)}, and its unk_token "
                f"{unk_token!r} is not in its vocabulary; set unk_token to a token that is"
            )
        return self.vocab[unk_token]

    def _byte_ids(self, text: str) -> list[int] | None:
        """Return the ids of the text's `<0xXX>` tokens, or None if the vocabulary lacks one."""
        try:
            return [self.vocab[BYTE_TOKENS[byte]] for byte in text.encode()]
        except KeyError:
            return None

    def _unsaved(self) -> Mapping[str, Any]:
        """Return the options that tokenizer.json has no place for."""
        return {}

    def _clear_cache(self) -> None:
        """Do nothing: the model keeps no cache. Callers of `tokenizers` use this name."""

    def _resize_cache(self, capacity: int) -> None:
        """Do nothing: the model keeps no cache."""

    def __repr__(self) -> str:
        options = "".join(f"{name}={getattr(self, name)!r}, " for name in self._options)
        return f"{type(self).__name__}({options}vocab=<{self._size} tokens>)"

    def __getstate__(self) -> bytes:
        """Return the model's JSON, with the options that tokenizer.json lacks, as UTF-8."""
        return json_text.dumps({**self.to_json(), **self._unsaved()}, scores=True).encode()

    def __setstate__(self, state: bytes) -> None:
        """Become the model that `__getstate__` has described."""
        with collector_paused():
            fields = json_text.loads(state.decode())
            self._become(self._from_json(fields))
        for name in self._unsaved():
            setattr(self, name, fields.get(name))
