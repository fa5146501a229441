"""What a model and a tokenizer know of training, which is built on top of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Trainer(Protocol):
    special_tokens: list[Any]

    def _train_pipeline(self, pipeline: Any, texts: Iterable[str | list[str]]) -> Any:
        """Return the model that the texts give, with the options of the pipeline's own."""


# Makes a trainer from the name of its class. The package sets this as it is imported.
new_trainer: Callable[[str], Trainer]
