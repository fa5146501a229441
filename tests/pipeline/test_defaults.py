"""What an encoder gives to those who leave its options alone."""

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.jobs import BOS, EOS, byte_reference, byte_tokenizer, model_folder
from support.material import model_path, reference

import streamtok
from streamtok import StreamtokError, Tokenizer, models, pre_tokenizers, processors

pytestmark = pytest.mark.filterwarnings("error")

BOS_ID, EOS_ID = map(byte_reference().token_to_id, (BOS, EOS))


def ids(encode, *texts):
    return encode({"text": list(texts)})["input_ids"]


@pytest.mark.parametrize("name", ["gpt2", "llama2", "t5-small", "xlm-roberta-base", "roberta-base"])
def test_an_eos_in_the_middle_of_a_text_is_text(name):
    theirs = reference(model_path(name))
    token = "<|endoftext|>" if name == "gpt2" else "</s>"
    eos, fields = theirs.token_to_id(token), ["input_ids", "offset_mapping", "tokens", "word_ids"]
    encode = streamtok.encoder(model_path(name), eos=token, fields=fields)
    texts = ["Plain.", f"It ends with {token} as a rule.", None, "", f"Marked.{token}"]
    rows = encode({"text": texts})
    assert [row and row.count(eos) for row in rows["input_ids"]] == [1, 1, None, 1, 1]
    assert token not in rows["tokens"][1][:-1]
    for at, text in enumerate(texts):
        assert encode({"text": text}) == {name: rows[name][at] for name in fields}
    as_token = streamtok.encoder(model_path(name), eos=token, split_special_tokens=False)
    assert ids(as_token, texts[1])[0].count(eos) == 2


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(["a", " the", "é", BOS, EOS])).map("".join), max_size=5))
def test_markers_stand_only_at_the_ends_and_no_text_is_lost(middles):
    texts = [f"x{middle}y" for middle in middles]
    rows = streamtok.encoder(byte_tokenizer(f"{BOS} $A"), eos=EOS)({"text": texts})
    for text, row, spans in zip(texts, rows["input_ids"], rows["offset_mapping"], strict=True):
        assert (row[0], row[-1]) == (BOS_ID, EOS_ID)
        assert byte_reference().decode(row[1:-1], skip_special_tokens=True) == text
        assert spans[-2] == [len(text) - 1, len(text)]


def test_other_special_tokens_stay_tokens():
    (row,) = ids(streamtok.encoder(byte_tokenizer(), eos=EOS), f"a{BOS}b{EOS}c")
    assert (row.count(BOS_ID), row.count(EOS_ID)) == (1, 1)


@pytest.mark.parametrize("text", [f"a{EOS}b{EOS}", f"{BOS}a{EOS}b", f"a{EOS}b{EOS}\n", f" {EOS}a"])
def test_a_text_that_is_marked_up_is_refused(text):
    with pytest.raises(StreamtokError, match=r"row 1: .*marked up.*--no-split-special-tokens"):
        ids(streamtok.encoder(byte_tokenizer(), eos=EOS), "a", text)
    (plain,) = ids(streamtok.encoder(byte_tokenizer(), eos=EOS, split_special_tokens=True), text)
    assert byte_reference().decode(plain) == text


@pytest.mark.parametrize("text", [EOS, f"{EOS}\r\n", f"{' ' * 40}{BOS}{' ' * 40}", "<|endoftext|>"])
def test_a_text_that_is_only_a_separator_is_refused(text):
    tokenizer = byte_tokenizer(f"{BOS} $A")
    for texts in ([text], ["", None, f"a{text.strip()}", text, " "]):
        with pytest.raises(
            StreamtokError, match=rf"row {texts.index(text)}: .*marked up.*--separator"
        ):
            ids(streamtok.encoder(tokenizer, eos=EOS), *texts)
    for options in ({}, {"eos": EOS, "split_special_tokens": False}):
        assert len(ids(streamtok.encoder(tokenizer, **options), text)) == 1


def test_a_text_file_of_stories_needs_its_separator(data, out):
    (data / "a.txt").write_text(f"One.\nIts second line.\n{EOS}\nTwo.\n{EOS}\n")
    job = {"tokenizer": byte_tokenizer(), "format": "megatron", "eos": EOS, "workers": 1}
    with pytest.raises(StreamtokError, match=f"line 3: .*--separator '{EOS}'"):
        streamtok.encode_files(data, out, **job)
    streamtok.encode_files(data, out, separator=EOS, **job)
    stories = [byte_reference().decode(row.tolist(), False) for row in streamtok.open_tokens(out)]
    assert stories == [f"One.\nIts second line.{EOS}", f"Two.{EOS}"]


@pytest.mark.parametrize("split", [None, False])
def test_white_space_after_a_final_eos_does_not_double_it(split):
    options = {"completion_column": "c", "eos": EOS, "split_special_tokens": split}
    encode = streamtok.encoder(byte_tokenizer(), "p", **options)
    rows = encode({"p": ["a", "a", None, "a"], "c": [f"b{EOS}\n", "b\n", f"{EOS} ", f"b{EOS} \n"]})
    b, line_end = byte_reference().encode("b\n").ids
    once = [-100, b, EOS_ID]
    assert rows["labels"] == [once, [-100, b, line_end, EOS_ID], None, once]
    assert encode({"p": "a", "c": f"b{EOS}\n"})["labels"] == once


def test_only_the_last_text_of_a_pair_loses_white_space_after_its_eos():
    encode = streamtok.encoder(
        byte_tokenizer(), pair_column="b", eos=EOS, split_special_tokens=False
    )
    row = encode({"text": f"a{EOS}\n", "b": f"b{EOS}\n"})["input_ids"]
    assert byte_reference().decode(row, False) == f"a{EOS}\nb{EOS}"


def test_an_eos_that_is_plain_text_keeps_its_white_space():
    (row,) = ids(
        streamtok.encoder(byte_tokenizer(), eos=EOS, split_special_tokens=True), f"a{EOS}\n"
    )
    assert byte_reference().decode(row) == f"a{EOS}\n"


def test_a_marker_that_the_model_cannot_spell_is_refused():
    words = Tokenizer(models.WordLevel({"a": 0, EOS: 1}))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens([EOS])
    with pytest.raises(StreamtokError, match="no other tokens"):
        ids(streamtok.encoder(words, eos=EOS), f"a {EOS} a")


def test_without_marks_a_special_token_is_what_it_is_in_the_reference():
    theirs, text = byte_reference(f"{BOS} $A"), f"a{BOS}b{EOS}c{EOS}"
    assert ids(streamtok.encoder(theirs), text) == [theirs.encode(text).ids]


def test_a_completion_ends_with_the_eos(tmp_path):
    def labels(tokenizer, **options):
        encode = streamtok.encoder(tokenizer, "p", completion_column="c", **options)
        return encode({"p": "a", "c": "b"})["labels"]

    folder, b = model_folder(tmp_path), byte_reference().token_to_id("b")
    assert labels(folder) == labels(byte_tokenizer(f"$A {EOS}")) == [-100, b, EOS_ID]
    assert labels(folder, eos="none") == labels(folder, add_special_tokens=False) == [-100, b]
    with pytest.raises(StreamtokError, match=f"--eos TOKEN.* include '{EOS}'"):
        labels(byte_tokenizer(f"{BOS} $A"))


def test_the_eos_pads_beside_a_mask(tmp_path):
    folder = model_folder(tmp_path)
    rows = streamtok.encoder(folder, padding=True)({"text": ["a", "ab"]})
    assert (rows["input_ids"][0][1], rows["attention_mask"]) == (EOS_ID, [[1, 0], [1, 1]])
    with pytest.raises(StreamtokError, match=r"attention_mask.*--pad-token"):
        streamtok.encoder(folder, padding=True, fields="input_ids")
    named = streamtok.encoder(folder, padding=True, fields="input_ids", pad_token=BOS)
    assert ids(named, "", "a")[0] == [BOS_ID]


def test_a_pair_has_type_ids_where_its_template_gives_them():
    def fields(processor):
        tokenizer = byte_tokenizer()
        tokenizer.post_processor = processor
        return streamtok.encoder(tokenizer, pair_column="b")({"text": "a", "b": "b"})

    marks = (EOS, EOS_ID), (BOS, BOS_ID)
    assert fields(processors.BertProcessing(*marks))["token_type_ids"] == [0, 0, 0, 1, 1]
    for other in (processors.RobertaProcessing(*marks), processors.ByteLevel(), None):
        assert "token_type_ids" not in fields(other)


def test_offsets_are_true_after_a_dropped_character():
    dropping = Tokenizer(models.BPE({"a": 0, "b": 1}, []))
    assert streamtok.encoder(dropping)({"text": "a??b"})["offset_mapping"] == [[0, 1], [3, 4]]
    drifting = streamtok.encoder(dropping, exact_offsets=False)
    assert drifting({"text": "a??b"})["offset_mapping"] == [[0, 1], [1, 2]]


@pytest.mark.parametrize("name", ["roberta-base", "gpt2", "llama2", "bert-base-uncased", "qwen3"])
def test_words_get_the_tokens_that_they_have_in_a_sentence(name):
    words, theirs = ["Visit", "", "old", "Tromsø"], reference(model_path(name))
    fields = ["input_ids", "offset_mapping", "word_ids", "labels"]
    encode = streamtok.encoder(model_path(name), label_column="tags", fields=fields)
    row = encode({"text": words, "tags": [1, 2, 3, 4]})
    space = "" if name == "llama2" else " "
    assert row["input_ids"] == theirs.encode(f"{space}Visit old Tromsø").ids
    assert [label for label in row["labels"] if label != -100] == [1, 3, 4]
    spans = [
        (word, span) for word, span in zip(row["word_ids"], row["offset_mapping"], strict=True)
    ]
    for word in (0, 2, 3):
        own = [span for at, span in spans if at == word]
        assert (own[0][0], own[-1][1]) == (0, len(words[word]))


def test_words_can_do_without_spaces():
    theirs = tokenizers.Tokenizer.from_str(byte_reference().to_str())
    encode = streamtok.encoder(theirs, add_prefix_space=False)
    assert ids(encode, ["in", "the"]) == [theirs.encode(["in", "the"], is_pretokenized=True).ids]
