"""Turn a large corpus into tokens: any tokenizer.json, Arrow in and Arrow out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .text.stage import trainer as _trainer
from .version import VERSION as _VERSION

if TYPE_CHECKING:
    from . import decoders, models, normalizers, pre_tokenizers, processors, trainers
    from .adapters.transformers import accelerate
    from .errors import StreamtokError
    from .jobs.decontaminator import decontaminator
    from .jobs.encode import encode_files
    from .jobs.mixing.mix import mix
    from .jobs.pipeline import Pipeline
    from .jobs.reports.count import count
    from .jobs.reports.stats.measure import stats
    from .jobs.reports.verify import verify
    from .pipeline.chat.step import chat_encoder
    from .pipeline.chunk.step import chunker
    from .pipeline.collator import collator
    from .pipeline.decode import decoder
    from .pipeline.encode.step import encoder
    from .pipeline.pack.step import packer
    from .pipeline.transform import transform
    from .pipeline.where.step import where
    from .shards.reading.tokens import open_tokens
    from .shards.reading.training_windows import windows
    from .text.encoding import Encoding
    from .text.normalized import NormalizedString
    from .text.pattern import Regex
    from .text.pretokenized import PreTokenizedString, Token
    from .tokenizer import AddedToken, Tokenizer
    from .tokenizer.type_names import (
        EncodeInput,
        InputSequence,
        OffsetReferential,
        Offsets,
        OffsetType,
        PreTokenizedEncodeInput,
        PreTokenizedInputSequence,
        SplitDelimiterBehavior,
        TextEncodeInput,
        TextInputSequence,
    )
    from .training.compare.measure import compare
    from .training.job.train import train
    from .training.pruning.prune import prune
    from .training.streaming import StreamingBpeTrainer

__version__ = _VERSION

__all__ = [
    "AddedToken",
    "EncodeInput",
    "Encoding",
    "InputSequence",
    "NormalizedString",
    "OffsetReferential",
    "OffsetType",
    "Offsets",
    "Pipeline",
    "PreTokenizedEncodeInput",
    "PreTokenizedInputSequence",
    "PreTokenizedString",
    "Regex",
    "SplitDelimiterBehavior",
    "StreamingBpeTrainer",
    "StreamtokError",
    "TextEncodeInput",
    "TextInputSequence",
    "Token",
    "Tokenizer",
    "accelerate",
    "chat_encoder",
    "chunker",
    "collator",
    "compare",
    "count",
    "decoder",
    "decoders",
    "decontaminator",
    "encode_files",
    "encoder",
    "mix",
    "models",
    "normalizers",
    "open_tokens",
    "packer",
    "pre_tokenizers",
    "processors",
    "prune",
    "stats",
    "train",
    "trainers",
    "transform",
    "verify",
    "where",
    "windows",
]

# Names load on first use, so that a program pays only for the layers that it needs.
_HOMES = {
    "AddedToken": "tokenizer",
    "EncodeInput": "tokenizer.type_names",
    "Encoding": "text.encoding",
    "InputSequence": "tokenizer.type_names",
    "NormalizedString": "text.normalized",
    "OffsetReferential": "tokenizer.type_names",
    "OffsetType": "tokenizer.type_names",
    "Offsets": "tokenizer.type_names",
    "Pipeline": "jobs.pipeline",
    "PreTokenizedEncodeInput": "tokenizer.type_names",
    "PreTokenizedInputSequence": "tokenizer.type_names",
    "PreTokenizedString": "text.pretokenized",
    "Regex": "text.pattern",
    "SplitDelimiterBehavior": "tokenizer.type_names",
    "StreamingBpeTrainer": "training.streaming",
    "StreamtokError": "errors",
    "TextEncodeInput": "tokenizer.type_names",
    "TextInputSequence": "tokenizer.type_names",
    "Token": "text.pretokenized",
    "Tokenizer": "tokenizer",
    "accelerate": "adapters.transformers",
    "chat_encoder": "pipeline.chat.step",
    "chunker": "pipeline.chunk.step",
    "collator": "pipeline.collator",
    "compare": "training.compare.measure",
    "count": "jobs.reports.count",
    "decoder": "pipeline.decode",
    "decontaminator": "jobs.decontaminator",
    "encode_files": "jobs.encode",
    "encoder": "pipeline.encode.step",
    "mix": "jobs.mixing.mix",
    "open_tokens": "shards.reading.tokens",
    "packer": "pipeline.pack.step",
    "prune": "training.pruning.prune",
    "stats": "jobs.reports.stats.measure",
    "train": "training.job.train",
    "transform": "pipeline.transform",
    "verify": "jobs.reports.verify",
    "where": "pipeline.where.step",
    "windows": "shards.reading.training_windows",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f".{name}", __name__)
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)


_trainer.new_trainer = lambda name: getattr(__getattr__("trainers"), name)()
