"""What a model and a tokenizer know of training, which is built on top of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class TrainerProtocol(Protocol):
    """The interface through which a tokenizer calls a trainer without importing it."""

    special_tokens: list[Any]

    def _train_pipeline(self, pipeline: Any, texts: Iterable[str | list[str]]) -> Any:
        """Train on the texts as the tokenizer `pipeline` splits them, and return the new model.

        The new model takes its options from the tokenizer's present one.
        """


# Makes a trainer from the name of its class. The package sets this as it is imported.
new_trainer: Callable[[str], TrainerProtocol]
