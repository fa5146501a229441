import itertools
import random

import numpy as np
import pytest
from support.decoding import TOKENS, random_chain, random_ids, reference_tokenizer
from support.material import LOADABLE, MODELS, corpus_sample, read_text, reference

from streamtok import Tokenizer, decoders
from streamtok.decoders.loading import load_decoder
from streamtok.engine.decoding import BatchDecoder
from streamtok.text.byte_alphabet import BYTE_CHARS

STRINGS = dict(enumerate(TOKENS))
SPECIAL = frozenset({TOKENS.index("<pad>"), TOKENS.index("b")})


def decode(decoder, rows, skip=True, dtype=np.int64):
    ids = np.array([id for row in rows for id in row], dtype)
    texts = decoder.decode(ids, np.cumsum([0, *map(len, rows)]), skip)
    return [bytes(texts.data[a:b]).decode() for a, b in itertools.pairwise(texts.starts)]


def test_random_chains_equal_the_reference():
    rng = random.Random(3)
    engines = []
    for chain in [None, *(random_chain(rng) for _ in range(600))]:
        theirs = reference_tokenizer(chain)
        theirs.add_special_tokens([TOKENS[id] for id in SPECIAL])
        ours = BatchDecoder(STRINGS, SPECIAL, chain and load_decoder(chain))
        rows = [random_ids(rng) + [999] * rng.randrange(2) + random_ids(rng) for _ in range(30)]
        for skip, dtype in [(True, np.int32), (False, np.int64)]:
            assert decode(ours, rows, skip, dtype) == theirs.decode_batch(rows, skip), chain
        engines.append(ours.name)
    assert engines.count("kernel") > 300 and engines.count("python") > 100


def test_stripping_the_end_equals_the_python_decoders():
    """The reference panics when such a cut empties a token."""
    rng = random.Random(4)
    strips = [{"type": "Strip", "content": char, "start": 1, "stop": 2} for char in "a é"] * 3
    for _ in range(200):
        decoder = load_decoder(random_chain(rng, strips))
        rows = [random_ids(rng) for _ in range(30)]
        expected = [decoder.decode([TOKENS[id] for id in row]) for row in rows]
        assert decode(BatchDecoder(STRINGS, frozenset(), decoder), rows) == expected


def test_invalid_utf8_is_repaired_as_python_repairs_it():
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"
    rows = list(itertools.product(edges, repeat=4))
    decoder = BatchDecoder(dict(enumerate(BYTE_CHARS)), frozenset(), decoders.ByteLevel())
    assert decoder.name == "kernel"
    assert decode(decoder, rows) == [bytes(row).decode(errors="replace") for row in rows]


@pytest.mark.parametrize("path", LOADABLE, ids=lambda path: path.name)
def test_published_files_decode_on_the_kernel(path):
    theirs = reference(path)
    ours = Tokenizer.from_str(read_text(path))._batch_decoder()
    assert ours.name == "kernel", ours.reason
    rng = random.Random(5)
    size = theirs.get_vocab_size()
    # Byte tokens come early in a vocabulary, and added ones at either end.
    pools = [range(size + 9), range(min(size, 600)), range(max(size - 30, 0), size + 9)]
    rows = [rng.choices(pool, k=rng.randrange(12)) for pool in pools for _ in range(200)]
    rows.append(list(range(size)))
    if path in MODELS:
        rows += [encoding.ids for encoding in theirs.encode_batch_fast(corpus_sample(3))]
    for skip in (True, False):
        assert decode(ours, rows, skip) == theirs.decode_batch(rows, skip)


@pytest.mark.parametrize(
    "decoder", [None, decoders.Sequence([decoders.CTC(), decoders.WordPiece()])]
)
def test_ids_of_no_token_are_left_out(decoder):
    ours = BatchDecoder({0: "a", 2: "b"}, frozenset({7}), decoder)
    strays = [-1, -100, 1, 3, 7, 2**31, 2**32, 2**63 - 1, -(2**63)]
    assert decode(ours, [strays, [*strays, 0, *strays, 2, *strays], []]) == ["", "a b", ""]
    assert decode(ours, []) == []


def test_an_empty_vocabulary_decodes_to_nothing():
    assert decode(BatchDecoder({}, frozenset(), decoders.ByteLevel()), [[0, 1]]) == [""]


def test_far_apart_ids_need_no_table():
    decoder = BatchDecoder({0: "a", 2**31 - 1: "b"}, frozenset(), None)
    assert (decoder.name, decode(decoder, [[2**31 - 1, 0]])) == ("python", ["b a"])


@pytest.mark.parametrize("starts", [[], [0, 3], [-1, 1], [2, 1], [0, 2**62, 2]])
def test_the_kernel_refuses_rows_outside_the_ids(starts):
    decoder = BatchDecoder(STRINGS, SPECIAL, None)
    with pytest.raises(ValueError, match="within the ids"):
        decoder.decode(np.zeros(2, np.int32), np.array(starts, np.int64), True)


def test_ids_may_be_a_strided_view():
    texts = BatchDecoder(STRINGS, SPECIAL, None).decode(np.arange(4)[::2], np.array([0, 2]), True)
    assert bytes(texts.data) == b"a aa"
