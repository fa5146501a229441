"""The kernel on published tokenizers: real text, the edges of its buffers, and bad input."""

import json
import multiprocessing
import random
import string
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import pytest
from support.comparing import agreed, both, letters, numbered
from support.engines import packed
from support.kernels import kernels_of, needs_kernel, reference_rows, rows_of
from support.material import FIXTURES, corpus_sample, missing, model_path, reference

from streamtok import Tokenizer, kernel
from streamtok.engine.interface import Request, Texts
from streamtok.errors import RowError

FAMILIES = [
    "gpt2",
    "llama3_1",
    "qwen3",
    "gpt4o",
    "deepseek_v3",
    "llama2",
    "bert-base-uncased",
    "t5-small",
]
each_family = pytest.mark.parametrize("name", FAMILIES)
SAMPLE = FIXTURES / "sample-tokenizer.json"


@cache
def loaded(name):
    path = model_path(name)
    return kernels_of(Tokenizer.from_file(path)), reference(path)


def check(name, texts):
    kernels, theirs = loaded(name)
    expected = reference_rows(theirs, texts)
    for engine in kernels:
        found = rows_of(engine, packed(texts))
        assert [number for number, row in enumerate(found) if row != expected[number]] == []


def test_the_kernel_is_built():
    if not kernel.AVAILABLE:
        missing("the compiled kernel")
    assert Tokenizer.from_file(SAMPLE).engine == "kernel"


@needs_kernel
class TestPublishedTokenizers:
    @each_family
    def test_real_text(self, name):
        check(name, corpus_sample(rows=30, chars=4000))

    @each_family
    def test_a_long_row_at_the_end_of_its_buffer(self, name):
        """Only its last bytes are copied for padding, from wherever their chunk starts."""
        special = next(iter(loaded(name)[1].get_added_tokens_decoder().values())).content
        for size in (900, 1020, 1024, 1100, 1150, 1160, 2047):
            for end in ("", "é" * 700, f" a{special}b {special} c"):
                check(name, [("aé 中\n  x" * 300).encode()[:size].decode(errors="ignore") + end])
            check(name, ["ab " * (size // 3), "c", "d e"])

    @each_family
    def test_a_match_may_lie_across_any_edge(self, name):
        """Vector blocks end every 64 bytes, windows every 1,024, and batches of chunks later."""
        for awkward in (".\n/", "\n  x", "é🤗 中"):
            ends = [*range(56, 66), *range(1016, 1027)]
            check(
                name, [("ab " * 400)[:end] + awkward + tail for end in ends for tail in ("", "a")]
            )
        check(name, ["a" * shift + "x.\n/ " * 4500 for shift in range(2)])

    @each_family
    def test_long_runs(self, name):
        rng = random.Random(0)
        runs = ["a", "^", " ", "\n", "7", "\u0301", "中", "🤗"]
        texts = [f"e{run * size}" for run in runs for size in (15, 16, 85, 255, 256, 257, 1500)]
        check(
            name, texts + ["".join(rng.choices(chars, k=5000)) for chars in ("ACGT", "中文的一是")]
        )

    @each_family
    def test_a_letter_right_after_an_added_token(self, name):
        token = next(iter(loaded(name)[1].get_added_tokens_decoder().values())).content
        check(name, [f"{token}a", f"é{token}é b", f"{token} {token}a{token}"])

    @pytest.mark.parametrize("name", ["gpt2", "llama2", "t5-small", "bert-base-uncased"])
    def test_word_ids_of_new_and_remembered_chunks(self, name):
        kernels, theirs = loaded(name)
        texts = [
            "It's  the 1990s:\n\n\tfoo(bar[0]);  héllo, 中文字 🤗 </s> " * 9,
            " a",
            "a.b.c.d.e.f",
        ]
        words = [theirs.encode(text, add_special_tokens=False).word_ids for text in texts]
        for engine in kernels * 2:
            found = engine.encode(packed(texts), Request(words=True))
            assert found.words.tolist() == [word for row in words for word in row]

    def test_a_million_carets(self):
        check("gpt2", ["^" * 1_000_000])

    def test_ten_million_letters(self):
        (engine, *_), theirs = loaded("gpt2")
        ids = engine.encode(packed(["a" * 10_000_000]), Request()).ids
        assert len(ids) == 2_500_000
        assert (ids == theirs.token_to_id("aaaa")).all()

    def test_a_memo_that_grows_or_is_emptied_keeps_giving_the_same_answers(self):
        rng = random.Random(0)
        words = ["".join(rng.choices(string.ascii_letters, k=3 + n % 16)) for n in range(40_000)]
        texts = [" ".join(words[at : at + 100]) for at in range(0, len(words), 100)]
        (roomy, *_, cramped), theirs = loaded("gpt2")
        expected = reference_rows(theirs, texts)
        for engine in (roomy, roomy, cramped):
            assert rows_of(engine, packed(texts)) == expected


@needs_kernel
@pytest.mark.parametrize(
    "bad", [b"\xff", b"\x80", b"\xc0\xaf", b"\xe4\xb8", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
)
@pytest.mark.parametrize("lead", [0, 63, 1023, 40_000])
def test_invalid_utf8_names_its_row(bad, lead):
    good = (b"so it goes " * 4000)[:lead]
    for tail in (b"", b" on", b"<|endoftext|>"):
        rows = [good, b"", good + bad + tail, b"\xad", good]
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
        texts = Texts(np.frombuffer(b"".join(rows), np.uint8), starts)
        for engine in sample_kernels():
            with pytest.raises(RowError, match=r"row 2: .*not valid UTF-8"):
                engine.encode(texts, Request())
            assert rows_of(engine, packed(["so it"])) == reference_rows(
                reference(SAMPLE), ["so it"]
            )


@needs_kernel
@pytest.mark.parametrize("size", [*range(27, 35), *range(59, 67)])
def test_a_character_is_checked_whole_at_any_place_in_a_word(size):
    for engine, char in product(sample_kernels(), "é中🤗"):
        word = "a" * size + char
        assert rows_of(engine, packed([word])) == reference_rows(reference(SAMPLE), [word])
        # The next row holds the byte that this one lacks.
        data = np.frombuffer(word.encode(), np.uint8)
        with pytest.raises(RowError, match=r"row 0: .*not valid UTF-8"):
            engine.encode(Texts(data, np.array([0, len(data) - 1, len(data)])), Request())


@needs_kernel
@pytest.mark.parametrize("text_bytes", [0, 3e6, 10**15])
def test_an_expected_total_changes_no_answer(text_bytes):
    texts = [f"word {number} of many" for number in range(3000)]
    for engine in kernels_of(Tokenizer.from_file(SAMPLE)):
        engine.expect(text_bytes)
        assert rows_of(engine, packed(texts)) == reference_rows(reference(SAMPLE), texts)


@needs_kernel
@pytest.mark.parametrize("name", ["llama3_1", "llama2", "t5-small"])
def test_short_rows_among_long_ones_keep_their_tokens_and_their_numbers(name):
    rng, (engines, theirs) = random.Random(0), loaded(name)
    words = ["a", " the", " tide", " ", "\n", "é中", "</s>", "<|eot_id|>", "x" * 20, "-" * 300]
    weights = [30, 30, 30, 5, 5, 5, 1, 1, 2, 0.5]
    sizes = rng.choices([0, 1, 2, 9, 17, 50, 70], k=400)
    texts = ["".join(rng.choices(words, weights, k=size)) for size in sizes]
    expected = reference_rows(theirs, texts)
    for engine in engines:
        assert rows_of(engine, packed(texts)) == expected
        for bad in range(0, len(texts), 23):
            rows = [text.encode() + b"\xff" * (at >= bad) for at, text in enumerate(texts)]
            starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
            with pytest.raises(RowError, match=f"row {bad}: "):
                engine.encode(Texts(np.frombuffer(b"".join(rows), np.uint8), starts), Request())


@cache
def sample_kernels():
    return kernels_of(Tokenizer.from_file(SAMPLE))


def test_byte_level_without_its_regex_does_not_split():
    splitter = {"add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    document = letters(pre_tokenizer={"type": "ByteLevel", **splitter})
    document["model"] |= {
        "vocab": numbered(*"?abĠ", "aĠ", "aĠb"),
        "merges": [["a", "Ġ"], ["aĠ", "b"]],
    }
    assert agreed(both(document), "a b")["tokens"] == ["aĠb"]


@pytest.mark.filterwarnings("ignore:streamtok runs this tokenizer on its Python stages")
@pytest.mark.parametrize("model", ["WordLevel", "WordPiece"])
def test_tokens_that_share_an_id_keep_their_own_strings(model):
    options = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    vocab = {"?": 0, "a": 1, "b": 1, "##a": 2, "##b": 2}
    document = {
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": model, "vocab": vocab, "unk_token": "?", **options},
    }
    assert agreed(both(document), "a b ab ba")["tokens"][:2] == ["a", "b"]


@needs_kernel
@pytest.mark.parametrize("asked", [Request(), Request(words=True)])
def test_stages_that_multiply_the_text_are_stopped(asked):
    grow = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 1000}
    double = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    for stages in (
        {"normalizer": {"type": "Sequence", "normalizers": [grow] * 2}},
        {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [double] * 22}},
    ):
        document = letters(**{"pre_tokenizer": {"type": "WhitespaceSplit"}, **stages})
        engine = Tokenizer.from_str(json.dumps(document))._engine()
        with pytest.raises(RowError, match=r"row 1: .*1,000 times longer"):
            engine.encode(packed(["b", "é " + "a " * 20]), asked)


def test_a_pipeline_with_thousands_of_character_classes_still_compiles():
    def split(bit):
        chars = "".join(chr(0x4E00 + code) for code in range(2048) if code >> bit & 1)
        pattern = {"Regex": f"[{chars}]"}
        return {"type": "Split", "pattern": pattern, "behavior": "Contiguous", "invert": False}

    splits = {"type": "Sequence", "pretokenizers": [split(bit) for bit in range(11)]}
    assert agreed(both(letters(pre_tokenizer=splits)), "a一丁丁b")["word_ids"] == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("pattern", ["<.*?>", "(?:aaaaa)+[bc]", "(?:é中|é){3,}b", "a[^b]*c|a"])
def test_attempts_that_read_far_and_fail_hide_no_later_match(pattern):
    rng = random.Random(0)
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    pair = both(letters(pre_tokenizer=split))
    assert pair[0].engine == ("kernel" if kernel.AVAILABLE else "python")
    for _ in range(40):
        runs = rng.choices(["<", "a", "é中", "é", "<a"], k=4)
        agreed(pair, "".join(run * rng.randint(60, 140) + rng.choice("bc>\n ") for run in runs))


def sample_ids(text):
    return sample_kernels()[0].encode_ids(text, False)


@needs_kernel
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_threads_and_forked_processes_share_an_engine():
    texts = [f"word {number} of many, " * 400 for number in range(40)]
    expected = [ids for ids, _ in reference_rows(reference(SAMPLE), texts)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(sample_ids, texts)) == expected
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(list(map(sample_ids, texts)) != expected)
    )
    child.start()
    child.join()
    assert child.exitcode == 0
