"""Turn a large corpus into tokens: any tokenizer.json, Arrow in and Arrow out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import decoders, models, normalizers, pre_tokenizers, processors, trainers
    from .batches.decoding import decoder
    from .batches.encoding import encoder
    from .batches.packing import packer
    from .batches.streaming_trainer import StreamingBpeTrainer
    from .encoding import Encoding
    from .errors import StreamtokError
    from .jobs.encode import encode_files
    from .jobs.train import train
    from .text.normalized import NormalizedString
    from .text.pattern import Regex
    from .text.pretokenized import PreTokenizedString, Token
    from .tokenizer import AddedToken, Tokenizer
    from .type_names import (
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

__version__ = "0.1.0"

__all__ = [
    "AddedToken",
    "EncodeInput",
    "Encoding",
    "InputSequence",
    "NormalizedString",
    "OffsetReferential",
    "OffsetType",
    "Offsets",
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
    "decoder",
    "decoders",
    "encode_files",
    "encoder",
    "models",
    "normalizers",
    "packer",
    "pre_tokenizers",
    "processors",
    "train",
    "trainers",
]

# Names load on first use, so that a program pays only for the layers that it needs.
_HOMES = {
    "AddedToken": "tokenizer",
    "EncodeInput": "type_names",
    "Encoding": "encoding",
    "InputSequence": "type_names",
    "NormalizedString": "text.normalized",
    "OffsetReferential": "type_names",
    "OffsetType": "type_names",
    "Offsets": "type_names",
    "PreTokenizedEncodeInput": "type_names",
    "PreTokenizedInputSequence": "type_names",
    "PreTokenizedString": "text.pretokenized",
    "Regex": "text.pattern",
    "SplitDelimiterBehavior": "type_names",
    "StreamingBpeTrainer": "batches.streaming_trainer",
    "StreamtokError": "errors",
    "TextEncodeInput": "type_names",
    "TextInputSequence": "type_names",
    "Token": "text.pretokenized",
    "Tokenizer": "tokenizer",
    "decoder": "batches.decoding",
    "encode_files": "jobs.encode",
    "encoder": "batches.encoding",
    "packer": "batches.packing",
    "train": "jobs.train",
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
