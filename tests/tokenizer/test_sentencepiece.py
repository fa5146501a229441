"""SentencePiece models give the ids of `sentencepiece`, or are refused by name."""

import io
import pickle
import random
from functools import cache

import pytest
import sentencepiece
import tokenizers
from sentencepiece import sentencepiece_model_pb2 as schema
from support.material import ROOT
from support.model_folders import pieces
from support.tokenizer_files import ids_of, write_folder

import streamtok
from streamtok import StreamtokError
from streamtok.cli import convert
from streamtok.tokenizer.sources import as_tokenizer

LINES = [line.strip() for line in (ROOT / "LICENSE").read_text().splitlines() if line.strip()]
SYMBOLS = ["<sep>", "<cls>", "\n", "▁▁", "ing"]
RAW = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
SETTINGS = {
    "usual": {},
    "symbols": {"user_defined_symbols": SYMBOLS, "control_symbols": ["[X]"]},
    "spaces kept": {"remove_extra_whitespaces": False, "byte_fallback": True},
    "raw": {**RAW, "byte_fallback": True, "user_defined_symbols": ["<sep>"]},
    "no prefix": {**RAW, "add_dummy_prefix": False, "user_defined_symbols": SYMBOLS},
    "suffix": {"normalization_rule_name": "identity", "treat_whitespace_as_suffix": True},
    "phrases": {"normalization_rule_name": "identity", "split_by_whitespace": False},
}
PARTS = [
    " ",
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
    "the",
    "of",
    "a",
    "s",
    "ing",
    "▁",
    "ﬁ",
    "é",
    "你",
    "😀",
]
PARTS += ["\x85", "\0", "<s>", "</s>", "<unk>", "<0x41>", "<sep>", "<cls>", "[X]"]


@cache
def trained(algorithm, name="raw"):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*LINES, *["a < b > c / d [e]"] * 9]),
        model_writer=model,
        model_type=algorithm,
        vocab_size=500,
        num_threads=1,
        minloglevel=2,
        **SETTINGS[name],
    )
    return model.getvalue()


def saved(tmp_path, data, name="sp.model"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def edited(algorithm, edit):
    proto = schema.ModelProto.FromString(trained(algorithm))
    edit(proto)
    return proto.SerializeToString()


def odd_texts():
    rng = random.Random(0)
    return ["".join(rng.choices(PARTS, k=rng.randint(0, 6))) for _ in range(400)]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_ids_equal_sentencepiece(tmp_path, algorithm, name):
    data = trained(algorithm, name)
    texts = [*LINES[:40], *odd_texts()]
    expected = sentencepiece.SentencePieceProcessor(model_proto=data).encode(texts, num_threads=1)
    ours = as_tokenizer(saved(tmp_path, data))
    assert ours.engine == "kernel"
    assert ids_of(ours, texts) == expected
    converted = tokenizers.Tokenizer.from_str(ours.to_str())
    assert [encoding.ids for encoding in converted.encode_batch(texts)] == expected


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_decoding_and_the_models_own_bos_and_eos(tmp_path, algorithm):
    path = saved(tmp_path, trained(algorithm))
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(path))
    text = "  the <s> 你 of\n"
    encode = pickle.loads(pickle.dumps(streamtok.encoder(path, bos="auto", eos="auto")))
    answer = encode({"text": text})
    assert answer["input_ids"] == theirs.encode(text, add_bos=True, add_eos=True)
    assert streamtok.decoder(path)(answer) == {"text": text}


@pytest.mark.parametrize("name", ["usual", "raw"])
def test_near_ties_in_a_long_text_are_decided_alike(tmp_path, name):
    data, rng = trained("unigram", name), random.Random(0)
    text = "".join(rng.choices([*" tetessoonnllii", "the", "é"], k=40_000))
    expected = sentencepiece.SentencePieceProcessor(model_proto=data).encode(text)
    ours = as_tokenizer(saved(tmp_path, data))
    assert ids_of(pickle.loads(pickle.dumps(ours)), [text]) == [expected]
    in_python = ours.model.tokenize(ours.normalizer.normalize_str(text))
    assert [token.id for token in in_python] == expected


def add_pieces(*texts, kind=1, score=-1e9):
    def edit(proto):
        for piece in texts:
            proto.pieces.add(piece=piece, score=score, type=kind)

    return edit


@pytest.mark.parametrize(
    ("algorithm", "edit", "text"),
    [
        ("bpe", add_pieces("▁▁", "▁▁▁", "▁▁▁▁"), "a" + " " * 11 + "b"),  # tied, as in Llama's
        ("bpe", add_pieces("zzqz"), "<sep>zzqz"),  # no merge makes it
        ("bpe", add_pieces("\0"), "a\0"),
        ("unigram", add_pieces("theof", kind=5, score=0), "theof"),
        ("unigram", add_pieces("ense", "erms", kind=3), "License terms ense"),
    ],
)
def test_edited_models(tmp_path, algorithm, edit, text):
    data = edited(algorithm, edit)
    expected = sentencepiece.SentencePieceProcessor(model_proto=data).encode([text], num_threads=1)
    assert ids_of(saved(tmp_path, data), [text]) == expected


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda proto: setattr(proto.trainer_spec, "model_type", 3), "model_type is word"),
        (add_pieces("a你"), "'你', which is no piece"),
        (add_pieces("zq", kind=5), "unused piece 'zq'"),
        (add_pieces("§", kind=3), "'§' is a single character"),
        (add_pieces("a"), "'a' twice"),
        (add_pieces(*map("<{}>".format, range(20_000)), kind=3), "20,000 control"),
        (add_pieces("a" * 3000), "the limit"),
        (add_pieces("zq", score=float("nan")), "no valid score"),
        (lambda proto: setattr(proto.trainer_spec, "byte_fallback", False), "byte pieces"),
        (lambda proto: setattr(proto.normalizer_spec, "precompiled_charsmap", b"x"), "charsmap"),
    ],
)
def test_what_cannot_be_equal_is_refused(tmp_path, edit, cause):
    with pytest.raises(StreamtokError, match=rf"sp\.model: .*{cause}"):
        as_tokenizer(saved(tmp_path, edited("bpe", edit)))


def test_a_damaged_file_loads_or_gives_our_error(tmp_path):
    data, rng = trained("bpe"), random.Random(1)
    for cut in [0, 1, *rng.sample(range(len(data)), 20)]:
        with pytest.raises(StreamtokError, match="damaged"):
            as_tokenizer(saved(tmp_path, data[:cut]))
    refused = 0
    for _ in range(40):
        at = rng.randrange(len(data))
        try:
            as_tokenizer(saved(tmp_path, data[:at] + rng.randbytes(1) + data[at + 1 :])).encode("a")
        except StreamtokError:
            refused += 1
    assert refused
    with pytest.raises(StreamtokError, match="git lfs pull"):
        as_tokenizer(saved(tmp_path, b"version https://git-lfs.github.com/spec/v1\n"))


def test_a_folder_takes_its_template_and_added_tokens_from_the_config(tmp_path):
    tokens = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<|pad|>"}
    write_folder(tmp_path, tokenizer_class="LlamaTokenizer", add_bos_token=True, **tokens)
    theirs = sentencepiece.SentencePieceProcessor(model_proto=trained("bpe"))
    saved(tmp_path, trained("bpe"), "tokenizer.model")
    assert ids_of(tmp_path, ["the</s><|pad|>"]) == [[1, *theirs.encode("the"), 2, 500]]


def test_appended_pieces_of_one_score_merge_from_the_left(tmp_path):
    rng = random.Random(0)
    words = dict.fromkeys("".join(rng.choices("潮汐港▁e", k=rng.randint(2, 4))) for _ in range(150))
    proto = schema.ModelProto.FromString(pieces("llama"))
    known = {piece.piece for piece in proto.pieces}
    add_pieces(*(piece for piece in [*"潮汐港", *words] if piece not in known), score=0)(proto)
    path = saved(tmp_path, proto.SerializeToString())
    texts = ["".join(rng.choices([*"潮汐港 e", "th"], k=size)) for size in [*range(200), 9000]]
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(texts, num_threads=1)
    ours = pickle.loads(pickle.dumps(as_tokenizer(path)))
    assert ours.engine == "kernel"
    assert ids_of(ours, texts) == expected
    in_python = (ours.model.tokenize(ours.normalizer.normalize_str(text)) for text in texts)
    assert [[token.id for token in tokens] for tokens in in_python] == expected
    with pytest.raises(StreamtokError, match="equal score"):
        convert.command.callback(tokenizer=str(path), output=str(tmp_path))
    with pytest.raises(StreamtokError, match="ranges of the merges"):
        streamtok.Tokenizer.from_str(ours.to_str().replace('"tied_merges":[', '"tied_merges":[1,'))


def test_appended_pieces_that_cannot_overlap_need_no_ties(tmp_path):
    path = saved(tmp_path, edited("bpe", add_pieces(*"潮汐港口", "潮汐", "港口", score=0)))
    convert.command.callback(tokenizer=str(path), output=str(tmp_path))
    converted = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    text = "the 港口潮汐 港"
    assert converted.encode(text).ids == sentencepiece.SentencePieceProcessor(str(path)).encode(
        text
    )
