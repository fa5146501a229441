import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from support.columns import FIELDS, TEXTS, as_reference, expected, small_reference
from support.material import SEEDS, corpus_sample, model_path, reference
from tokenizers import pre_tokenizers, processors

import streamtok
from streamtok.adapters import arrays
from streamtok.adapters import text_arrays as texts
from streamtok.errors import InputError, RowError
from streamtok.pipeline.encode.columns import ColumnEncoder

ALL_FIELDS = [*FIELDS, "length"]
PIECES = [
    "the",
    " rain",
    " ",
    "  ",
    "é",
    "🤗",
    "\u3000",
    "\n",
    "<mask>",
    "</s>",
    "باغ",
    " old",
    ".",
]


def encode(tokenizer, rows, pairs=None, **options):
    columns = ColumnEncoder(tokenizer, **options)
    second = None if pairs is None else pa.array(pairs, pa.string())
    table = columns.encode(pa.array(rows, pa.string()), second)
    table.validate(full=True)
    assert table.schema == columns.schema
    return table.to_pydict()


def template(single, pair="$A $B:1"):
    several = {"id": "both", "ids": [1, 0], "tokens": ["close", "open"]}
    return processors.TemplateProcessing(single, pair, [("<s>", 0), ("</s>", 1), several])


def random_processor(rng):
    flags = {"trim_offsets": rng.random() < 0.8, "add_prefix_space": rng.random() < 0.5}
    trimmer = processors.ByteLevel(**flags)
    adder = rng.choice(
        [
            processors.BertProcessing(("</s>", 1), ("<s>", 0)),
            processors.RobertaProcessing(("</s>", 1), ("<s>", 0), **flags),
            template("<s> $A", "<s> $A <s>:1 $B:1"),
            template("$A:2 both:1", "$B:3 both $A:2 </s>:1"),
            template("$A </s> $A:1", "$A $B:1 <s> $A:2"),
            template("<s>"),
        ]
    )
    in_turn = processors.Sequence([trimmer, adder]), processors.Sequence([adder, trimmer])
    return rng.choice([None, trimmer, adder, adder, *in_turn])


def random_reference(rng):
    tokenizer = small_reference()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=rng.random() < 0.5)
    tokenizer.post_processor = random_processor(rng)
    if rng.random() < 0.6:
        stride = rng.choice([0, 0, 1, 2])
        tokenizer.enable_truncation(
            rng.randrange(4 + 4 * stride, 24),
            stride=stride,
            strategy=rng.choice(["longest_first"] * 4 + ["only_first", "only_second"]),
            direction=rng.choice(["left", "right"]),
        )
    if rng.random() < 0.5:
        length = (tokenizer.truncation or {}).get("max_length", 0)
        tokenizer.enable_padding(
            direction=rng.choice(["left", "right"]),
            length=rng.choice([None, None, 3, 17]),
            pad_to_multiple_of=rng.choice([None, 4]) if length % 4 == 0 else None,
            pad_id=2,
            pad_type_id=rng.randrange(3),
            pad_token="<pad>",
        )
    return tokenizer


def random_texts(rng, count):
    rows = ("".join(rng.choices(PIECES, k=rng.randrange(10))) for _ in range(count))
    return [None if rng.random() < 0.1 else text for text in rows]


@pytest.mark.parametrize("seed", range(10))
def test_random_options_give_the_references_answers(seed):
    rng = random.Random(seed)
    compared = 0
    for _ in range(40):
        tokenizer = random_reference(rng)
        rows = random_texts(rng, rng.randrange(6))
        pairs = random_texts(rng, len(rows)) if rng.random() < 0.5 else None
        fields = rng.sample(ALL_FIELDS, rng.randint(1, len(ALL_FIELDS)))
        fields += ["overflow_to_sample_mapping"] * (rng.random() < 0.5)
        options = {"fields": fields, "add_special_tokens": rng.random() < 0.8}
        try:
            wanted = expected(tokenizer, rows, pairs, **options)
        except Exception as error:
            assert "Truncation" in str(error)
            with pytest.raises(RowError, match="truncation="):
                encode(tokenizer, rows, pairs, **as_reference(tokenizer), **options)
        except BaseException as panic:
            assert "stride" in str(panic)
        else:
            assert encode(tokenizer, rows, pairs, **as_reference(tokenizer), **options) == wanted
            compared += 1
    assert compared > 20


@pytest.mark.parametrize("path", SEEDS, ids=lambda path: path.stem)
def test_seed_tokenizers(path):
    rows = [*TEXTS, "アメ ノ ヒ", "بنی آدم اعضای یک\u200cدیگرند"]
    assert encode(path, rows, fields=ALL_FIELDS, **as_reference(reference(path))) == expected(
        reference(path), rows, None, ALL_FIELDS
    )


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "llama2", "t5-small"])
def test_published_tokenizers_on_real_pairs_with_overflow(name):
    tokenizer = reference(model_path(name))
    tokenizer.enable_truncation(48, stride=5)
    tokenizer.enable_padding()
    rows = corpus_sample(4, 300)
    pairs = [text[:60] for text in reversed(rows)]
    fields = [*ALL_FIELDS, "overflow_to_sample_mapping"]
    assert encode(tokenizer, rows, pairs, fields=fields, **as_reference(tokenizer)) == expected(
        tokenizer, rows, pairs, fields
    )


@pytest.mark.parametrize("seed", range(30))
def test_byte_offsets_mark_the_same_places_as_character_offsets(seed):
    rng = random.Random(seed)
    tokenizer = small_reference()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=rng.random() < 0.5)
    tokenizer.post_processor = random_processor(rng)
    rows = [text or "" for text in random_texts(rng, 4)]
    # With the same text on both sides, it does not matter which of them a token is from.
    pairs = rows if seed % 2 else None
    spans = expected(tokenizer, rows, pairs)["offset_mapping"]
    wanted = [
        [[len(text[:end].encode()) for end in span] for span in row]
        for text, row in zip(rows, spans, strict=True)
    ]
    assert encode(tokenizer, rows, pairs, offset_unit="byte")["offset_mapping"] == wanted


def test_trimmed_byte_offsets_of_a_pair_count_in_each_text():
    tokenizer = small_reference()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=True, add_prefix_space=False)
    found = encode(tokenizer, ["é the"], ["\u3000<mask>"], offset_unit="byte")["offset_mapping"]
    assert found[0][-2:] == [[3, 6], [3, 9]]


@pytest.mark.parametrize("single", ["$A", "<s> $A", "$A </s>", "<s> $A </s>"])
@pytest.mark.parametrize("add_special_tokens", [True, False])
@pytest.mark.parametrize("cut", [{}, {"truncation": True, "max_length": 5}])
def test_bos_and_eos_come_exactly_once(single, add_special_tokens, cut):
    tokenizer, both = small_reference(), small_reference()
    tokenizer.post_processor, both.post_processor = template(single), template("<s> $A </s>")
    if cut:
        both.enable_truncation(5)
    for fields in (["input_ids", "offset_mapping"], ALL_FIELDS):
        options = {"add_special_tokens": add_special_tokens, "fields": fields, **cut}
        found = encode(tokenizer, TEXTS, bos="<s>", eos=1, **options)
        unended = [text and text.removesuffix("</s>") for text in TEXTS]
        assert found == expected(both, unended, None, fields)


def test_eos_keeps_the_templates_bos_even_when_they_are_one_token():
    tokenizer = small_reference()
    tokenizer.post_processor = template("<s> $A")
    assert encode(tokenizer, [""], eos="<s>")["input_ids"] == [[0, 0]]


def test_split_special_tokens_keeps_text_from_forging_one():
    tokenizer = small_reference()
    found = encode(tokenizer, ["a</s>b"], split_special_tokens=True)
    tokenizer.encode_special_tokens = True
    assert found == expected(tokenizer, ["a</s>b"])
    assert 1 not in found["input_ids"][0]


def test_exact_offsets_step_over_a_dropped_character():
    word = "یک\u200cدیگر"
    drifting, exact = (encode(SEEDS[1], [word], exact_offsets=flag) for flag in (False, True))
    assert exact["input_ids"] == drifting["input_ids"]
    assert drifting["offset_mapping"][0][-1][1] == len(word) - 1
    assert exact["offset_mapping"][0][-1][1] == len(word)


def test_plain_rows_are_the_engines_own_buffers(monkeypatch):
    tokenizer = small_reference()
    tokenizer.post_processor = template("<s> $A </s>")
    columns = ColumnEncoder(tokenizer, fields=["input_ids", "offset_mapping", "attention_mask"])
    engine, seen = columns._engine, []

    class Spy:
        def encode(self, texts, request):
            seen.extend([texts, request, engine.encode(texts, request)])
            return seen[-1]

    monkeypatch.setattr(columns, "_engine", Spy())
    column = pa.array(TEXTS)
    table = columns.encode(column)
    given, request, tokens = seen
    assert not request.words and not request.spellings
    assert given.data.ctypes.data == column.buffers()[2].address
    assert table["input_ids"].chunk(0).buffers()[-1].address == tokens.ids.ctypes.data
    assert table["offset_mapping"].chunk(0).buffers()[-1].address == tokens.offsets.ctypes.data


@pytest.mark.parametrize(
    "kind",
    [
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.large_binary(),
        pa.dictionary(pa.int8(), pa.string()),
    ],
    ids=str,
)
@pytest.mark.parametrize("run_bytes", [40, 1 << 26])
def test_every_layout_of_text_sliced_and_chunked(kind, run_bytes, monkeypatch):
    monkeypatch.setattr(texts, "_RUN_BYTES", run_bytes)
    rows = TEXTS * 3
    array = pa.array(rows, kind)
    columns = ColumnEncoder(small_reference())
    for column, wanted in [
        (array[9:], rows[9:]),
        (pa.chunked_array([array[:1], array[:0], array[1:7], array[7:]]), rows),
        (array[:0], []),
        (pa.chunked_array([], kind), []),
        (pa.nulls(2), [None, None]),
    ]:
        assert columns.encode(column).to_pydict() == expected(small_reference(), wanted)


def test_invalid_utf8_names_its_row(monkeypatch):
    monkeypatch.setattr(texts, "_RUN_BYTES", 1)
    columns = ColumnEncoder(small_reference())
    bad = pa.chunked_array([[b"a", b"b"], [b"c", b"\xff"]])
    with pytest.raises(RowError, match=r"row 3: .*UTF-8"):
        columns.encode(bad)
    with pytest.raises(RowError, match=r"row 3: in the second text: .*UTF-8"):
        columns.encode(pa.array(list("abcd")), bad)


def test_a_batch_past_arrows_limits_is_split_not_wrapped(monkeypatch):
    monkeypatch.setattr(arrays, "LIMIT", 120)
    rows = TEXTS * 6
    table = ColumnEncoder(small_reference(), fields=ALL_FIELDS).encode(pa.array(rows))
    table.validate(full=True)
    assert table.to_pydict() == expected(small_reference(), rows, None, ALL_FIELDS)
    for name in FIELDS:
        assert max(len(chunk.values) for chunk in table[name].chunks) <= 120
    assert max(chunk.values.buffers()[2].size for chunk in table["tokens"].chunks) <= 120
    with pytest.raises(RowError, match="row 1: the result is too large"):
        encode(small_reference(), ["a", "z" * 200])


def test_lists_are_split_at_the_real_limit():
    # Zeroed pages that nobody touches take no memory.
    values = arrays.integers(np.zeros(2**31 + 2, np.int8), pa.int8())
    starts = np.array([0, 2**30, 2**31, 2**31 + 2])
    column = arrays.lists(pa.list_(pa.int8()), values, starts, None)
    assert [chunk.offsets.to_pylist() for chunk in column.chunks] == [
        [0, 2**30],
        [0, 2**30, 2**30 + 2],
    ]


def test_a_stride_that_cannot_advance_is_refused_only_when_overflow_is_wanted():
    options = {"truncation": True, "max_length": 3, "stride": 3}
    assert encode(small_reference(), ["a", "zzzzz"], fields="length", **options) == {
        "length": [1, 3]
    }
    with pytest.raises(RowError, match="row 1: stride=3"):
        encode(small_reference(), ["a", "zzzzz"], fields="overflow_to_sample_mapping", **options)


def test_pairs_must_match_in_number():
    with pytest.raises(InputError, match="2 texts but 1 second"):
        encode(small_reference(), ["a", "b"], ["c"])


def test_changing_the_tokenizer_afterwards_changes_nothing():
    tokenizer = streamtok.Tokenizer.from_str(small_reference().to_str())
    columns = ColumnEncoder(tokenizer)
    tokenizer.add_tokens(["tin roof"])
    tokenizer.enable_truncation(2)
    assert columns.encode(pa.array(TEXTS)).to_pydict() == expected(small_reference(), TEXTS)


def test_encoding_a_table_imports_neither_datasets_nor_pandas():
    script = f"""
import sys, pyarrow as pa, streamtok
text = pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(bytes(8)), pa.py_buffer(b"")])
streamtok.encoder({str(SEEDS[1])!r}, eos=0)(pa.Table.from_arrays([text], ["text"]))
print(sorted({{"datasets", "pandas", "tokenizers"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
