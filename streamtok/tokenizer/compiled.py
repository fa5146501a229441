"""Derives the engine and look-up tables from a tokenizer's stages, each when first needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, cast

from ..engine.forks import compiled_property, compiling
from ..engine.interface import Engine, TextStages
from .blanks import BlanksById
from .spec import Spec

if TYPE_CHECKING:
    from ..engine.kernel import KernelEngine


class Compiled:
    """The engine and tables of a snapshot, which outlive changes of truncation and the like."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        # Whether offsets were read since the last encoding, and so are likely to be wanted of the
        # next. Only speed depends on it, so threads may race.
        self.expects_offsets = False
        self._cheap_look_ups = 100

    @compiled_property
    def added_strings(self) -> dict[int, str]:
        """The text of each added token by its id, normalized if the token is."""
        return self._spec.added.strings(self._spec.normalizer)

    @compiled_property
    def pipeline(self) -> TextStages:
        """The stages that an engine runs: added tokens, normalizer, pre-tokenizer and model."""
        spec = self._spec
        added = spec.added.patterns(self.added_strings)
        return TextStages(added, spec.normalizer, spec.pre_tokenizer, spec.model)

    @compiled_property
    def engine(self) -> Engine:
        """The engine that `select_engine` chooses for the pipeline, built on first use."""
        from ..engine.select import select_engine

        return select_engine(self.pipeline)

    def try_kernel(self) -> str | None:
        """Compile for the kernel and return None, or return why it cannot run the pipeline.

        Unlike `engine`, it gives no warning and builds no Python engine.
        """
        from ..engine.select import kernel_engine

        with compiling:
            if "engine" not in vars(self):
                if isinstance(found := kernel_engine(self.pipeline), str):
                    return found
                vars(self)["engine"] = found
        return self.engine.reason

    @compiled_property
    def kernel(self) -> KernelEngine | None:
        """The engine if it is the kernel's, or else None."""
        return cast("KernelEngine", self.engine) if self.engine.name == "kernel" else None

    @compiled_property
    def can_read_twice(self) -> bool:
        """Whether reading a text again is cheap, and sure to give the same tokens."""
        return self.engine.name == "kernel" and not self._spec.model._is_random

    @compiled_property
    def largest_id(self) -> int:
        """The highest id of the vocabulary and the added tokens, or 0 if there is none."""
        return max(self._spec.model._largest_id, max(self._spec.added.tokens, default=0))

    @property
    def strings(self) -> Mapping[int, str]:
        """Each id's token: a lazy view for the first 100 uses, and then `all_strings`.

        A few look-ups in the view cost less than making that dict.
        """
        if self._cheap_look_ups <= 0:
            return self.all_strings
        self._cheap_look_ups -= 1
        return _LazyStrings(self)

    @compiled_property
    def all_strings(self) -> dict[int, str]:
        """Each id's token, in a dict. An added token wins over the model's of the same id."""
        return self._spec.model._strings | self.added_strings

    @compiled_property
    def special_ids(self) -> frozenset[int]:
        """The ids that decoding skips. A special token that the normalizer changes is not one."""
        specials = set(self._spec.added.specials)
        return frozenset(id for id, string in self.all_strings.items() if string in specials)

    @compiled_property
    def blanks(self) -> BlanksById:
        """The counts of each id's leading and trailing blanks, for trimming offsets."""
        return BlanksById(self.pipeline, on_kernel=self.kernel is not None)


class _LazyStrings(Mapping[int, str]):
    """Maps ids to tokens by asking the vocabulary each time, without building a dict."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled

    def __getitem__(self, id: int) -> str:
        """Return an id's added token, or else the model's. Raises `KeyError` if it has none."""
        added, model = self._compiled.added_strings, self._compiled._spec.model
        if (token := added[id] if id in added else model._vocabulary.token(id)) is None:
            raise KeyError(id)
        return token

    def __iter__(self) -> Iterator[int]:
        return iter(self._compiled.all_strings)

    def __len__(self) -> int:
        return len(self._compiled.all_strings)
