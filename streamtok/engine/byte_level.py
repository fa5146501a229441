"""Tells where a pipeline turns text into the characters that stand for its bytes."""

from .. import normalizers, pre_tokenizers
from ..text.stage import Stage
from ..text.stages import Chain
from .interface import Pipeline


def byte_level_steps(pipeline: Pipeline) -> list[bool]:
    """Tell of each normalizer and then each pre-tokenizer whether it is ByteLevel."""

    def of(stage: Stage | None) -> list[bool]:
        if isinstance(stage, Chain):
            return [found for step in stage for found in of(step)]
        kinds = (normalizers.ByteLevel, pre_tokenizers.ByteLevel)
        return [] if stage is None else [isinstance(stage, kinds)]

    return of(pipeline.normalizer) + of(pipeline.pre_tokenizer)
