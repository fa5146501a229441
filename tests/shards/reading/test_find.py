"""`find` equals searching the documents as the reference decodes them."""

import json
import os
import random
import re
from functools import cache

import numpy as np
import pytest
import tokenizers as hf
from click.testing import CliRunner
from support.jobs import EOS, WORDS, documents
from support.material import corpus_sample, model_path
from support.material import reference as published
from support.sources import FORMATS, released, source

from streamtok import StreamtokError, Tokenizer, mix, open_tokens, windows
from streamtok.cli import find
from streamtok.corpus import interface
from streamtok.shards.reading.decoding import DocumentDecoder
from streamtok.shards.reading.search import prefilter, scanning

LONG = "STREAMTOK_ALL_SEARCHES" in os.environ
VOCABULARY = [*WORDS, "aaaa", "don't", "été", "雨雨", "\ufffd", "  ", "\n", "ferry,left", "."]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
D = hf.decoders
DECODERS = {
    "byte-level": D.ByteLevel(),
    "byte fallback": D.Sequence([D.Replace("▁", " "), D.ByteFallback(), D.Fuse(), D.Strip(" ", 1)]),
    "wordpiece": D.WordPiece(),
    "unigram": D.Metaspace(),
    "suffix": D.BPEDecoder(),
    "no decoder": None,
    "edited bytes": D.Sequence([D.ByteFallback(), D.Metaspace()]),  # which has no prefilter
}
SHAPES = [
    {},
    {"pack": 24},
    {"pack": 9, "pack_strategy": "best-fit"},  # which parts the bytes of characters
    {"shuffle": 1},
    {"max_length": 11},
]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_texts(rng, count):
    return [" ".join(rng.choices(VOCABULARY, k=rng.choice([1, 3, 12, 40]))) for _ in range(count)]


@cache
def reference(kind):
    """A small tokenizer of this kind. Those with byte tokens need them for all but ASCII."""
    texts = random_texts(random.Random(0), 100)
    pieces = sorted({*"".join(texts)} - {" "})
    pieces += ["the", "fer", "ry", "aa", "left", "n't", "00"]
    if kind == "byte-level":
        tokenizer = hf.Tokenizer(hf.models.BPE())
        tokenizer.pre_tokenizer = hf.pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = hf.pre_tokenizers.ByteLevel.alphabet()
        settings = {"vocab_size": 290, "initial_alphabet": alphabet, "show_progress": False}
        tokenizer.train_from_iterator(texts, hf.trainers.BpeTrainer(**settings))
    elif kind in ("wordpiece", "no decoder"):
        names = ["?", *pieces, *(f"##{piece}" for piece in pieces)]
        vocab = {name: id for id, name in enumerate(names)}
        tokenizer = hf.Tokenizer(hf.models.WordPiece(vocab, unk_token="?"))
        tokenizer.pre_tokenizer = hf.pre_tokenizers.BertPreTokenizer()
    elif kind == "suffix":
        names = [*pieces, *(f"{piece}</w>" for piece in pieces)]
        vocab = {name: id for id, name in enumerate(names)}
        tokenizer = hf.Tokenizer(hf.models.BPE(vocab, [], end_of_word_suffix="</w>"))
        tokenizer.pre_tokenizer = hf.pre_tokenizers.WhitespaceSplit()
    else:
        if falls_back := kind != "unigram":
            pieces = [piece for piece in pieces if piece.isascii()]
        names = ["?", "▁", "▁▁", "▁at▁six", *pieces, *(f"▁{piece}" for piece in pieces)]
        scored = [(name, -1.0) for name in names + BYTES * falls_back]
        tokenizer = hf.Tokenizer(hf.models.Unigram(scored, 0, falls_back))
        tokenizer.pre_tokenizer = hf.pre_tokenizers.Metaspace(split=False)
    if DECODERS[kind]:
        tokenizer.decoder = DECODERS[kind]
    tokenizer.add_special_tokens([EOS])
    return tokenizer


def check(folder, theirs, rng, queries):
    """Compare the hits of random queries with those in the documents that `theirs` decodes."""

    def decode(start, stop):
        return theirs.decode(ids[start:stop], skip_special_tokens=False)

    tokens = open_tokens(folder)
    ids, spans = tokens.read(0, tokens.total).tolist(), tokens.documents(0, tokens.total)
    texts = [decode(*span) for span in spans]
    joined, seen = "".join(texts), 0
    for _ in range(queries):
        at = rng.randrange(len(joined))  # so some lie across a border, and must not be found there
        query = joined[at : at + rng.choice([1, 1, 2, 3, 5, 9, 20, 45, 100])]
        expected = [
            (span, text, match.start())
            for span, text in zip(spans, texts, strict=True)
            for match in re.finditer(f"(?={re.escape(query)})", text)
        ]
        hits = [*tokens.find(query, context=7, workers=rng.choice([1, 3]))]
        assert [(hit.before, hit.text, hit.after) for hit in hits] == [
            (text[:at][-7:], query, text[at + len(query) :][:7]) for _, text, at in expected
        ], query
        seen += len(hits)
        for hit, ((start, stop), text, at) in [*zip(hits, expected, strict=True)][
            :: len(hits) // 8 + 1
        ]:
            assert start <= hit.token < hit.stop <= stop
            assert (hit.file, hit.row) == tokens.locate(token=start)
            if "\ufffd" not in text:
                # A prefix that ends within a character is too long, so look up to its end.
                def characters(end, start=start, stop=stop):
                    return min(len(decode(start, min(end + more, stop))) for more in range(4))

                slack = isinstance(theirs.decoder, D.BPEDecoder)  # it drops the last space
                assert characters(hit.token) <= at < characters(hit.token + 1) + slack, query
                assert characters(hit.stop - 1) <= at + len(query) <= characters(hit.stop) + slack
    assert seen


@pytest.mark.parametrize("case", range(len(DECODERS) * len(SHAPES) * (20 if LONG else 1)))
def test_find_equals_searching_the_decoded_documents(case, tmp_path, monkeypatch):
    rng = random.Random(case)
    monkeypatch.setattr(interface, "BLOCK_BYTES", 300)
    monkeypatch.setattr(scanning, "_TASK_TOKENS", rng.choice([70, 400, 10**6]))
    monkeypatch.setattr(prefilter, "_BORDERS_AT_ONCE", rng.choice([5, 1000]))
    theirs = reference([*DECODERS][case % len(DECODERS)])
    options = {"format": rng.choice(FORMATS), "shard_size": 1200, **SHAPES[case % len(SHAPES)]}
    options |= {"tokenizer": Tokenizer.from_str(theirs.to_str()), "eos": rng.choice([EOS, "none"])}
    check(source(tmp_path, "out", texts=random_texts(rng, 45), **options), theirs, rng, 12)


@pytest.mark.parametrize("kind", DECODERS)
def test_in_any_sequence_of_ids(kind):
    """No encoder need have made them: they may be broken bytes, empty tokens or unknown ids."""
    rng, theirs = random.Random(0), reference(kind)
    decoder = DocumentDecoder(Tokenizer.from_str(theirs.to_str()))
    usual = theirs.encode(" ".join(VOCABULARY)).ids
    for _ in range(1500 if LONG else 60):
        at, size = rng.randrange(len(usual)), theirs.get_vocab_size()
        ids = [rng.choice([id] * 6 + [rng.randrange(size), size + 5]) for id in usual[at : at + 14]]
        text = theirs.decode(ids, skip_special_tokens=False)
        cuts = sorted(rng.sample(range(len(ids)), len(ids) // 2))
        assert "".join(decoder.split(np.array(ids), cuts)) == text
        start = rng.randrange(len(text) + 1)
        query = text[start : start + rng.choice([1, 4, 30])].encode()
        if sieve := prefilter.Prefilter.of(decoder.token_bytes, query):
            assert len(sieve.candidates(np.array(ids))), (ids, query)


@pytest.mark.skipif(not LONG, reason="set STREAMTOK_ALL_SEARCHES")
@pytest.mark.parametrize(
    "name", ["gpt2", "qwen3", "llama2", "bert-base-uncased", "xlm-roberta-base", "chatglm", "clip"]
)
def test_with_published_tokenizers(name, tmp_path):
    options = {"tokenizer": model_path(name), "eos": "none", "format": "megatron"}
    folder = source(tmp_path, "out", texts=corpus_sample(chars=600), **options)
    check(folder, published(model_path(name)), random.Random(0), 150)


@pytest.mark.parametrize("kept", [1, 2])
@pytest.mark.parametrize("kind", ["byte-level", "byte fallback"])
def test_tokens_are_right_beside_bytes_that_are_no_character(kind, kept, tmp_path):
    """Truncation keeps one or two of the last character's three bytes."""
    theirs, text = reference(kind), "\u0e01x\u0e01"
    options = {"tokenizer": Tokenizer.from_str(theirs.to_str()), "eos": "none"}
    options["max_length"] = len(theirs.encode(text).ids) - 3 + kept
    tokens = open_tokens(source(tmp_path, "out", texts=[text], **options))
    (hit,) = tokens.find("x")
    assert tokens.read(hit.token, hit.stop).tolist() == [theirs.token_to_id("x")]
    assert next(tokens.find("\ufffd")).token == hit.stop
    (whole,) = tokens.find("\u0e01")
    assert (whole.token, whole.stop) == (hit.token - 3, hit.token)


def test_the_prefilter_leaves_little_to_decode(tmp_path):
    tokens = open_tokens(source(tmp_path, "out"))
    ids, query = tokens.read(0, tokens.total), documents(300)[150][2:40].encode()
    found = prefilter.Prefilter.of(tokens._decoder.token_bytes, query).candidates(ids)
    start, stop = tokens.span(150)
    assert ((start <= found) & (found < stop)).any()
    assert len(found) < len(ids) / 1000


@pytest.mark.parametrize("seed", [None, 1])
def test_the_windows_that_hold_a_hit(seed, tmp_path):
    web, code = source(tmp_path, "web", 30, format="raw"), source(tmp_path, "code", 10, seed=1)
    first = windows({web: 3, code: 1}, 16, seed=seed, tokens=1000)
    second = windows([code, web], 16, seed=2, tokens=7000, after=first)
    streams = {str(folder): open_tokens(folder) for folder in (web, code)}
    for data in (first, second):
        held = [(str(window["source"]), window["input_ids"].tolist()) for window in data]
        hits = [*data.find("/1")]
        assert {hit.folder for hit in hits} == streams.keys()
        for hit in hits:
            tokens = streams[hit.folder]
            starts = range(hit.token // 16 * 16, min(hit.stop, tokens.total - 15), 16)
            parts = [(hit.folder, tokens.read(at, at + 16).tolist()) for at in starts]
            assert data.holding(hit) == [at for at, each in enumerate(held) if each in parts]
    assert max(len(second.holding(hit)) for hit in hits) > 1
    assert windows(code, 16).holding(next(streams[str(web)].find("/1"))) == []


def test_hits_stay_when_their_origin_is_lost(tmp_path):
    mix([web := source(tmp_path, "web", 20)], tmp_path / "out", workers=1)
    assert [hit.row for hit in open_tokens(tmp_path / "out").find("0/17 ")] == [17]
    web.rename(tmp_path / "moved")
    with pytest.warns(UserWarning, match="no file and row.*cannot be followed") as caught:
        hits = [*open_tokens(tmp_path / "out").find("0/1")]
    assert [(hit.file, hit.row) for hit in hits] == [(None, None)] * 11
    assert len(caught) == 1


def test_a_folder_of_the_first_release(tmp_path):
    tokens = open_tokens(released(tmp_path) / "finished")
    text = tokens.tokenizer.decode(max(tokens, key=len).tolist())
    assert [hit.text for hit in tokens.find(text)][:1] == [text]


def test_bad_arguments_are_refused_at_once(tmp_path):
    tokens = open_tokens(source(tmp_path, "out", 3))
    for arguments, fault in [
        ({"text": ""}, "not empty"),
        ({"text": b"a"}, "as a string"),
        ({"text": "\udc80"}, "not valid Unicode"),
        ({"context": -1}, "context must be"),
        ({"workers": 0}, "workers must be"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            tokens.find(**{"text": "a"} | arguments)


def test_the_command(tmp_path):
    folder = source(tmp_path, "out", texts=["no", "a\x1b[2J\n⟦b\u202e -x", "b"], format="megatron")
    file = str(tmp_path / "out.parquet")

    def run(*words, folder=folder):
        return CliRunner().invoke(find.command, [str(folder), *words], catch_exceptions=False)

    assert run("b").stdout.splitlines() == [
        f"--- {file}, row 1 (token 12)",
        rf"a\x1b[2J\n\u27e6⟦b⟧\u202e -x{EOS}",
        f"--- {file}, row 2 (token 20)",
        f"⟦b⟧{EOS}",
    ]
    assert json.loads(run("--json", "--context", "1", "--", "-x").stdout) == [
        {"file": file, "row": 1, "token": 17, "stop": 19, "before": " ", "text": "-x", "after": "<"}
    ]
    assert [hit["before"] for hit in json.loads(run("b", "--json", "--context=0").stdout)] == [
        ""
    ] * 2
    none = run("absent", "--json")
    assert (none.exit_code, json.loads(none.stdout), none.stderr) == (
        0,
        [],
        "0 hits in 22 tokens\n",
    )

    spaced = Tokenizer.from_str(reference("wordpiece").to_str())
    other = source(tmp_path, "other", texts=["ferry,left"], tokenizer=spaced)
    assert "into 'ferry, left': search for that" in run("ferry,left", folder=other).stderr
