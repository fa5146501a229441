"""Derives the merges of a BPE that ranks its tokens, and joins any two that make one."""

from collections.abc import Sequence

from ...errors import TokenizerError
from ...text.stage.files import MAX_BYTES

# Finding merges takes time by the square of a token's length.
MAX_TOKEN_BYTES = 2048
MAX_TOKENS = 2_000_000


def merges_of(tokens: Sequence[str]) -> list[tuple[str, str]]:
    """Return each pair of tokens that joins into a token, in the order of the joined tokens.

    Raises `TokenizerError` if they would take too much memory.

    Their order within a token does not matter: what is merged inside its span never depends on
    the text around it, so only one of them can ever come up.
    """
    known = set(tokens)
    merges: list[tuple[str, str]] = []
    size = 0
    for token in tokens:
        for at in range(len(token) - 1, 0, -1):
            if token[:at] in known and token[at:] in known:
                merges.append((token[:at], token[at:]))
                size += len(token) + 8
        if size > MAX_BYTES // 4:
            raise TokenizerError(
                f"its merges would take more than {MAX_BYTES >> 22} MiB, the limit; "
                "check that this is the right file"
            )
    return merges
