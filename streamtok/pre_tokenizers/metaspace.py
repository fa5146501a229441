"""SentencePiece's pre-tokenizer, which writes spaces as a visible character."""

from ..text.metaspace import MetaspaceOptions
from ..text.normalized import NormalizedString
from ..text.splitting import Behavior
from .base import PreTokenizer


class Metaspace(MetaspaceOptions, PreTokenizer):
    """Turns each space into `replacement` and, with `split`, starts a new word there.

    `prepend_scheme` says which pieces are made to start with the replacement: `"always"` all,
    `"first"` only the one at offset 0 of the original text, `"never"` none.
    """

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        """Turn spaces into `replacement`, prepend one if due, and with `split` cut before each."""
        piece.replace(" ", self.replacement)
        is_first = piece._extent[0] == 0
        prepends = self.prepend_scheme == "always" or (self.prepend_scheme == "first" and is_first)
        if prepends and not piece.normalized.startswith(self.replacement):
            piece.prepend(self.replacement)
        if not self.split:
            return [piece]
        return piece._split(piece._find(self.replacement), Behavior.merged_with_next)
