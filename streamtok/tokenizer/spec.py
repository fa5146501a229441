"""Holds everything in a tokenizer.json, and reads and writes that file."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..decoders import Decoder
from ..decoders.loading import load_decoder
from ..errors import TokenizerError
from ..models import Model, Unigram
from ..models.flat_json import parse_flat
from ..models.loading import load_model
from ..normalizers import Normalizer
from ..normalizers.loading import load_normalizer
from ..pre_tokenizers import PreTokenizer
from ..pre_tokenizers.loading import load_pre_tokenizer
from ..processors import PostProcessor
from ..processors.loading import load_processor
from ..text.encoding.padding import Padding
from ..text.encoding.truncation import Truncation
from ..text.stage import Json, Stage, json_text
from ..text.stage.fields import checked, field
from ..text.stage.files import blamed_on, collector_paused, decode_text, parse_json
from .added_token import AddedToken
from .added_vocabulary import AddedVocabulary

T = TypeVar("T")

STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder", "model")
# As in `tokenizers`. Stages that hold stages are walked by recursion, which this keeps shallow.
_MAX_DEPTH = 128

# Other files of a model's folder, by a key that marks each.
_OTHER_FILES = {
    "tokenizer_class": "tokenizer_config.json",
    "added_tokens_decoder": "tokenizer_config.json",
    "model_max_length": "tokenizer_config.json",
    "do_lower_case": "tokenizer_config.json",
    "model_type": "config.json",
    "unk_token": "special_tokens_map.json",
    "eos_token": "special_tokens_map.json",
}


@dataclass(frozen=True, eq=False)
class Spec:
    """The stages, added tokens, truncation and padding of a tokenizer."""

    model: Model
    added: AddedVocabulary
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: PostProcessor | None = None
    decoder: Decoder | None = None
    truncation: Truncation | None = None
    padding: Padding | None = None

    def stages(self) -> dict[str, Stage]:
        """Return the stages that are set, by name."""
        return {name: stage for name in STAGES if (stage := getattr(self, name)) is not None}

    def to_text(self, pretty: bool = False) -> str:
        """Return the spec as a tokenizer.json of format 1.0."""

        def written(name: str) -> Json | None:
            """Return the JSON of the part `name`, or None if it is not set."""
            part = getattr(self, name)
            return None if part is None else part.to_json()

        with collector_paused():
            document = {
                "version": "1.0",
                "truncation": written("truncation"),
                "padding": written("padding"),
                "added_tokens": self.added.to_json(),
                **{name: written(name) for name in STAGES},
            }
            return json_text.dumps(document, pretty=pretty, scores=isinstance(self.model, Unigram))


def read_spec(data: bytes) -> tuple[Spec, bytes | None]:
    """Return the spec of a tokenizer.json, and its text without a BOM, or None for format 2.0.

    Raises `TokenizerError` if it is no tokenizer, or of an unknown version.
    """
    with collector_paused():
        text: bytes | None
        text = data.removeprefix("\ufeff".encode())
        document = parse_flat(text) or parse_json(decode_text(data))
        _check_is_tokenizer(document)
        _check_depth(document)
        version = document.get("version", "1.0")
        if version == "2.0":
            from .loaders.format_2 import to_format_1

            document, text = to_format_1(document), None
        elif version != "1.0":
            raise TokenizerError(
                f'the version is {reprlib.repr(version)}, and only "1.0" and "2.0" can be read; '
                "save it in one of those, or update streamtok"
            )
        spec = _from_json(document)
        del document  # freed before the collector resumes, so that it never has to search it
    return spec, text


def _check_is_tokenizer(document: Any) -> None:
    """Raise `TokenizerError` unless the document has a "model" object, saying what it may be."""
    remedy = "use the tokenizer.json from the same folder"
    if not isinstance(document, dict):
        raise TokenizerError(f"this is not a JSON object, so not a tokenizer; {remedy}")
    if document and all(type(value) is int for value in document.values()):
        raise TokenizerError(f"this is a vocabulary alone, like vocab.json; {remedy}")
    if not isinstance(document.get("model"), dict):
        other = next((name for key, name in _OTHER_FILES.items() if key in document), None)
        cause = f"this looks like a {other}" if other else "this is not a tokenizer"
        raise TokenizerError(f'{cause}: it has no "model" object; {remedy}')


def _check_depth(document: Json) -> None:
    """Raise `TokenizerError` if the JSON outside the model is nested over `_MAX_DEPTH` deep."""
    level = [value for key, value in document.items() if key != "model"]
    for _ in range(_MAX_DEPTH):
        level = [
            inner
            for value in level
            if isinstance(value, dict | list)
            for inner in (value.values() if isinstance(value, dict) else value)
        ]
    if level:
        raise TokenizerError(f"it is nested more than {_MAX_DEPTH} deep; flatten its Sequences")


def _from_json(document: Json) -> Spec:
    """Build the spec of a parsed tokenizer.json of format 1.0. Errors name the part at fault."""

    def part(key: str, load: Callable[[Json], T]) -> T | None:
        """Return what `load` makes of the object under `key`, or None if it is null or missing."""
        if document.get(key) is None:
            return None
        with blamed_on(key):
            return load(checked(document[key], dict, "it"))

    with blamed_on("model"):
        model = load_model(document["model"])
    tokens = []
    for number, entry in enumerate(field(document, "added_tokens", list, []), 1):
        with blamed_on(f"added token {number}"):
            # `tokenizers` ignores the stored id, and numbers the tokens in order.
            tokens.append(AddedToken._from_json(checked(entry, dict, "it")))
    return Spec(
        model,
        AddedVocabulary().extended(tokens, model)[0],
        part("normalizer", load_normalizer),
        part("pre_tokenizer", load_pre_tokenizer),
        part("post_processor", load_processor),
        part("decoder", load_decoder),
        part("truncation", Truncation.from_json),
        part("padding", Padding.from_json),
    )
