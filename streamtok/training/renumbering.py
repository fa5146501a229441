"""Gives a tokenizer a model with other ids, and finds the tokens that such a model must have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..models import Model, Unigram
from ..processors.loading import load_processor
from ..text.stage import Json
from ..tokenizer import Tokenizer
from ..tokenizer.added_vocabulary import AddedVocabulary
from ..tokenizer.spec import Spec

_NewId = Callable[[str, int], int]  # takes a token that a stage names and its old id


def unk_token_of(model: Model) -> str | None:
    """Return a model's unknown token, or None if it has none."""
    if isinstance(model, Unigram):
        return None if model.unk_id is None else model.pieces[model.unk_id]
    return getattr(model, "unk_token", None)


def named_tokens(tokenizer: Tokenizer) -> list[str]:
    """Return the tokens that the post-processor and the padding add, and the unknown token."""
    tokens = []

    def note(token: str, id: int) -> int:
        """Record a token, and leave its id as it is."""
        tokens.append(token)
        return id

    _with_new_ids(tokenizer, note)
    unknown = unk_token_of(tokenizer.model)
    return tokens if unknown is None else [*tokens, unknown]


def renumbered(tokenizer: Tokenizer, model: Model) -> Spec:
    """Return the tokenizer's spec with a new model, and every id that it names updated to match.

    Raises `InputError` if the post-processor or the padding adds a token that has no new id.
    """
    tokens = [token for _, token in sorted(tokenizer._spec.added.tokens.items())]
    added = AddedVocabulary().extended(tokens, model)[0]

    def new_id(token: str, id: int) -> int:
        """Return a token's id in the new vocabulary, or raise `InputError` if it has none."""
        if (found := added.ids.get(token, model.vocab.get(token))) is None:
            raise InputError(
                f"the post-processor or the padding adds {token!r} as id {id}, which the "
                "vocabulary does not have: add that token first"
            )
        return found

    return replace(_with_new_ids(tokenizer, new_id), model=model, added=added)


def tokenizer_of(spec: Spec) -> Tokenizer:
    """Return a `Tokenizer` with its own copies of the stages in `spec`."""
    tokenizer = Tokenizer(spec.model)
    stages: dict[str, Any] = {name: stage._frozen() for name, stage in spec.stages().items()}
    tokenizer._start(replace(spec, **stages))
    return tokenizer


def _with_new_ids(tokenizer: Tokenizer, new_id: _NewId) -> Spec:
    """Return the tokenizer's spec, with `new_id` applied in the post-processor and the padding."""

    def of_meant(token: str, id: int) -> int:
        """Return the new id of a token. If the vocabulary lacks its name, go by its old id.

        Some files call a special token by a name that it does not have.
        """
        if tokenizer.token_to_id(token) is None:
            token = tokenizer.id_to_token(id) or token
        return new_id(token, id)

    spec = tokenizer._spec
    if spec.post_processor is not None:
        fields = spec.post_processor.to_json()
        _replace_ids(fields, of_meant)
        spec = replace(spec, post_processor=load_processor(fields))
    if spec.padding is not None:
        pad_id = of_meant(spec.padding.pad_token, spec.padding.pad_id)
        spec = replace(spec, padding=replace(spec.padding, pad_id=pad_id))
    return spec


def _replace_ids(processor: Json, new_id: _NewId) -> None:
    """Apply `new_id` to every special token in a post-processor's JSON, in place."""
    for step in processor.get("processors", ()):
        _replace_ids(step, new_id)
    for name in ("cls", "sep"):
        if name in processor:
            processor[name][1] = new_id(*processor[name])
    for special in processor.get("special_tokens", {}).values():
        special["ids"] = list(map(new_id, special["tokens"], special["ids"]))
