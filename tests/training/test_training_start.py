"""Training like another tokenizer, and extending one."""

import pytest
import tokenizers
from support.material import FIXTURES, corpus_sample, model_path
from support.training import (
    as_json,
    assert_reference_agrees,
    built,
    made_up_texts,
    token_count,
    trained,
)

from streamtok import AddedToken, StreamingBpeTrainer, Tokenizer, decoders, models, pre_tokenizers
from streamtok.errors import InputError
from streamtok.models.base import BYTE_TOKENS

STAGES = ("normalizer", "pre_tokenizer", "decoder", "truncation")
# Cherokee is missing from the published vocabularies, or spelled there in bytes.
NEW_LANGUAGE = made_up_texts(80, letters="ᎠᎡᎢᎣᎤᎥᎦᎧᎨᎩ", words=20)


@pytest.mark.parametrize(
    "name", ["roberta-base", "clip", "llama2", "gte", "t5-small", "modernbert-base"]
)
def test_like_keeps_the_pipeline_and_gives_its_tokens_new_ids(name):
    old = Tokenizer.from_file(model_path(name))
    old.add_special_tokens(["<fill>"])
    old.enable_padding(length=40, pad_token="<fill>", pad_id=old.token_to_id("<fill>"))
    new = built(corpus_sample()[:20], 900, like=old)

    before, after = as_json(old), as_json(new)
    assert new.get_vocab_size() == 900
    assert type(new.model) is type(old.model)
    assert [after[stage] for stage in STAGES] == [before[stage] for stage in STAGES]
    assert [token | {"id": 0} for token in after["added_tokens"]] == [
        token | {"id": 0} for token in before["added_tokens"]
    ]
    wrapped = [[t.id_to_token(id) for id in t.encode("", "").ids] for t in (old, new)]
    assert wrapped[0] == wrapped[1]
    assert_reference_agrees(new, ["Some text, 字 and <fill>.", *corpus_sample()[20:23]])


def test_like_takes_a_word_level_tokenizer():
    new = built(["アイ"], 100, like=FIXTURES / "katakana-wordlevel-tokenizer.json")
    assert isinstance(new.model, models.WordLevel)
    assert_reference_agrees(new, ["アイ", "ウ"])


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (models.BPE(), 8),
        (models.BPE(end_of_word_suffix="</w>"), 9),
        (models.WordPiece({"<s>": 0}, "<s>"), 13),
        (models.Unigram(), 9),
    ],
)
def test_a_size_that_the_alphabet_passes_is_refused(model, least):
    trainer = StreamingBpeTrainer(like=Tokenizer(model), special_tokens=["<s>", "</s>"])
    trainer.feed({"text": "abcdef"})
    with pytest.raises(InputError, match=f"vocab_size {least - 1} .* alone take {least} ids"):
        trainer.build(least - 1)
    assert trainer.build(least).get_vocab_size() == least


def test_extending_gives_no_id_past_the_size_though_old_ids_have_holes():
    old = Tokenizer(models.BPE({"a": 0, "b": 1, "c": 5}, []))
    assert built(["abcabc"], 8, extend=old).get_vocab() == old.get_vocab() | {"ab": 6, "abc": 7}
    with pytest.raises(InputError, match="already has 6 ids"):
        built(["abcabc"], 5, extend=old)


def test_like_llama2_keeps_its_byte_fallback():
    new = built([*NEW_LANGUAGE, "<0x41>" * 999], 400, like=model_path("llama2"))
    assert [new.id_to_token(id) for id in range(259)] == ["<unk>", "<s>", "</s>", *BYTE_TOKENS]
    assert new.decode(new.encode("字 <0x41>").ids) == "字 <0x41>"


def test_added_tokens_in_the_text_are_not_words():
    marked = built(["ab<|endoftext|>cd<|endoftext|>"], 300, like=model_path("gpt2"))
    assert as_json(marked)["model"]["merges"] == [["a", "b"], ["c", "d"]]


def test_later_changes_to_either_tokenizer_stay_there():
    old = Tokenizer.from_file(model_path("gpt2"))
    trainer = StreamingBpeTrainer(like=old, special_tokens=["<new>"])
    old.pre_tokenizer.add_prefix_space = True
    trainer.feed({"text": "ab"})
    trainer.build(300).pre_tokenizer.add_prefix_space = True
    assert trainer.build(300).encode("ab<new>").tokens == ["ab", "<new>"]
    assert old.token_to_id("<new>") is None


def test_like_takes_a_stage_written_in_python():
    class AtCommas:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: piece.split(",", "removed"))

    old = Tokenizer(models.BPE())
    old.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(AtCommas())
    assert built(["a b,a b"], 9, like=old).get_vocab().keys() == {" ", "a", "b", " b", "a b"}


@pytest.mark.parametrize("name", ["llama3_1", "qwen3", "llama2", "suffix-bpe-10k"])
def test_extending_keeps_every_id_and_shortens_the_new_language(name):
    old = Tokenizer.from_file(model_path(name))
    vocab = old.get_vocab()
    new = built(NEW_LANGUAGE[:70], len(vocab) + 150, extend=old)

    assert new.get_vocab().items() >= vocab.items()
    assert sorted(set(new.get_vocab().values()) - set(vocab.values())) == [
        max(vocab.values()) + 1 + step for step in range(150)
    ]
    merges = old.model.merge_ids()
    assert (new.model.merge_ids()[: len(merges)] == merges).all()
    assert token_count(new, NEW_LANGUAGE[70:]) < 0.8 * token_count(old, NEW_LANGUAGE[70:])

    english = "Plain text, with" + old.id_to_token(max(old.get_added_tokens_decoder(), default=0))
    assert new.encode(english).ids == old.encode(english).ids
    if name != "suffix-bpe-10k":  # which loses the characters that it lacks
        text = NEW_LANGUAGE[70] + " 🦜"
        assert new.decode(new.encode(text).ids) == old.decode(old.encode(text).ids)
    assert_reference_agrees(new, [english, *NEW_LANGUAGE[70:]])


def test_extending_goes_on_as_one_training_would_have():
    texts = made_up_texts(60)
    assert built(texts, 450, extend=built(texts, 350)).to_str() == built(texts, 450).to_str()


def test_extending_adds_frequent_characters_and_joins_no_fallback_bytes():
    texts = ["ᎠᎡ" * 9, "🦜x"]
    new = built(texts, 33000, extend=model_path("llama2"))
    tokens = [new.id_to_token(id) for id in range(32000, new.get_vocab_size())]
    assert tokens[:3] == ["Ꭰ", "Ꭱ", "ᎠᎡ"]
    assert not any("🦜" in token or "<0x" in token for token in tokens)
    assert new.decode(new.encode(texts[1]).ids) == texts[1]


@pytest.mark.parametrize("name", ["llama2", "mistral-v0.3"])
def test_extending_leaves_control_characters_their_byte_tokens(name):
    old = Tokenizer.from_file(model_path(name))
    new = built(["ᎠᎡ\n\n\tᎠ\r\n\0\x7f"] * 9, old.get_vocab_size() + 50, extend=old)
    assert new.get_vocab().keys() - old.get_vocab().keys() == {"Ꭰ", "Ꭱ", "▁Ꭰ", "▁ᎠᎡ"}
    text = "a\n\nb\tc\r\n\0\x7f"
    assert new.encode(text).ids == old.encode(text).ids


def test_extending_leaves_a_character_whose_bytes_merge_into_one_token():
    tokens = [*BYTE_TOKENS, "<0xC3><0xBC>"]
    vocab = {token: id for id, token in enumerate(tokens)}
    old = Tokenizer(models.BPE(vocab, [("<0xC3>", "<0xBC>")], byte_fallback=True))
    assert built(["üé"] * 9, 300, extend=old).encode("üé").ids == [256, 257]


def test_extending_does_not_spell_an_added_token_in_bytes():
    old = built(["x"], 257)
    old.add_tokens([AddedToken("ő", single_word=True)])
    new = built(["aőa bőb cőc"], 300, extend=old)
    assert [new.decode([id]) for id in new.get_vocab().values()].count("ő") == 1


def test_extending_never_makes_an_added_token():
    old = built(["x"], 257)
    # It is sought in the text as it stands, where the model's spelling of " a" does not occur.
    old.add_special_tokens(["Ġa"])
    new = built([" a a a ab"], 300, extend=old)
    assert new.token_to_id("Ġa") == 257
    assert as_json(new)["model"]["merges"] == [["a", "b"], ["Ġ", "ab"]]


def test_what_cannot_be_extended_is_refused():
    with pytest.raises(InputError, match=r"new total.*already has 32,000"):
        built(["a"], 500, extend=model_path("llama2"))
    with pytest.raises(TypeError, match="integer"):
        built(["a"], 32000.5, extend=model_path("llama2"))
    with pytest.raises(InputError, match=r"only a BPE.*WordPiece"):
        StreamingBpeTrainer(extend=model_path("gte"))
    with pytest.raises(InputError, match="only one"):
        StreamingBpeTrainer(like=model_path("gte"), extend=model_path("gte"))


def with_byte_fallback():
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def with_unsplit_metaspace():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    tokenizer.decoder = decoders.Metaspace(split=False)
    return tokenizer


def with_affix(decoder, **affix):
    tokenizer = Tokenizer(models.BPE(**affix))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoder
    return tokenizer


MISREAD = [(with_byte_fallback(), "<0x4a>"), (with_unsplit_metaspace(), "the old river")]


@pytest.mark.parametrize(("start", "text"), MISREAD)
def test_like_learns_no_token_that_the_decoder_misreads(start, text):
    new = built([text] * 3, 400, like=start)
    assert new.decode(new.encode(text).ids) == text


@pytest.mark.parametrize(
    ("start", "text"),
    [
        *MISREAD,
        (with_affix(decoders.BPEDecoder(), end_of_word_suffix="</w>"), "a</w>b c"),
        (with_affix(decoders.WordPiece(), continuing_subword_prefix="##"), "a ##bc"),
    ],
)
def test_extending_makes_no_merge_that_changes_decoding(start, text):
    trainer = StreamingBpeTrainer(like=start)
    trainer.feed({"text": text})
    old = trainer.build(400, min_frequency=9)
    new = built([text] * 3, 500, extend=old)
    assert len(new.encode(text).ids) < len(old.encode(text).ids)
    assert new.decode(new.encode(text).ids) == old.decode(old.encode(text).ids) == text


@pytest.mark.parametrize(
    ("affix", "counts"),
    [
        ({"end_of_word_suffix": "</w>"}, {"a</w>b": 1, "a</w>c": 2, "a</wd": 4, "a</e": 8}),
        ({"continuing_subword_prefix": "##"}, {"##a": 1, "##": 2, "b##": 8, "b#": 16}),
    ],
)
def test_like_learns_an_affix_in_the_text_as_the_reference_does(affix, counts):
    texts = [word for word, count in counts.items() for _ in range(count)]
    texts += ["a<"] * 32 + ["a<f"] * 64
    ours = built(texts, 99, like=with_affix(None, **affix))
    theirs = trained(tokenizers, "Bpe", texts, split="WhitespaceSplit", vocab_size=99, **affix)
    assert ours.get_vocab().keys() == theirs.get_vocab().keys()
    assert [ours.encode(word).tokens for word in counts] == [
        theirs.encode(word).tokens for word in counts
    ]


def test_a_pair_that_forms_again_ranks_by_its_new_count_alone():
    """`tokenizers` adds the 120 that the pair had before its first merge, and ranks it second."""
    texts = ["###"] * 100 + ["####"] * 10 + ["ab"] * 50
    new = built(texts, 99, like=with_affix(None, continuing_subword_prefix="##"))
    assert as_json(new)["model"]["merges"] == [["#", "####"], ["a", "##b"], ["###", "###"]]


def test_a_decoder_that_shows_every_boundary_does_not_stop_extending():
    old = built(["a b"], 9, like=with_affix(decoders.WordPiece()))
    assert built(["ab"], 9, extend=old).encode("ab").tokens == ["ab"]
