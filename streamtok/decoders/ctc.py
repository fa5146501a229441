"""The decoder of speech models, which give a token for every frame of sound."""

from __future__ import annotations

from itertools import groupby
from typing import ClassVar

from ..text.stages import Kinds
from .base import Decoder
from .subwords import clean_up


class CTC(Decoder):
    """Collapses repeats and drops padding: `["a", "a", "<pad>", "a", "|", "b"]` gives `"aa b"`.

    The word delimiter becomes a space only with `cleanup`.
    """

    _kinds: ClassVar[Kinds] = {
        "pad_token": (str,),
        "word_delimiter_token": (str,),
        "cleanup": (bool,),
    }

    def __init__(
        self, pad_token: str = "<pad>", word_delimiter_token: str = "|", cleanup: bool = True
    ) -> None:
        self.pad_token = pad_token
        self.word_delimiter_token = word_delimiter_token
        self.cleanup = cleanup

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Collapse repeats, remove padding, apply `cleanup` if set, and drop empty tokens."""
        tokens = [token.replace(self.pad_token, "") for token, _ in groupby(tokens)]
        if self.cleanup:
            tokens = [token.replace(self.word_delimiter_token, " ") for token in clean_up(tokens)]
        return [token for token in tokens if token]
