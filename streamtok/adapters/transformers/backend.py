"""Our tokenizer, in the place that `transformers` keeps for one of `tokenizers`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import InputError
from ...stage import Stage
from ...stage.json_text import with_exact_floats
from ...tokenizer import AddedToken, Tokenizer, inputs
from ...tokenizer.spec import read_spec
from .calls import shorten_calls

_STAGES = ("model", "normalizer", "pre_tokenizer", "post_processor")


def _json_of(original: Any) -> bytes:
    try:
        text: str = original.to_str()
    except Exception as error:  # `tokenizers` raises no narrower type
        raise InputError(f"only built-in stages can be accelerated: {error}") from None
    is_unigram = type(original.model).__name__ == "Unigram"
    return (with_exact_floats(text) if is_unigram else text).encode()


class Backend(Tokenizer):
    """Stands in for a `tokenizers.Tokenizer`, and takes that package's stages and added tokens.

    The original still decodes, since `transformers` looks into its decoder and wraps its `decode`.
    So it is given every change that bears on decoding.
    """

    def __init__(self, original: Any) -> None:
        self._start(*read_spec(_json_of(original)))
        self._original = original
        self.encode_special_tokens = original.encode_special_tokens
        shorten_calls()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        shorten_calls()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _STAGES and value is not None and not isinstance(value, Stage):
            value = self._copy_of_stage(name, value)
        super().__setattr__(name, value)
        if name in ("model", "normalizer"):
            self._update_original(name)

    def _copy_of_stage(self, name: str, stage: Any) -> Any:
        holder = type(self._original)(sys.modules["tokenizers"].models.BPE())
        setattr(holder, name, stage)
        return getattr(Tokenizer.from_buffer(_json_of(holder)), name)

    def _update_original(self, name: str) -> None:
        copy = type(self._original).from_str(super().to_str())
        setattr(self._original, name, getattr(copy, name))

    @property
    def decoder(self) -> Any:
        return self._original.decoder

    @decoder.setter
    def decoder(self, decoder: Any) -> None:
        if isinstance(decoder, Stage):
            self._change(decoder=decoder)
            self._update_original("decoder")
        else:
            self._original.decoder = decoder

    def to_str(self, pretty: bool = False) -> str:
        if (decoder := self._copy_of_stage("decoder", self.decoder)) != self._spec.decoder:
            self._change(decoder=decoder)
        return super().to_str(pretty)

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        text: str = self._original.decode(ids, skip_special_tokens=skip_special_tokens)
        return text

    def decode_batch(
        self, sequences: Iterable[Sequence[int]], skip_special_tokens: bool = True
    ) -> list[str]:
        texts: list[str] = self._original.decode_batch(sequences, skip_special_tokens)
        return texts

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        """The tokens have the type that `transformers` expects."""
        return dict(self._original.get_added_tokens_decoder())

    def add_tokens(self, tokens: Iterable[Any]) -> int:
        return self._add_to_both(tokens, special=False)

    def add_special_tokens(self, tokens: Iterable[Any]) -> int:
        return self._add_to_both(tokens, special=True)

    def _add_to_both(self, tokens: Iterable[Any], special: bool) -> int:
        kind = sys.modules["tokenizers"].AddedToken
        theirs = [
            kind(**token.__getstate__()) if isinstance(token, AddedToken) else token
            for token in inputs.as_list(tokens, "tokens")
        ]
        # This marks each token as special if it is to be, so it comes before they are copied.
        (self._original.add_special_tokens if special else self._original.add_tokens)(theirs)
        ours = [
            AddedToken(**each.__getstate__()) if isinstance(each, kind) else each for each in theirs
        ]
        return self._add(inputs.as_added_tokens(ours, special))

    def train_from_iterator(self, *arguments: Any, **options: Any) -> None:
        raise InputError(
            "an accelerated tokenizer is not trained in place: use its train_new_from_iterator, "
            "and accelerate the result"
        )
