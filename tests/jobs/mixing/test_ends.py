"""A mix ends the documents of sources that have no EOS."""

import pytest
from support.jobs import (
    BOS,
    EOS,
    byte_reference,
    documents,
    encode,
    model_folder,
    stored,
    write_parquet,
)
from support.sources import released

import streamtok
from streamtok import StreamtokError, mix, windows

EOS_ID = byte_reference().token_to_id(EOS)


@pytest.fixture
def source(tmp_path):
    def make(name, texts, **options):
        options.setdefault("tokenizer", model_folder(tmp_path / "model"))
        encode(write_parquet(tmp_path / f"{name}.parquet", texts), tmp_path / name, **options)
        return tmp_path / name

    return make


def texts_in(folder):
    rows = streamtok.open_tokens(folder)
    return sorted(byte_reference().decode(ids.tolist(), skip_special_tokens=False) for ids in rows)


@pytest.mark.filterwarnings("ignore:the mix leaves out", "ignore:whole documents")
@pytest.mark.parametrize("format", ["raw", "megatron", "datatrove"])
def test_a_stream_gets_the_eos_of_the_sources_config(format, source, out):
    texts = [*documents(40), f"ended{EOS}", f"a {EOS} within", None, ""]
    sources = [source("bare", texts), source("ended", documents(30, 1), eos=EOS)]
    report = mix(sources, out, format=format, workers=1)
    wanted = [text.removesuffix(EOS) + EOS for text in [*texts, *documents(30, 1)] if text]
    assert texts_in(out) == sorted(wanted)
    assert all(ids.tolist().count(EOS_ID) == 1 for ids in streamtok.open_tokens(out))
    assert report.rows_with_markers == 1


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_the_shares_count_the_added_tokens(source, out):
    short, long = source("short", ["a"] * 2000), source("long", ["abcdefghi"] * 2000)
    report = mix({short: 1, long: 1}, out, format="raw", tokens=4000, workers=1)
    assert [share.taken for share in report.sources] == [2000, 2000]


@pytest.mark.filterwarnings("ignore:whole documents")
def test_every_field_gains_a_value_for_it(source, out):
    fields = (
        "input_ids,offset_mapping,attention_mask,special_tokens_mask,word_ids,labels,tokens,length"
    )
    texts = sorted(documents(5))
    mix([source("bare", texts, fields=fields)], out, eos="auto", workers=1)
    wanted = stored(source("ended", texts, fields=fields, eos=EOS)).to_pylist()
    assert sorted(stored(out).to_pylist(), key=lambda row: row["tokens"]) == wanted


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_a_stream_needs_an_eos_that_nothing_names(source, out):
    bare = source("bare", ["a"], tokenizer=byte_reference())
    with pytest.raises(StreamtokError, match=f"--eos TOKEN.*'{EOS}'"):
        mix([bare], out, pack=8, workers=1)
    for eos, text in ((EOS, f"a{EOS}"), ("none", "a")):
        mix([bare], out, pack=8, eos=eos, workers=1, overwrite=True)
        assert texts_in(out) == [text]
    for options, text in (
        ({"eos": "none"}, "a"),
        ({"tokenizer": byte_reference(f"{BOS} $A")}, f"{BOS}a"),
    ):
        mix(
            [source("other", ["a"], overwrite=True, **options)],
            out,
            pack=8,
            workers=1,
            overwrite=True,
        )
        assert texts_in(out) == [text]


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_a_document_that_is_marked_up_is_refused(source, out):
    with pytest.raises(StreamtokError, match="marked up already: mix with --eos none"):
        mix([source("marked", [f"a{EOS}b{EOS}"])], out, format="raw", workers=1)


def test_new_weights_are_named_with_their_folders(source, out):
    web, code = (source(name, documents(50), eos=EOS) for name in ("web/train", "code/train"))
    mix([web, code], out, workers=1)
    with pytest.raises(StreamtokError, match=r"weight 0\.5 for \S*web/train, not 0\.75"):
        mix({web: 3, code: 1}, out, workers=1)


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_all_documents_end_if_any_source_has_the_eos(source, out):
    bare, ended = source("bare", ["a"]), source("ended", ["b"], format="megatron", eos=None)
    mix([bare, ended], out, workers=1)
    assert texts_in(out) == [f"a{EOS}", f"b{EOS}"]
    mix([bare], out, workers=1, overwrite=True)
    assert texts_in(out) == ["a"]
    with pytest.warns(UserWarning, match="same --eos"):
        mix([bare, ended], out, eos="none", workers=1, overwrite=True)
    assert texts_in(out) == ["a", f"b{EOS}"]


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_texts_end_beside_chats_and_labels_alone_make_no_chats(source, out, tmp_path):
    chat = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "r"}]
    template = "{% for m in messages %}{{ m.content }}" + EOS + "{% endfor %}"
    chats = source("chats", [chat], column="text", chat=True, chat_template=template)
    bare = source("bare", ["a"], fields="input_ids,labels")
    mix([bare, chats], out, workers=1)
    assert texts_in(out) == [f"a{EOS}", f"q{EOS}r{EOS}"]
    mix([bare], out, workers=1, overwrite=True)
    mix([out], tmp_path / "again", format="olmo", workers=1)
    assert texts_in(tmp_path / "again") == [f"a{EOS}"]


@pytest.mark.filterwarnings("ignore:the mix leaves out")
def test_windows_refuse_documents_that_would_run_together(source, out):
    def text_of(folders, **options):
        return byte_reference().decode(
            windows(folders, 2, seed=None, **options)[0]["input_ids"].tolist(), False
        )

    bare = source("bare", ["a", "b"])
    unnamed = source("unnamed", ["a", "b"], tokenizer=byte_reference())
    mix([bare], out, workers=1)
    for folder in (bare, unnamed, out):
        with pytest.raises(StreamtokError, match=r"have no EOS.*mix it with --eos.*eos='none'"):
            text_of(folder)
        assert text_of(folder, eos="none") in ("ab", "ba")
    with pytest.raises(StreamtokError, match="windows add no token"):
        text_of(bare, eos=EOS)
    assert text_of({source("ended", ["a"], eos=EOS): 1, bare: 0}) == f"a{EOS}"
    asked = source("asked", ["a", "b"], eos="none")
    assert text_of(asked) == "ab"
    mix([asked], out, format="raw", workers=1, overwrite=True)
    assert text_of(out) in ("ab", "ba")
    assert text_of(source("begun", ["a"], tokenizer=byte_reference(f"{BOS} $A"))) == f"{BOS}a"


def test_windows_of_an_earlier_release_stay_as_they_were(tmp_path):
    folder = released(tmp_path) / "finished"
    with pytest.warns(UserWarning, match="have no EOS"):
        first = windows(folder, 16, seed=None)[0]["input_ids"]
    assert (first == streamtok.open_tokens(folder).read(0, 16)).all()
