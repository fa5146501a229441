"""Runs one normalizer or pre-tokenizer of either library, in a form that shows its offsets."""

import json

import tokenizers

import streamtok
from streamtok.normalizers.loading import load_normalizer
from streamtok.pre_tokenizers.loading import load_pre_tokenizer
from support.comparing import letters

_LOADERS = {"normalizer": load_normalizer, "pre_tokenizer": load_pre_tokenizer}


def load(library, role, stage):
    """Build a stage from its JSON. `role` is "normalizer" or "pre_tokenizer"."""
    if library is streamtok:
        return _LOADERS[role](stage)
    return getattr(tokenizers.Tokenizer.from_str(json.dumps(letters(**{role: stage}))), role)


def state(stage):
    return json.loads(stage.__getstate__())


def aligned(library, normalize, text):
    """What `normalize(NormalizedString)` makes of a text: each character, with its span."""
    # A panic of the reference can be caught here. Inside a callback it would abort the process.
    normalize(library.NormalizedString(text))
    pieces = library.PreTokenizedString(text)
    pieces.normalize(normalize)
    library.pre_tokenizers.FixedLength(1).pre_tokenize(pieces)
    return [(char, span) for char, span, _ in pieces.get_splits()]


def with_spans(text, *spans):
    return list(zip(text, spans, strict=True))
