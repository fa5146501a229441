"""Lists the stages before the model, and shows what each makes of a text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from .. import normalizers, pre_tokenizers
from ..text.pretokenized import PreTokenizedString, TextPiece
from .interface import TextStages
from .python import PythonEngine


class StageOutput(NamedTuple):
    """The pieces of a text after one stage, with that stage's name."""

    name: str
    pieces: list[tuple[str, bool]]  # each with whether it is an added token


def steps_of(stage: Any) -> list[Any]:
    """Return a stage as a flat list: a Sequence's members, the stage alone, or [] for None."""
    if stage is None:
        return []
    if not hasattr(stage, "__getitem__"):
        return [stage]
    return [step for inner in stage for step in steps_of(inner)]


def byte_level_steps(pipeline: TextStages) -> list[bool]:
    """Return, for each normalizer and then each pre-tokenizer, whether it is ByteLevel."""
    steps = steps_of(pipeline.normalizer) + steps_of(pipeline.pre_tokenizer)
    return [isinstance(step, normalizers.ByteLevel | pre_tokenizers.ByteLevel) for step in steps]


def trace(pipeline: TextStages, text: str) -> Iterator[StageOutput]:
    """Yield the pieces after each stage. A search for added tokens shows only if it finds any."""
    unsplit = replace(pipeline, pre_tokenizer=None)
    raw_tokens = tuple(token for token in pipeline.added if not token.normalized)
    splits = _splits(replace(unsplit, added=raw_tokens, normalizer=None), text)
    if found := _count_added(splits):
        yield _step("added tokens", splits)
    for normalizer in steps_of(pipeline.normalizer):
        for split in splits:
            if split.tokens is None:
                normalizer.normalize(split.text)
        yield _step(type(normalizer).__name__, splits)

    pieces = PreTokenizedString._of(text, _splits(unsplit, text))
    if _count_added(pieces._splits) > found:
        yield _step("added tokens", pieces._splits)
    for pre_tokenizer in steps_of(pipeline.pre_tokenizer):
        pre_tokenizer.pre_tokenize(pieces)
        yield _step(type(pre_tokenizer).__name__, pieces._splits)


def _splits(pipeline: TextStages, text: str) -> list[TextPiece]:
    """Return the pieces that the Python stages before the model make of a text."""
    return PythonEngine(pipeline, "tracing").splits(text)


def _count_added(splits: Iterable[TextPiece]) -> int:
    """Return how many of the pieces are added tokens."""
    return sum(split.tokens is not None for split in splits)


def _step(name: str, splits: Iterable[TextPiece]) -> StageOutput:
    """Return a record of the pieces as they are now, under the name of the stage."""
    return StageOutput(
        name, [(split.text.normalized, split.tokens is not None) for split in splits]
    )
