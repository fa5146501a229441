"""Corrects the known ways in which a model's tokenizer.json departs from the model's tokenizer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ... import normalizers, pre_tokenizers
from ...engine.trace import steps_of
from ...models import Unigram
from ...text.pattern import Regex
from . import families
from .byte_level import TEKKEN_PATTERN

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer
    from .config import Config
    from .families import Family
    from .hub import ModelFolder


def correct(tokenizer: Tokenizer, folder: ModelFolder, config: Config, family: Family) -> list[str]:
    """Fix the known faults of a tokenizer.json in place, and return a phrase for each change."""
    changes = []
    is_new = family is families.LLAMA and config.get("legacy", bool) is False
    if is_new and _prefix_only_the_start(tokenizer):
        config.check_model_is_known()  # some model types overrule the class
        changes.append("legacy")
    if family in (families.T5, families.XLM_ROBERTA) and _drop_spaces_at_ends(tokenizer):
        changes.append("spaces at the end")
    if family is families.T5 and _restore_scores(tokenizer):
        changes.append("exact Unigram scores")
    if families.is_mistral(config) and _split_as_tekken(tokenizer, folder, config):
        changes.append("Tekken's pattern")
    return changes


def _prefix_only_the_start(tokenizer: Tokenizer) -> bool:
    """Make "▁" precede only the whole text, not each segment; return whether that is a change.

    Only a `Metaspace` that always prepends, or Llama's older pair of normalizers, is changed.
    """
    splitter = tokenizer.pre_tokenizer
    if isinstance(splitter, pre_tokenizers.Metaspace) and splitter.prepend_scheme == "always":
        splitter.prepend_scheme = "first"
        return True
    older = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    if splitter is not None or steps_of(tokenizer.normalizer) != older:
        return False
    tokenizer.normalizer = None
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace("▁", "first", split=False)
    return True


def _drop_spaces_at_ends(tokenizer: Tokenizer) -> bool:
    """Make the tokenizer drop spaces that end a segment, and return whether that is a change.

    SentencePiece drops those that end a text or precede a special token. Files that only collapse
    runs of spaces before a lone `Metaspace` make a token of the one that is left, and only those
    files are changed.
    """
    steps, normalizing = steps_of(tokenizer.pre_tokenizer), steps_of(tokenizer.normalizer)
    kept = [step for step in normalizing if step != normalizers.Replace(Regex(" {2,}"), " ")]
    if kept == normalizing or [*map(type, steps)] != [pre_tokenizers.Metaspace]:
        return False
    tokenizer.normalizer = normalizers.Sequence(kept)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), *steps])
    return True


def _restore_scores(tokenizer: Tokenizer) -> bool:
    """Round a Unigram's scores to 32 bits if they are a last bit off; return whether it did.

    `tokenizers` reads SentencePiece's 32-bit scores with that error.

    That bit decides between two orders of the same pieces, as in a long run of dashes.
    """
    model = tokenizer.model
    if not isinstance(model, Unigram) or np.abs(model._scores).max(initial=0) > 1e30:
        return False
    exact = model._scores.astype(np.float32).astype(np.float64)
    if (exact == model._scores).all() or not np.allclose(exact, model._scores, 1e-15, 0):
        return False
    pieces = zip(model.pieces, exact.tolist(), strict=True)
    tokenizer.model = Unigram(pieces, model.unk_id, model.byte_fallback)
    return True


def _split_as_tekken(tokenizer: Tokenizer, folder: ModelFolder, config: Config) -> bool:
    """Put Tekken's pattern in place of Llama 3's in a leading `Split`; return whether it did.

    It does so if the config's "fix_mistral_regex" is true, or is unset beside a tekken.json. Some
    of Mistral's files were converted with the wrong pattern.
    """
    first, *others = steps_of(tokenizer.pre_tokenizer) or [None]
    if not isinstance(first, pre_tokenizers.Split) or "(?i:" not in str(first.to_json()):
        return False
    is_asked = config.get("fix_mistral_regex", bool)
    if not (folder.find("tekken.json", needed=True) if is_asked is None else is_asked):
        return False
    split = pre_tokenizers.Split(Regex(TEKKEN_PATTERN), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, *others])
    return True
