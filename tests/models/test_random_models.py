"""Small random models split words as the reference's do."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.comparing import agreed, both, numbered, outcome

from streamtok.models.base import BYTE_TOKENS

words = st.lists(st.text("abcé中x", min_size=1, max_size=12), min_size=1, max_size=4)
pieces = st.text("abcé", min_size=1, max_size=3)
# The bytes of é and of the affixes, but not those of 中.
byte_tokens = st.sampled_from([[], [BYTE_TOKENS[byte] for byte in "xé#_".encode()]])


@st.composite
def bpe_models(draw):
    prefix, suffix = draw(st.sampled_from(["", "", "##"])), draw(st.sampled_from(["", "", "_"]))
    forms = {a + char + z for char in "abcé" for a in ("", prefix) for z in ("", suffix)}
    tokens = draw(st.lists(st.sampled_from(sorted(forms)), min_size=2, unique=True))
    tokens += draw(byte_tokens) + draw(st.sampled_from([["?"], ["?"], []]))
    merges = []
    for _ in range(draw(st.integers(0, 8))):
        left, right = draw(st.sampled_from(tokens)), draw(st.sampled_from(tokens))
        if right.startswith(prefix):
            merges.append([left, right])
            tokens.append(left + right.removeprefix(prefix))
    return {
        "type": "BPE",
        "vocab": numbered(*dict.fromkeys(tokens)),
        "merges": draw(st.permutations(merges)),
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
        "unk_token": draw(st.sampled_from(["?", None])),
        **{name: draw(st.booleans()) for name in ("fuse_unk", "byte_fallback", "ignore_merges")},
    }


@st.composite
def unigram_models(draw):
    scores = st.sampled_from([-1.0, -2.0, -3.0, -0.1, -0.2, -0.30000000000000004, 0.0, 20.0])
    tokens = draw(st.lists(pieces, min_size=1, max_size=12)) + draw(byte_tokens)
    return {
        "type": "Unigram",
        "vocab": [[token, draw(scores)] for token in tokens],
        "unk_id": draw(st.sampled_from([0, 0, None])),
        "byte_fallback": draw(st.booleans()),
    }


@st.composite
def word_models(draw):
    prefix = draw(st.sampled_from(["##", "", "a"]))
    tokens = draw(st.lists(pieces | pieces.map(lambda piece: prefix + piece), max_size=20))
    return {
        "type": draw(st.sampled_from(["WordPiece", "WordPiece", "WordLevel"])),
        "vocab": numbered(*dict.fromkeys([*tokens, *draw(st.sampled_from(["?", "?abc", ""]))])),
        "unk_token": "?",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": draw(st.sampled_from([100, 3])),
    }


@settings(max_examples=400)
@given(bpe_models() | unigram_models() | word_models(), words)
def test_tokens_and_offsets(model, words):
    pair = both({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    agreed(pair, " ".join(words))

    def tokenize(tokenizer, word):
        return [token.as_tuple() for token in tokenizer.model.tokenize(word)]

    for word in words:
        assert outcome(tokenize, pair[0], word) == outcome(tokenize, pair[1], word)
