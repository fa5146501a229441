"""Long, dense text through the kernel alone, which meets far more neighbours a second than the
comparison with the Python stages does. `test_random_pipelines.py` says how to run it for longer.
"""

import json
import random
from functools import partial
from itertools import product

import pytest
import tokenizers
from support.comparing import outcome
from support.engines import packed, seeds
from support.kernels import kernels_of, needs_kernel, reference_rows, rows_of
from support.random_pipelines import random_case
from support.random_stages import replace

import streamtok
from streamtok.errors import UnsupportedError
from streamtok.text.byte_alphabet import BYTE_CHARS

pytestmark = needs_kernel


def compare(document, texts):
    """Return how many texts the kernel and the reference both encoded."""
    source = json.dumps(document)
    theirs = tokenizers.Tokenizer.from_str(source)
    try:
        kernels = kernels_of(streamtok.Tokenizer.from_str(source))
    except UnsupportedError:
        return 0
    answers = {text: outcome(reference_rows, theirs, [text]) for text in texts}
    expected = {text: rows[0] for text, rows in answers.items() if isinstance(rows, list)}
    for kernel in kernels:
        for text, row in zip(expected, rows_of(kernel, packed(list(expected))), strict=True):
            assert row == expected[text], ascii(text)
    return len(expected)


def test_cuts_change_nothing_in_random_pipelines():
    compared = 0
    for seed in seeds(quick=60):
        rng = random.Random(seed)
        document, texts = random_case(seed)
        source = "  ".join(texts)
        starts = rng.choices(range(len(source)), k=40)
        bits = [source[start : start + rng.randint(1, 3)] for start in starts] + [*" \n\t"] * 4
        dense = ["".join(rng.choices(bits, k=size)) for size in [2, 4, 9] * 40 + [1500] * 3]
        try:
            compared += compare(document, dense)
        except AssertionError:
            print(f"Replay with STREAMTOK_SEED={seed} STREAMTOK_SECONDS=0")
            raise
    assert compared


@pytest.mark.parametrize("seed", range(30))
def test_merges_that_reach_into_a_character_are_not_overtaken(seed):
    rng = random.Random(seed)
    chars = rng.sample("aあいぁ㍂一жз€🤗", 4)
    words = ["".join(word) for size in range(1, 5) for word in product(chars, repeat=size)]
    vocab, merges = dict.fromkeys(BYTE_CHARS), []
    for _ in range(400):
        in_bytes = "".join(BYTE_CHARS[byte] for byte in rng.choice(words).encode())
        start = rng.randrange(len(in_bytes))
        token = in_bytes[start : start + rng.choice([2, 3, 3, 4, 5, 6])]
        middle = rng.randint(1, len(token))
        pair = [token[:middle], token[middle:]]
        if len(merges) < 10 + 2 * seed and set(pair) <= vocab.keys() and pair not in merges:
            vocab[token] = None
            merges.append(pair)
    if seed % 2:
        rng.shuffle(merges)
    elif seed % 4:
        # Long tokens, each made in every way, put the other merges far down the list.
        runs = ["z" * size for size in range(2, 80)]
        vocab = dict.fromkeys([*BYTE_CHARS, *runs, *vocab])
        merges[:0] = [[run[:at], run[at:]] for run in runs for at in range(1, len(run))]
    assert compare(byte_level(vocab, merges), words) == len(words)


@pytest.mark.parametrize("ignore_merges", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_tokens_that_can_be_made_in_many_ways_or_in_none(seed, ignore_merges):
    rng = random.Random(seed)
    words = ["".join(word) for size in range(1, 8) for word in product("ab", repeat=size)]
    vocab = dict.fromkeys([*BYTE_CHARS, *(word for word in words[:62] if rng.random() < 0.7)])
    halves = ([token[:at], token[at:]] for token in vocab for at in range(1, len(token)))
    merges = [pair for pair in halves if set(pair) <= vocab.keys() and rng.random() < 0.9]
    if seed % 2:
        rng.shuffle(merges)
    assert compare(byte_level(vocab, merges, ignore_merges=ignore_merges), words) == len(words)


def byte_level(tokens, merges, **options):
    vocab = {token: id for id, token in enumerate(tokens)}
    splitter = {"add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    return {
        "pre_tokenizer": {"type": "ByteLevel", **splitter},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, **options},
    }


def test_a_word_is_cut_after_a_character_that_no_replaced_match_ends_with():
    tokens = ["▁", "a", "b", "<", ">", "▁▁", "▁b", "?"]
    vocab = {token: id for id, token in enumerate(tokens)}
    replacements = [replace({"String": source}, "▁") for source in ("<a>", " ")]
    document = {
        "normalizer": {"type": "Sequence", "normalizers": replacements},
        "model": {"type": "BPE", "vocab": vocab, "merges": ["▁ ▁", "▁ b"], "unk_token": "?"},
    }
    pipeline = streamtok.Tokenizer.from_str(json.dumps(document))._pipeline()
    from streamtok.engine import compiler

    cuts = compiler._cuts(compiler.lower(pipeline)[1], compiler.merge_cuts(pipeline.model, False))
    assert (cuts.allows("a", " "), cuts.allows(">", " ")) == (True, False)
    texts = ["".join(chars) for chars in product("<a> b", repeat=5)]
    assert compare(document, texts) == len(texts)


@pytest.mark.parametrize(
    ("normalizer", "pattern", "blanks"),
    [
        (None, r"\s?\w+|\s+(?!\S)|\s+", " \t"),
        ({"type": "NFC"}, r"\s?\w+|\s+(?!\S)|\s+", " \t"),
        (replace({"String": "\t"}, "  "), r"\s?\w+|\s+(?!\S)|\s+", " "),
        (None, r" ?\w+|\s*\t|\s+(?!\S)|\s+", " "),
        (None, r"\w+|\s+", ""),
    ],
)
def test_an_indent_is_cut_before_its_last_blank(normalizer, pattern, blanks):
    from streamtok.engine import compiler

    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    document = {
        "normalizer": normalizer,
        "pre_tokenizer": split,
        "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
    }
    _, steps = compiler.lower(streamtok.Tokenizer.from_str(json.dumps(document))._pipeline())
    cuts = compiler._cuts(steps, compiler.Pairs.none())
    assert compiler.cover(cuts, partial(compiler._spaced_cuts, steps)).blanks == blanks
    texts = ["".join(chars) for chars in product("a. \t\n", repeat=5)]
    assert compare(document, texts) == len(texts)


LLAMA_3 = r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501


@pytest.mark.parametrize(
    ("normalizer", "patterns", "cut", "uncut"),
    [
        (None, [LLAMA_3], ["./s", " .s", ".'s"], ["s.s", "\n.s", ". s"]),
        ({"type": "NFC"}, [LLAMA_3], ["./s"], []),
        (replace({"String": "."}, "s"), [LLAMA_3], [], ["./s"]),
        (None, [LLAMA_3.replace(r"+[\r\n]*", r"+[\r\n/]*")], ["./s"], ["/.s"]),
        (None, [r"\d+", LLAMA_3], ["./s"], []),
        (None, [r"\.", LLAMA_3], ["//s"], ["./s"]),
        (None, [r"[./]?s+|[./]{1,2}|\s"], [], ["./s"]),
    ],
)
def test_a_word_is_cut_from_two_marks_before_it(normalizer, patterns, cut, uncut):
    from streamtok.engine import compiler

    split = {"type": "Split", "behavior": "Isolated", "invert": False}
    splits = [split | {"pattern": {"Regex": pattern}} for pattern in patterns]
    document = {
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
        "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
    }
    _, steps = compiler.lower(streamtok.Tokenizer.from_str(json.dumps(document))._pipeline())
    sets = compiler.cover_triples(compiler._triple_cuts(steps))
    assert [text for text in cut + uncut if all(map(str.__contains__, sets, text))] == cut
    texts = ["".join(chars) for chars in product("s./' \n\u0307", repeat=4)]
    texts.append("".join(texts))  # which crosses the kernel's blocks and windows at every place
    assert compare(document, texts) == len(texts)


def test_cuts_change_nothing_in_random_patterns_of_runs():
    """Unlike most random patterns, these often have cuts that depend on the character before."""
    compared = 0
    for seed in seeds(quick=25):
        rng = random.Random(seed)

        def run(rng=rng):
            chars = "".join(rng.sample("ab./ ", rng.randint(1, 3)))
            return f"[{chars}]{rng.choice(['', '?', '?', '+', '+', '+', '*', '{1,2}'])}"

        def split(rng=rng):
            pattern = "|".join(run() + run() for _ in range(rng.randint(1, 4)))
            behavior = rng.choice(["Isolated"] * 4 + ["Removed", "Contiguous", "MergedWithNext"])
            invert = rng.random() < 0.2
            pattern = {"Regex": rng.choice([pattern, pattern + "|[./]+", "[./]?[ab]+|" + pattern])}
            return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}

        splits = [split() for _ in range(rng.randint(1, 2))]
        document = {
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
            "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
        }
        compared += compare(document, ["".join(rng.choices("ab./ ", k=600)) for _ in range(3)])
    assert compared
