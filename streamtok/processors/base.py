"""The base of all post-processors, and a chain of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..errors import TokenizerError
from ..text.encoding import Encoding, tables_of
from ..text.stage import Json, Stage, json_text
from .layout import ItemGroup, ProcessorLayout, SequenceSlot

_MAX_ITEMS = 2**16


class PostProcessor(Stage):
    """The base of all post-processors."""

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return how many special tokens are added to one sequence, or to a pair."""
        raise NotImplementedError

    def process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        """Return a new encoding of one sequence or a pair, with special tokens and type ids."""
        sequences = tables_of(encoding, pair)
        return Encoding._of(layout_of(self, pair is not None, add_special_tokens).apply(sequences))

    @classmethod
    def _from_json(cls, fields: Json) -> PostProcessor:
        """Build a post-processor of this class from the fields of its JSON object."""
        raise NotImplementedError

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """Return the groups of the output layout, given those of the input sequences.

        In a `Sequence`, the input is the result of the post-processor before.
        """
        raise NotImplementedError

    # `transformers` reads a post-processor's options from this state.
    def __getstate__(self) -> bytes:
        """Return the post-processor's JSON, as UTF-8."""
        return json_text.dumps(self.to_json()).encode()

    def __setstate__(self, state: bytes) -> None:
        """Become the post-processor that this JSON describes."""
        self._become(self._load(json_text.loads(state.decode())))


def check_size(items: int) -> None:
    """Raise `TokenizerError` if a layout of this many items is too large.

    Post-processors copy what they are given, so a small file could ask for a huge layout.
    """
    if items > _MAX_ITEMS:
        raise TokenizerError(
            f"the post-processor inserts more than {_MAX_ITEMS} tokens; shorten its template"
        )


def layout_of(
    processor: PostProcessor | None, is_pair: bool, add_special_tokens: bool
) -> ProcessorLayout:
    """Return the layout that a post-processor gives to one sequence, or to a pair.

    Raises `TokenizerError` if it cannot take such an input.
    """
    if processor is None:
        return ProcessorLayout.plain(is_pair)
    sides = (0, 1) if is_pair else (0,)
    groups = [ItemGroup((SequenceSlot(n, n, n),), {n: (0, 1)}, {n: (0, 1)}) for n in sides]
    return ProcessorLayout(
        tuple(processor._arrange(groups, add_special_tokens)),
        reserved=processor.num_special_tokens_to_add(is_pair) if add_special_tokens else 0,
    )


class Sequence(PostProcessor):
    """Runs post-processors one after another."""

    def __init__(self, processors: Iterable[PostProcessor]) -> None:
        """Keep the post-processors, or raise `TypeError` if one is something else."""
        self.processors = tuple(processors)
        for processor in self.processors:
            _check(processor)

    def to_json(self) -> Json:
        """Return the chain's JSON, which lists that of each post-processor."""
        return {"type": "Sequence", "processors": [step.to_json() for step in self.processors]}

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return the sum of the special tokens that each post-processor adds."""
        return sum(step.num_special_tokens_to_add(is_pair) for step in self.processors)

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """Pass the groups through each post-processor; `TokenizerError` if they grow too large."""
        for step in self.processors:
            groups = step._arrange(groups, add_special_tokens)
            check_size(sum(len(group.items) for group in groups))
        return groups

    def __getitem__(self, index: int) -> PostProcessor:
        return self.processors[index]

    def __setitem__(self, index: int, processor: PostProcessor) -> None:
        """Replace the post-processor at `index`. Raises `TypeError` for any other object."""
        _check(processor)
        steps = list(self.processors)
        steps[index] = processor
        self.processors = tuple(steps)

    def __iter__(self) -> Iterator[PostProcessor]:
        return iter(self.processors)

    def __repr__(self) -> str:
        return f"Sequence(processors={list(self.processors)})"


def _check(processor: object) -> None:
    """Raise `TypeError` unless the object is a post-processor."""
    if not isinstance(processor, PostProcessor):
        raise TypeError(f"expected a PostProcessor, not {type(processor).__name__}")
