"""Checks a BPE merge list against its vocabulary, and turns it into ids."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..errors import TokenizerError
from .vocabulary import Vocabulary


def split_merge(merge: Any) -> tuple[str, str] | None:
    """Return the two tokens of `["a", "b"]` or of the older `"a b"`; None if it is neither."""
    pair = merge.split(" ") if isinstance(merge, str) else merge
    if isinstance(pair, list | tuple) and len(pair) == 2:
        left, right = pair
        if isinstance(left, str) and isinstance(right, str):
            return left, right
    return None


def is_header(merge: Any) -> bool:
    """Whether this is the `#version` line of a merges.txt."""
    return isinstance(merge, str) and merge.startswith("#version")


def resolve_merges(vocabulary: Vocabulary, merges: list[Any], prefix: str) -> NDArray[np.int32]:
    """Return the ids (left, right, product) of each merge, or raise `TokenizerError`.

    A `#version` line is skipped.

    In the product, the right side loses `prefix`.
    """
    cut = len(prefix.encode())
    if kernel.AVAILABLE and merges:
        from ..kernel._native import encode

        # The kernel gives up on any merge that is not plain, and the loop below says what is wrong.
        if (flat := encode.resolve_merges(vocabulary.table, merges, cut)) is not None:
            return flat.reshape(-1, 3)
    rows = [
        _resolve(vocabulary.by_token, merge, cut, number)
        for number, merge in enumerate(merges, 1)
        if not is_header(merge)
    ]
    return np.array(rows, np.int32).reshape(-1, 3)


def _resolve(vocab: dict[str, int], merge: Any, cut: int, number: int) -> tuple[int, int, int]:
    """Return one merge's left, right and product ids, or raise `TokenizerError`.

    In the product, the right side loses its first `cut` bytes. `number` names the merge in errors.
    """

    def refuse(cause: str) -> TokenizerError:
        """Return the error that names this merge and the cause."""
        return TokenizerError(f"merge {number}, {reprlib.repr(merge)}, {cause}")

    pair = split_merge(merge)
    if pair is None:
        raise refuse('is not two tokens; write it as ["left", "right"]')
    left, right = pair
    try:
        ids = vocab[left], vocab[right]
        encoded = right.encode()
        if len(encoded) < cut:
            raise UnicodeError
        return *ids, vocab[left + encoded[cut:].decode()]
    except KeyError as error:
        raise refuse(
            f"needs the token {reprlib.repr(error.args[0])}, which is not in the vocabulary; "
            "add the token or remove the merge"
        ) from None
    except UnicodeError:
        raise refuse(
            "has a right side that does not start with continuing_subword_prefix; "
            "correct the prefix or remove the merge"
        ) from None
