"""Puts the answers of streamtok and of the reference into one form, to compare them."""

import json

import tokenizers

import streamtok

LIBRARIES = (streamtok, tokenizers)
# Those before `tokens` each have a short cut, which is taken only until `tokens` is read.
COLUMNS = (
    "ids",
    "offsets",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "sequence_ids",
    "n_sequences",
    "word_ids",
    "tokens",
)
REFUSED = "refused"


def columns(encoding):
    found = {name: getattr(encoding, name) for name in COLUMNS}
    assert found == {name: getattr(encoding, name) for name in COLUMNS}
    return {**found, "overflowing": [columns(window) for window in encoding.overflowing]}


def outcome(function, *args, **kwargs):
    """What a call gives. We may refuse only with our own errors; the reference may also panic."""
    try:
        result = function(*args, **kwargs)
    except streamtok.StreamtokError:
        return REFUSED
    except BaseException as error:
        if type(error) is Exception or type(error).__name__ == "PanicException":
            return REFUSED
        raise
    if isinstance(result, list) and result and hasattr(result[0], "ids"):
        return [columns(encoding) for encoding in result]
    return columns(result) if hasattr(result, "ids") else result


def both(document):
    """Our tokenizer and the reference's, for the same JSON."""
    text = document if isinstance(document, str) else json.dumps(document)
    return tuple(library.Tokenizer.from_str(text) for library in LIBRARIES)


def agreed(tokenizers, text, *args, **kwargs):
    """Check that both give the same encoding, and return its columns."""
    ours, theirs = (outcome(tokenizer.encode, text, *args, **kwargs) for tokenizer in tokenizers)
    assert ours == theirs
    return ours


def numbered(*tokens):
    return {token: id for id, token in enumerate(tokens)}


def added(content, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return {"id": 0, "content": content, **off, **flags}


def letters(**parts):
    """A document whose model has one token for each of a few characters."""
    vocab = numbered("?", *"abcdefgh Ġ▁")
    return {"model": {"type": "BPE", "vocab": vocab, "merges": [], "unk_token": "?"}, **parts}
