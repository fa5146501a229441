"""A script written for the reference runs after its import is changed.

A test that takes `library` runs on both, so what it asserts is known to be the reference's way.
"""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
from support.comparing import LIBRARIES, columns, numbered

import streamtok
from streamtok import kernel

CLASSES = [
    "Tokenizer",
    "Encoding",
    "AddedToken",
    *(f"models.{name}" for name in streamtok.models.__all__),
    *(f"processors.{name}" for name in streamtok.processors.__all__),
]
VOCAB = numbered("?", "[CLS]", "[SEP]", "a", "b", "c", "##b", "A")


@pytest.fixture(params=LIBRARIES, ids=lambda library: library.__name__)
def library(request):
    return request.param


def bert(library):
    tokenizer = library.Tokenizer(library.models.WordPiece(VOCAB, unk_token="?"))
    tokenizer.normalizer = library.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = library.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = library.processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair=["[CLS]", "$0", "[SEP]", "$B:1", "[SEP]:1"],
        special_tokens=[("[CLS]", 1), (2, "[SEP]")],
    )
    tokenizer.decoder = library.decoders.WordPiece()
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    return tokenizer


def public(thing):
    return {name for name in dir(thing) if not name.startswith(("_", "async_"))}


def find(library, dotted):
    for name in dotted.split("."):
        library = getattr(library, name)
    return library


@pytest.mark.parametrize("name", CLASSES)
def test_every_public_name_exists(name):
    kind = find(streamtok, name)
    arguments = {
        "processors.BertProcessing": (("s", 0), ("c", 1)),
        "processors.RobertaProcessing": (("s", 0), ("c", 1)),
        "processors.Sequence": ([],),
        "Tokenizer": (streamtok.models.BPE(),),
    }
    assert public(find(tokenizers, name)) <= public(kind(*arguments.get(name, ())))


def test_the_top_level_names_exist():
    imported = {"Enum", "List", "Tuple", "Union", "tokenizers", "tools"}
    left_out = public(tokenizers.implementations) | {"implementations"}
    assert public(tokenizers) - imported - left_out <= set(streamtok.__all__)
    assert all(getattr(streamtok, name) for name in public(tokenizers) - imported - left_out)


def test_a_tokenizer_built_in_code_saves_as_the_reference_s():
    assert bert(streamtok).to_str() == bert(tokenizers).to_str()


def test_a_pair(library):
    tokenizer = bert(library)
    encoding = tokenizer.encode("Ab c", "b")
    assert encoding.tokens == ["[CLS]", "a", "##b", "c", "[SEP]", "b", "[SEP]"]
    assert encoding.sequence_ids == [None, 0, 0, 0, None, 1, None]
    assert encoding.word_to_chars(0) == (0, 2)
    assert encoding.char_to_token(0, sequence_index=1) == 5
    assert tokenizer.decode(np.array(encoding.ids)) == "ab c b"
    assert tokenizer.num_special_tokens_to_add(True) == 3
    with pytest.deprecated_call():
        assert encoding.words == encoding.word_ids


def test_batches_may_be_tuples_and_arrays(library):
    tokenizer = bert(library)
    rows = np.array([["a", "b"], ["c", "a"]])
    assert [len(each) for each in tokenizer.encode_batch(rows)] == [5, 5]
    assert [len(each) for each in tokenizer.encode_batch(rows, is_pretokenized=True)] == [4, 4]
    assert [len(each) for each in tokenizer.encode_batch(("a", ["a", "b"]))] == [3, 5]
    assert tokenizer.decode_batch(np.array([[3, 4], [5, 1]])) == ["a b", "c"]
    assert tokenizer.encode_batch([]) == tokenizer.decode_batch([]) == []


def test_settings_read_back_as_arguments(library):
    tokenizer = bert(library)
    assert tokenizer.truncation is tokenizer.padding is None
    cut = {"max_length": 5, "stride": 1, "strategy": "only_first", "direction": "left"}
    fill = {"length": 7, "pad_to_multiple_of": 2, "pad_id": 3, "pad_token": "a", "pad_type_id": 1}
    tokenizer.enable_truncation(**cut)
    tokenizer.enable_padding(**fill)
    assert (tokenizer.truncation, tokenizer.padding) == (cut, {**fill, "direction": "right"})
    tokenizer.no_truncation()
    tokenizer.no_padding()
    assert tokenizer.truncation is tokenizer.padding is None


def test_changes_to_a_held_stage_take_effect(library):
    tokenizer = bert(library)
    assert tokenizer.encode("A ab").ids == [1, 3, 3, 6, 2]
    tokenizer.normalizer.lowercase = False
    assert tokenizer.encode("A ab").ids == [1, 7, 3, 6, 2]
    tokenizer.model.max_input_chars_per_word = 1
    assert tokenizer.encode("A ab").ids == [1, 7, 0, 2]
    tokenizer.post_processor.single = "$A [SEP]"
    assert tokenizer.encode("A ab").ids == [7, 0, 2]
    assert tokenizer.decode_batch([[3, 6]]) == ["ab"]
    tokenizer.decoder.prefix = "#"
    assert tokenizer.decode_batch([[3, 6]]) == ["a#b"]
    assert json.loads(tokenizer.to_str())["decoder"]["prefix"] == "#"


def test_changes_inside_a_sequence_take_effect(library):
    tokenizer = bert(library)
    tokenizer.normalizer = library.normalizers.Sequence([library.normalizers.BertNormalizer()])
    marks = library.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.post_processor = library.processors.Sequence([marks])
    assert tokenizer.encode("A").ids == [1, 3, 2]
    tokenizer.normalizer[0].lowercase = False
    tokenizer.post_processor[0].cls = ("c", 5)
    assert tokenizer.encode("A").ids == [5, 7, 2]
    tokenizer.normalizer[0] = library.normalizers.Lowercase()
    tokenizer.post_processor[0] = library.processors.ByteLevel()
    assert tokenizer.encode("A").ids == [3]


def test_an_encoding_is_not_changed_by_what_comes_later(library):
    tokenizer = bert(library)
    encoding = tokenizer.encode("A")
    tokenizer.normalizer.lowercase = False
    tokenizer.enable_padding(length=9)
    encoding.ids.clear()
    encoding.tokens.clear()
    assert (encoding.ids, encoding.tokens) == ([1, 3, 2], ["[CLS]", "a", "[SEP]"])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_copies_are_equal_and_separate(library, clone):
    tokenizer = bert(library)
    tokenizer.enable_truncation(4)
    encoding = tokenizer.encode("a b c")
    assert columns(clone(encoding)) == columns(encoding)
    for stage in (tokenizer.model, tokenizer.post_processor):
        assert json.loads(clone(stage).__getstate__()) == json.loads(stage.__getstate__())
    other = clone(tokenizer)
    assert other.to_str() == tokenizer.to_str()
    other.normalizer.lowercase = False
    assert (other.encode("A").ids, tokenizer.encode("A").ids) == ([1, 7, 2], [1, 3, 2])


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("tokenizer.encode(None)", TypeError),
        ("tokenizer.encode(['a'])", TypeError),
        ("tokenizer.encode('a\\ud800')", TypeError),
        ("tokenizer.encode('a', is_pretokenized=True)", TypeError),
        ("tokenizer.encode_batch('ab')", TypeError),
        ("tokenizer.encode_batch([None])", TypeError),
        ("tokenizer.encode_batch([('a', 'b', 'c')])", TypeError),
        ("tokenizer.decode('a')", TypeError),
        ("tokenizer.decode([1.0])", TypeError),
        ("tokenizer.decode([-1])", OverflowError),
        ("tokenizer.decode_batch([[2**32]])", OverflowError),
        ("tokenizer.id_to_token(-1)", OverflowError),
        ("tokenizer.token_to_id(1)", TypeError),
        ("tokenizer.add_tokens('ab')", TypeError),
        ("tokenizer.add_tokens([1])", TypeError),
        ("tokenizer.enable_truncation(-1)", OverflowError),
        ("tokenizer.enable_truncation(5, stride=4)", ValueError),
        ("tokenizer.enable_truncation(5, strategy='x')", ValueError),
        ("tokenizer.enable_padding(direction='x')", ValueError),
        ("tokenizer.encode('a').truncate(1, direction='x')", ValueError),
        ("tokenizer.encode('a').token_to_chars(-1)", OverflowError),
        ("tokenizer.post_process('a')", TypeError),
        ("tokenizer.normalizer = 1", TypeError),
        ("tokenizer.model = None", TypeError),
        ("tokenizer.model.unk_token = 1", TypeError),
        ("library.Tokenizer('tokenizer.json')", TypeError),
        ("library.Tokenizer.from_buffer(b'{')", ValueError),
        ("library.models.BPE({'a': 0})", ValueError),
        ("library.models.Unigram(None, 0)", ValueError),
        ("library.models.Unigram().nbest_size = -1", OverflowError),
        ("library.processors.TemplateProcessing('$C')", ValueError),
        ("library.processors.TemplateProcessing('$A x')", ValueError),
        ("library.processors.TemplateProcessing(pair='$A')", ValueError),
        ("library.processors.TemplateProcessing(1)", TypeError),
        ("library.processors.TemplateProcessing(special_tokens=[{'id': 'x'}])", ValueError),
        ("library.processors.BertProcessing('s', 'c')", TypeError),
        ("library.processors.Sequence([1])", TypeError),
        ("library.processors.Sequence([])[0]", IndexError),
    ],
)
def test_types_of_error(library, call, error):
    with pytest.raises(error):
        exec(call, {"library": library, "tokenizer": bert(library)})


def test_adding_a_special_token_marks_the_callers_own(library):
    tokens = [library.AddedToken("x"), library.AddedToken("y", normalized=True)]
    bert(library).add_special_tokens(tokens)
    assert [(token.special, token.normalized) for token in tokens] == [(True, False), (True, True)]


def test_trimming_sees_the_spaces_that_a_token_took_from_the_text(library):
    tokenizer = library.Tokenizer(library.models.Unigram([("?", 0.0), ("a", -1.0)], 0))
    tokenizer.post_processor = library.processors.ByteLevel(trim_offsets=True)
    tokenizer.add_tokens([library.AddedToken("<x>", lstrip=True)])
    assert tokenizer.encode("a  <x>").offsets == [(0, 1), (3, 6)]
    assert tokenizer.encode("a  b").offsets == [(0, 1), (3, 4)]


def test_a_stage_is_a_key_even_after_an_edit(library):
    tokenizer = bert(library)
    chain = library.normalizers.Sequence([tokenizer.normalizer])
    stages = [tokenizer.model, tokenizer.normalizer, tokenizer.post_processor, chain]
    places = {stage: place for place, stage in enumerate(stages)}
    stages[1].lowercase = False
    assert [places[stage] for stage in stages] == [0, 1, 2, 3]


def test_training_changes_the_model_that_the_caller_holds(library, tmp_path):
    model = library.models.BPE(unk_token="?")
    tokenizer = library.Tokenizer(model)
    (tmp_path / "text").write_bytes(b"abab\r\nab\n")
    trainer = library.trainers.BpeTrainer(vocab_size=6, special_tokens=["?"], show_progress=False)
    tokenizer.train([str(tmp_path / "text")], trainer)
    assert tokenizer.encode("ab\r\n?z").tokens == ["ab", "\r", "\n", "?", "?"]
    assert model.token_to_id("ab") == 5
    assert tokenizer.get_added_tokens_decoder()[0].special
    assert type(model.get_trainer()) is library.trainers.BpeTrainer


def test_an_error_in_a_batch_names_its_item():
    with pytest.raises(TypeError, match="item 1 of the batch: a text must be str, not NoneType"):
        bert(streamtok).encode_batch(["a", None])


def test_an_unknown_option_is_ignored_with_a_warning():
    with pytest.warns(UserWarning, match="BPE ignores unknown options: colour"):
        streamtok.models.BPE(colour="red")


def test_only_a_change_to_what_reads_text_compiles_again():
    tokenizer = bert(streamtok)
    engine = tokenizer._engine()
    assert tokenizer.engine == ("kernel" if kernel.AVAILABLE else "python")
    tokenizer.enable_truncation(5)
    tokenizer.post_processor = None
    bert(streamtok).normalizer.lowercase = False
    assert tokenizer._engine() is engine
    tokenizer.add_tokens(["new"])
    assert tokenizer._engine() is not engine


def test_use_does_not_change_a_pickle():
    for tokenizer in (bert(streamtok), streamtok.Tokenizer.from_str(bert(streamtok).to_str())):
        before = pickle.dumps(tokenizer)
        tokenizer.decode_batch([tokenizer.encode("a b").ids])
        assert pickle.dumps(tokenizer) == before


class Reverser:
    def normalize(self, text):
        text.map(lambda char: {"a": "c", "c": "a"}.get(char, char))


@pytest.mark.filterwarnings("ignore:.*Python")
def test_a_pickle_keeps_what_a_file_cannot():
    tokenizer = streamtok.Tokenizer(streamtok.models.WordLevel({"a": 0}))
    tokenizer.add_special_tokens(["<x>"])
    tokenizer.model = streamtok.models.Unigram([("c", 0.0), ("d", 0.0), ("e", 0.0)], alpha=0.5)
    tokenizer.normalizer = streamtok.normalizers.Normalizer.custom(Reverser())
    tokenizer.encode_special_tokens = True
    other = pickle.loads(pickle.dumps(tokenizer))
    assert (other.encode("a").tokens, other.engine) == (["c"], "python")
    assert (other.token_to_id("<x>"), other.model.alpha) == (1, 0.5)
    assert other.encode_special_tokens
    with pytest.raises(streamtok.StreamtokError, match="custom stage"):
        other.to_str()


def test_threads_may_encode_while_others_add_tokens():
    tokenizer = bert(streamtok)

    def work(number):
        tokenizer.add_tokens([f"<{number}>"])
        encodings = tokenizer.encode_batch([f"Ab <{number}> c"] * 20)
        return {(*encoding.tokens, encoding.ids[3]) for encoding in encodings}

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(40)))
    for number, result in enumerate(results):
        token = f"<{number}>"
        assert result == {("[CLS]", "a", "##b", token, "c", "[SEP]", tokenizer.token_to_id(token))}
    assert sorted(tokenizer.get_vocab().values()) == list(range(len(VOCAB) + 40))
