"""What every map function does with its argument."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from typing import Any

from ..adapters.batch import Batch
from ..adapters.kinds import as_batch


class MapFunction(ABC):
    """Takes any kind of batch and answers in kind. An iterator of batches gets an iterator."""

    def __call__(self, batch: Any) -> Any:
        if hasattr(type(batch), "__next__"):
            return map(self, batch)
        wrapped = as_batch(batch)
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__name__") == "datasets.arrow_dataset":
            wrapped.goes_to_writer = True
        return self._apply(wrapped)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the class's defaults, so that a new option changes no cache key."""
        defaults = vars(type(self))
        state = vars(self).items()
        return {name: value for name, value in state if value != defaults.get(name, ...)}

    @abstractmethod
    def _apply(self, batch: Batch) -> Any:
        """Return the result of `batch.add`, `batch.expand` or `batch.replace`."""
