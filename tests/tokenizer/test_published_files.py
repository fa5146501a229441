"""Every real tokenizer.json gives the reference's answers, and survives saving and pickling."""

import json
import pickle

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.comparing import REFUSED, agreed, outcome
from support.material import (
    LOADABLE,
    MALFORMED,
    MODELS,
    WILD,
    corpus_sample,
    missing,
    read_text,
    reference,
    shared,
)

import streamtok
from streamtok import Tokenizer, kernel
from streamtok.engine.python import PythonEngine

# Large files take seconds to write, and have nothing that the smaller ones lack.
SMALLER = [path for path in LOADABLE if path.stat().st_size < 500_000]
AWKWARD = [*" \t\n\r\u00a0\u200c\u0301\x00▁Ġ'sA1.-é中ア🤗ﬁİ", "  ", "'ll", "\r\n", "123", " the"]


def by_name(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name.split(".json")[0])


def fragments_of(theirs):
    """Bits of text that this tokenizer knows, which matters for proteins, music and the like."""
    size = theirs.get_vocab_size(with_added_tokens=False)
    known = [theirs.id_to_token(id) for id in range(0, size, size // 40 + 1)]
    specials = [token.content for token in theirs.get_added_tokens_decoder().values()]
    return [token for token in known if token] + specials[:5] + specials[-5:]


def test_the_files_are_there():
    if not MODELS or not WILD:
        missing("the published tokenizers")
    assert len(LOADABLE) > 50


@by_name(LOADABLE)
def test_encoding_and_decoding_equal_the_reference(path):
    pair = ours, theirs = Tokenizer.from_file(path), reference(path)
    assert ours.engine == ("kernel" if kernel.AVAILABLE else "python")
    assert ours.get_vocab_size() == theirs.get_vocab_size()

    def check(text, second=None):
        encoding = agreed(pair, text, second)
        if encoding != REFUSED:
            ids = encoding["ids"]
            for skip in (True, False):
                expected = theirs.decode(ids, skip)
                assert ours.decode(ids, skip) == expected
                assert ours.decode_batch([ids, []], skip)[0] == expected

    fragment = st.sampled_from(AWKWARD + fragments_of(theirs)) | st.characters(codec="utf-8")
    texts = st.lists(fragment, max_size=25).map("".join)
    settings(max_examples=15)(given(texts, st.none() | texts)(lambda a, b: check(a, b)))()
    for text in corpus_sample(rows=3, chars=500):
        check(text)


@by_name(SMALLER)
def test_the_python_stages_equal_the_reference(path):
    ours, theirs = Tokenizer.from_file(path), reference(path)
    theirs.no_padding()
    theirs.no_truncation()
    theirs.post_processor = None
    engine = PythonEngine(ours._pipeline(), "a test asked for it")
    fragments = fragments_of(theirs)
    for text in ("".join(fragments), " ".join(fragments), *corpus_sample(rows=1, chars=300)):
        expected = outcome(theirs.encode, text)
        if expected == REFUSED:
            with pytest.raises(streamtok.StreamtokError):
                engine.encode_row(text, False)
        else:
            names = ("ids", "tokens", "offsets", "word_ids")
            assert engine.encode_row(text, False) == tuple(expected[name] for name in names)


@by_name(SMALLER)
def test_saving_loading_and_pickling_change_nothing(path):
    ours = Tokenizer.from_file(path)
    saved = ours.to_str()
    assert json.loads(tokenizers.Tokenizer.from_str(saved).to_str()) == json.loads(
        tokenizers.Tokenizer.from_str(read_text(path)).to_str()
    )
    assert pickle.loads(pickle.dumps(Tokenizer.from_str(saved))).to_str() == saved


@pytest.mark.parametrize(("name", "cause"), MALFORMED.items())
def test_what_the_reference_rejects_is_refused_by_name(name, cause):
    path = shared(f"tokenizers/wild/{name}")
    assert outcome(reference, path) == REFUSED
    with pytest.raises(streamtok.StreamtokError, match=f"{name}: model: .*{cause}"):
        Tokenizer.from_file(path)
