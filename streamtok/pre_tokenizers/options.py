"""The `behavior` option of `Split` and `Punctuation`."""

import reprlib

from ..errors import TokenizerError
from ..text.splitting import Behavior
from .base import PreTokenizer


class Delimited(PreTokenizer):
    """A pre-tokenizer that lets users choose what becomes of the delimiters."""

    @property
    def behavior(self) -> str:
        """What becomes of the delimiters. It reads back without underscores, as in `tokenizers`."""
        return self._behavior.value.lower()

    @behavior.setter
    def behavior(self, name: str) -> None:
        self._behavior = Behavior.named(name)

    @staticmethod
    def _read_behavior(value: str) -> str:
        """Convert a behavior's name in tokenizer.json to its name in Python calls."""
        names = {behavior.value: behavior.name for behavior in Behavior}
        if value not in names:
            raise TokenizerError(
                f"the behavior {reprlib.repr(value)} is unknown; use one of {', '.join(names)}"
            )
        return names[value]
