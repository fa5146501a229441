"""Words with labels, completions, `sequence_ids`, and the side and multiple of padding."""

import itertools
import pickle
import warnings

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.columns import FIELDS, expected, small_reference
from support.material import model_path, reference
from tokenizers import Tokenizer, models, processors

import streamtok
from streamtok.errors import InputError, RowError

OVERFLOW = "overflow_to_sample_mapping"
WORDS = [["The", "rainy", "hills"], [], None, ["", " naïve ", "<mask>", "🤗", "roof"], ["one"]]
TAGS = [[1, 2, 3], [], None, [4, 5, 6, 7, -100], [0]]
SECONDS = [["tin"], ["old", "roofs"], ["a"], ["fell", "on"], None]
SPECIALS = [("<s>", 0), ("</s>", 1)]
TEMPLATES = [
    processors.RobertaProcessing(("</s>", 1), ("<s>", 0)),
    processors.TemplateProcessing("<s> $A </s>", "$B:1 </s> <s> $A", SPECIALS),
    processors.ByteLevel(),
]


def small(template=TEMPLATES[0]):
    tokenizer = small_reference()
    tokenizer.post_processor = template
    return tokenizer


def usual_labels(word_ids, sequence_ids, tags):
    labels, last = [], None
    for word, side in zip(word_ids, sequence_ids, strict=True):
        word = word if side == 0 else None
        labels.append(-100 if word in (None, last) else tags[word])
        last = word
    return labels


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("paired", [False, True])
def test_words_equal_the_reference(template, paired):
    fields = [*FIELDS, "sequence_ids", OVERFLOW]
    for cut, pad in itertools.product([None, "left", "right"], repeat=2):
        theirs = small(template)
        if cut:
            theirs.enable_truncation(8, stride=1, direction=cut)
        options = {"truncation": bool(cut), "stride": 1, "pair_column": "b" if paired else None}
        options["add_prefix_space"] = False
        if pad:
            options |= {"padding_side": pad, "pad_to_multiple_of": 4}
        encode = streamtok.encoder(
            theirs, "a", label_column="tags", fields=[*fields, "labels"], **options
        )
        if pad:
            theirs.enable_padding(direction=pad, pad_id=2, pad_token="<pad>", pad_to_multiple_of=4)
        ours = encode({"a": WORDS, "b": SECONDS, "tags": TAGS})
        want = expected(theirs, WORDS, SECONDS if paired else None, fields, is_pretokenized=True)
        rows = zip(want["word_ids"], want["sequence_ids"], want[OVERFLOW], strict=True)
        labels = [ids and usual_labels(ids, sides, TAGS[row]) for ids, sides, row in rows]
        assert ours == want | {"labels": labels}


def test_byte_offsets_count_from_each_word():
    encode = streamtok.encoder(small(), offset_unit="byte", fields=["offset_mapping"])
    spans = encode({"text": [["é", " aé"], []]})["offset_mapping"]
    assert (spans[0][1][0], spans[0][-2][1], spans[1]) == (0, 4, [[0, 0], [0, 0]])
    assert encode({"text": [[]]}) == {"offset_mapping": [[[0, 0], [0, 0]]]}


def as_table(data):
    return pa.concat_tables([pa.table(data)[:2], pa.table(data)[2:]])


def mapped(encode, data, **options):
    return datasets.Dataset.from_dict(data).map(encode, **options).to_dict()


KINDS = {
    "table": lambda encode, data: encode(as_table(data)).to_pydict(),
    "record batch": lambda encode, data: encode(pa.record_batch(data)).to_pydict(),
    "pandas": lambda encode, data: pa.table(encode(pd.DataFrame(data))).to_pydict(),
    "NumPy in pandas": lambda encode, data: pa.table(
        encode(as_table(data).to_pandas())
    ).to_pydict(),
    "polars": lambda encode, data: encode(pl.DataFrame(data)).to_dict(as_series=False),
    "batched": lambda encode, data: mapped(encode, data, batched=True, batch_size=1),
    "unbatched": mapped,
    "pickled": lambda encode, data: pickle.loads(pickle.dumps(encode))(data),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {"column": "words"},
        {"column": "words", "label_column": "labels"},
        {"column": "prompt", "completion_column": "completion", "output_prefix": "chosen_"},
        {"column": "prompt", "output_prefix": "prompt_"},
    ],
)
def test_every_kind_of_batch(kind, options):
    data = {
        "words": WORDS,
        "labels": TAGS,
        "prompt": ["The ", "", None, "a", "é"],
        "completion": ["rain", "b", "c", None, ""],
    }
    encode = streamtok.encoder(small(), **options)
    want, got = encode(data), KINDS[kind](encode, data)
    assert {name: got[name] for name in want} == want
    assert all(name.startswith(options.get("output_prefix", "")) for name in want)


def test_one_row_of_words_and_missing_labels():
    options = {"label_column": "tags", "fields": ["labels", "length"], "add_prefix_space": False}
    encode = streamtok.encoder(small(), "words", **options)
    assert encode({"words": ["a", "b"], "tags": [None, 3]})["labels"] == [-100, -100, 3, -100]
    assert encode({"words": [["a"], None, ["b"]], "tags": [None, [1, 2], [5]]}) == {
        "labels": [None, None, [-100, 5, -100]],
        "length": [3, None, 3],
    }


@pytest.mark.parametrize(
    ("words", "tags", "message"),
    [
        ([["a"], ["a", "b"]], [[0], [1]], "row 1: there are 2 words but 1 labels"),
        ([["a"], ["a", None]], [[0], [1, 2]], "row 1: word 1: it is null"),
        ([[b"a"], [], [b"a", b"\xff"]], [[0], [], [1, 2]], "row 2: word 1: .*UTF-8"),
        ([["a"]], [["B-LOC"]], "an integer for each word"),
        ([["a"]], [[0.5]], "integer"),
        ([["a"]], [[2**40]], "32-bit"),
        (["a b"], [[0]], "not lists of words"),
    ],
)
@pytest.mark.parametrize("kind", [dict, pa.table])
def test_bad_words_or_labels(kind, words, tags, message):
    encode = streamtok.encoder(small(), "words", label_column="tags")
    with pytest.raises(InputError, match=message):
        encode(kind({"words": words, "tags": tags}))


def test_text_is_not_taken_for_words():
    with pytest.raises(RowError, match=r"row 1: .*split this text"):
        streamtok.encoder(small())({"text": [["a"], "bc"]})
    with pytest.raises(InputError, match="split each text"):
        streamtok.encoder(small(), pair_column="b")({"text": [["a"]], "b": ["bc"]})
    with pytest.raises(InputError, match="set label_column"):
        streamtok.encoder(small(), fields=["labels"])({"text": [["a"]]})


def completing(tokenizer, **options):
    return streamtok.encoder(tokenizer, "prompt", completion_column="completion", **options)


@pytest.mark.parametrize("fields", [None, ["input_ids", "labels"]])
@pytest.mark.parametrize("exact", [False, True])
def test_a_token_across_the_seam_is_learned(fields, exact):
    theirs, text = small(), "é The rain  in 🤗"
    whole = small(None).encode(text)
    seams = range(len(text) + 1)
    batch = {"prompt": [text[:n] for n in seams], "completion": [text[n:] for n in seams]}
    ours = completing(theirs, fields=fields, exact_offsets=exact)(batch)
    assert ours["input_ids"] == [theirs.encode(text).ids] * len(seams)
    for seam, labels in enumerate(ours["labels"]):
        tokens = zip(whole.ids, whole.offsets, strict=True)
        assert labels == [-100, *(id if end > seam else -100 for id, (_, end) in tokens), 1]


@pytest.mark.parametrize("dropout", [None, 0.5])
def test_labels_do_not_follow_drifting_offsets(dropout):
    dropping = Tokenizer(models.BPE({"a": 0, "b": 1}, [], dropout=dropout))
    assert completing(dropping, eos="none")({"prompt": "???a", "completion": "bb"})["labels"] == [
        -100,
        1,
        1,
    ]


def test_completions_with_truncation_and_padding():
    letters = Tokenizer(models.BPE({"<s>": 0, "</s>": 1, "<pad>": 2, "p": 3, "c": 4}, []))
    letters.add_special_tokens(["<s>", "</s>"])
    options = {"bos": "<s>", "eos": "</s>", "max_length": 5, "truncation": True}
    batch = {"prompt": ["<s>p", "pp", "pppp"], "completion": ["c</s>", "cc", "c"]}
    with pytest.warns(UserWarning, match="nothing to learn in 1 of .* 3 rows, first in row 2"):
        answer = completing(letters, padding=True, padding_side="left", **options)(batch)
    assert answer["input_ids"] == [[2, 0, 3, 4, 1], [0, 3, 3, 4, 1], [0, 3, 3, 3, 1]]
    assert answer["labels"] == [[-100, -100, -100, 4, 1], [-100, -100, -100, 4, -100], [-100] * 5]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        windows = completing(letters, fields=["labels", OVERFLOW], **options)(batch)
    assert windows["labels"][2:] == [[-100, 4, 1], [-100] * 5, [-100, -100, 4, 1]]
    letters.enable_truncation(5, direction="left")
    assert completing(letters, **options)(batch)["labels"][2] == [-100, -100, -100, 4, 1]


def test_labels_of_plain_text_leave_out_padding():
    encode = streamtok.encoder(small(), padding=True, fields=["input_ids", "labels"])
    answer = encode({"text": ["a", ""]})
    assert answer["labels"] == [answer["input_ids"][0], [0, 1, -100]]


def test_sequence_ids_with_no_post_processor():
    theirs, fields = small(None), ["sequence_ids", OVERFLOW]
    padded = streamtok.encoder(theirs, padding=True, fields=fields)({"text": ["a", ""]})
    assert padded["sequence_ids"] == [[0], [0]]  # as in the reference
    # The reference forgets which text an overflow window is of.
    encode = streamtok.encoder(theirs, "q", pair_column="c", max_length=2, fields=fields)
    assert encode({"q": ["a"], "c": ["zq"]})["sequence_ids"] == [[0, 1], [0, 1]]


def test_the_second_text_of_a_roberta_pair():
    theirs = reference(model_path("roberta-base"))
    encode = streamtok.encoder(theirs, "q", pair_column="c", fields=["sequence_ids"])
    assert encode({"q": "Why not", "c": "So"}) == {
        "sequence_ids": [None, 0, 0, None, None, 1, None]
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding_side": "top"}, "padding_side must be one of"),
        ({"pad_to_multiple_of": 0}, "from 1 to"),
        ({"pad_to_multiple_of": 8, "max_length": 10}, "make max_length a multiple"),
        ({"completion_column": "a", "pair_column": "b"}, "goes with neither"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        streamtok.encoder(small(), **options)


def test_a_side_without_padding_warns():
    with pytest.warns(UserWarning, match="padding_side has no effect"):
        streamtok.encoder(small(), padding_side="left")


def test_a_job_takes_the_same_options(data, out):
    pq.write_table(pa.table({"text": ["a", None]}), data / "a.parquet")
    options = {"padding_side": "left", "pad_to_multiple_of": 4, "fields": ["sequence_ids"]}
    streamtok.encode_files(data, tokenizer=small(), output=out, **options)
    rows = pq.read_table(sorted(out.glob("*.parquet")))["sequence_ids"].to_pylist()
    assert rows == [[None, None, 0, None], None]
