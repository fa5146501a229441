"""The tokens that were added to a tokenizer, and their ids."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..engine.interface import Added
from ..errors import TokenizerError
from ..text.stage import Json
from ..text.stage.fields import checked_id
from .added_token import AddedToken

if TYPE_CHECKING:
    from ..models import Model
    from ..normalizers import Normalizer

# The search starts anew at each byte of a text, and may read a token's length from there.
# The longest that we know of in a published tokenizer has 93 bytes.
MAX_TOKEN_BYTES = 4096


@dataclass(frozen=True, eq=False)
class AddedVocabulary:
    """The added tokens by content and by id. It is immutable: adding tokens gives a new one."""

    ids: dict[str, int] = field(default_factory=dict)
    tokens: dict[int, AddedToken] = field(default_factory=dict)
    # The contents that were ever special. Adding one again as an ordinary token does not undo it.
    specials: tuple[str, ...] = ()

    def extended(self, new: Sequence[AddedToken], model: Model) -> tuple[AddedVocabulary, int]:
        """Return the vocabulary with these tokens, and how many were new or had new flags.

        A token that `model` has keeps that id, and others get the next free ones. Empty tokens are
        skipped. Raises `TokenizerError` for one over `MAX_TOKEN_BYTES`.
        """
        ids, tokens, specials = dict(self.ids), dict(self.tokens), dict.fromkeys(self.specials)
        next_id = max(model._size, max(tokens, default=-1) + 1)
        in_model = model._ids_of({token.content for token in new})
        count = 0
        for token in new:
            content = token.content
            id = ids.get(content)
            if not content or (id is not None and tokens[id] == token):
                continue
            _check_length(content, content)
            if id is None:
                id = in_model.get(content)
            if id is None:
                id, next_id = checked_id(next_id, f"the id of {content!r}"), next_id + 1
            ids[content], tokens[id] = id, token
            if token.special:
                specials[content] = None
            count += 1
        return AddedVocabulary(ids, tokens, tuple(specials)), count

    def strings(self, normalizer: Normalizer | None) -> dict[int, str]:
        """Return by id the text that is sought and decoded: normalized, for `normalized` tokens."""
        return {
            id: normalizer.normalize_str(token.content)
            if token.normalized and normalizer is not None
            else token.content
            for id, token in self.tokens.items()
        }

    def patterns(self, strings: dict[int, str]) -> tuple[Added, ...]:
        """Return the tokens to search for. Of those that normalize alike, the lowest id wins.

        `strings` has the text to seek for each id. An empty one is left out, and one over
        `MAX_TOKEN_BYTES` raises `TokenizerError`.
        """
        specials = set(self.specials)
        patterns: dict[tuple[str, bool], Added] = {}
        for id, token in sorted(self.tokens.items()):
            if strings[id]:
                _check_length(strings[id], token.content)
                flags = (token.single_word, token.lstrip, token.rstrip, token.normalized)
                added = Added(id, strings[id], *flags, token.content in specials)
                patterns.setdefault((added.pattern, added.normalized), added)
        return tuple(patterns.values())

    def to_json(self) -> list[Json]:
        """Return the `added_tokens` list of a tokenizer.json, in the order of ids."""
        return [{"id": id, **token.__getstate__()} for id, token in sorted(self.tokens.items())]


def _check_length(sought: str, content: str) -> None:
    """Raise `TokenizerError` if `sought`, the text searched for, is over `MAX_TOKEN_BYTES`.

    `content` is the added token before normalizing, by which the error names it.
    """
    if (size := len(sought.encode())) > MAX_TOKEN_BYTES:
        form = "" if sought == content else " once normalized"
        raise TokenizerError(
            f"the added token {reprlib.repr(content)} has {size:,} bytes{form}, and the limit is "
            f"{MAX_TOKEN_BYTES:,}; shorten or remove it"
        )
