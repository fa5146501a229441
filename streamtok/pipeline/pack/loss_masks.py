"""The columns that say which tokens are learned: labels, and loss masks under their usual names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

LABELS = "labels"
IGNORED = -100  # the label of a token that is not learned
# Each is zero for a token that is not learned.
LOSS_MASKS = (
    *("assistant_masks", "assistant_mask", "assistant_tokens_mask"),
    *("completion_mask", "completion_masks", "response_mask", "response_masks"),
    *("loss_mask", "loss_masks", "label_mask", "labels_mask"),
)
LOSS_COLUMNS = (LABELS, *LOSS_MASKS)


def learned_tokens(columns: Mapping[str, NDArray[Any]]) -> NDArray[np.bool_]:
    """Return a mask of the tokens that all of these label and mask columns let be learned."""
    marks = [values != (IGNORED if name == LABELS else 0) for name, values in columns.items()]
    learned: NDArray[np.bool_] = np.logical_and.reduce(marks)
    return learned
