import copy
import inspect
import math
import pickle
import random

import pytest
import tokenizers
from support.training import as_json, assert_reference_agrees, made_up_texts

import streamtok

both_libraries = pytest.mark.parametrize("library", [streamtok, tokenizers])

LETTERS = ["aaabbc  ", "abcdé字  \n", "字🤗🤗xA \t\x1c\u3000", "aab"]
NORMALIZERS = [
    lambda n: None,
    lambda n: None,
    lambda n: n.Sequence([n.NFD(), n.Lowercase()]),
    lambda n: n.Strip(),
    lambda n: n.Prepend("x "),
    lambda n: n.ByteLevel(),
]
PRE_TOKENIZERS = [
    lambda p: None,
    lambda p: p.Whitespace(),
    lambda p: p.ByteLevel(),
    lambda p: p.Metaspace(prepend_scheme="first"),
    lambda p: p.Sequence([p.WhitespaceSplit(), p.Metaspace(prepend_scheme="first")]),
]


def trained(library, train, call=(), stages=(0, 1), added=(), **options):
    tokenizer = library.Tokenizer(library.models.BPE(unk_token="?"))
    tokenizer.normalizer = NORMALIZERS[stages[0]](library.normalizers)
    tokenizer.pre_tokenizer = PRE_TOKENIZERS[stages[1]](library.pre_tokenizers)
    tokenizer.add_tokens(list(added))
    trainer = library.trainers.ParityBpeTrainer(show_progress=False, **options)
    trainer.train_from_iterator(tokenizer, [iter(rows) for rows in train], **dict(call))
    return tokenizer


def random_case(rng):
    """Options under which the reference ends: see the tests of endless loops below."""
    languages = rng.choices(LETTERS, k=rng.randint(1, 4))

    def texts(most):
        return [
            ["".join(rng.choices(letters, k=rng.randrange(30))) for _ in range(rng.randrange(most))]
            for letters in languages
        ]

    def ratio():
        return rng.choices([0.5, 1, 1, 2.57], k=len(languages))

    choices = {
        "min_frequency": rng.randrange(5),
        "global_merges": rng.randrange(12),
        "total_symbols": True,
        "max_token_length": rng.randrange(7),
        "special_tokens": rng.choices(["<s>", "a", "ab", "aaa"], k=2),
        "initial_alphabet": rng.choices("zbq", k=2),
        "continuing_subword_prefix": "##",
        "end_of_word_suffix": "</w>",
        "added": ["bc"],
        "ratio": ratio(),
    }
    case = {name: value for name, value in choices.items() if rng.random() < 0.3}
    calls = {"dev_iterators": texts(5), "ratio": ratio()}
    case["call"] = {name: value for name, value in calls.items() if rng.random() < 0.4}
    case["train"] = [[*rows, ["ab", "c"]] for rows in texts(10)]
    case["stages"] = rng.randrange(len(NORMALIZERS)), rng.randrange(len(PRE_TOKENIZERS))
    case["num_merges"] = rng.randrange(80)
    if rng.random() < 0.5:
        # Only the first language may run out of pairs.
        for rows in case["train"][1:]:
            rows += made_up_texts(8, rng.random(), "abcdefghijklmnop") * 4
        case.pop("max_token_length", None)
        case |= {"variant": "window", "window_size": rng.randint(1, 9)}
        case["alpha"] = rng.choice([0.3, 1, 1.5, 2])
    return case


def assert_same(case):
    ours, theirs = (as_json(trained(library, **case)) for library in (streamtok, tokenizers))
    if case.keys() & {"continuing_subword_prefix", "end_of_word_suffix"}:
        for model in (ours["model"], theirs["model"]):  # the reference numbers these at random
            affixed = (token for token in model["vocab"] if len(token.strip("#</w>")) == 1)
            model["vocab"] |= dict.fromkeys(affixed)
    assert ours == theirs, case


@pytest.mark.usefixtures("either_engine")
def test_the_tokenizer_equals_the_references():
    for seed in range(150):
        assert_same(random_case(random.Random(seed)))


@pytest.mark.parametrize("limit", range(7))
def test_a_limited_alphabet_drops_characters_in_training_and_words_in_development(limit):
    # No two characters have the same count, where the reference would choose at random.
    train = [["axb ayb ayb aab ab aa"], ["azb azb azb bza bbbb bb"]]
    dev = [["ab ab ab"], ["azzzb ayb"]]
    assert_same({"train": train, "call": {"dev_iterators": dev}, "limit_alphabet": limit})


def test_a_small_language_gets_its_share_and_the_file_loads_in_the_reference():
    train = [made_up_texts(100), made_up_texts(3, letters="абвгдежзик")]
    dev = [made_up_texts(3, 1), made_up_texts(3, 1, letters="абвгдежзик")]
    fair = trained(streamtok, train, {"dev_iterators": dev}, num_merges=40, special_tokens=["?"])
    plain = trained(streamtok, train, num_merges=40)
    assert len(fair.encode(dev[1][0]).ids) < 0.8 * len(plain.encode(dev[1][0]).ids)
    assert_reference_agrees(fair, dev[0] + dev[1])


@pytest.mark.parametrize("options", [{"variant": "window", "alpha": 0.1}, {"ratio": [1, 1]}])
def test_it_ends_where_the_reference_loops_endlessly(options):
    tokenizer = trained(streamtok, [["abcdefghijklmnopqrstuvwxyz"], []], **options)
    assert len(tokenizer.encode("abcdefghijklmnopqrstuvwxyz").ids) == 1


@both_libraries
def test_any_model_is_replaced_and_not_changed(library):
    model = library.models.WordLevel({"a": 0}, "a")
    tokenizer = library.Tokenizer(model)
    library.trainers.ParityBpeTrainer(1, show_progress=False).train_from_iterator(
        tokenizer, [[" abc "]]
    )
    assert tokenizer.encode("abc").tokens == ["a", "bc"]
    assert model.token_to_id("bc") is None


def test_the_constructor_and_attributes_are_the_references_and_survive_pickling():
    ours, theirs = streamtok.trainers.ParityBpeTrainer, tokenizers.trainers.ParityBpeTrainer
    defaults = [
        [(name, p.default, p.kind) for name, p in inspect.signature(kind).parameters.items()]
        for kind in (ours, theirs)
    ]
    assert defaults[0] == defaults[1]
    values = (9, "window", 1, [1, 9], 2, 7, 3, False, ["<s>"], False, 50, ["z", "a"], "#", "$", 6)
    names = [name for name in dir(theirs) if name[0] != "_" and name != "train_from_iterator"]

    def state(trainer):
        return {name: repr(getattr(trainer, name)) for name in names}

    assert state(ours()) == state(theirs())
    for trainer in (pickle.loads(pickle.dumps(ours(*values))), copy.deepcopy(ours(*values))):
        assert state(trainer) == state(theirs(*values))
        assert "variant='window', ratio=[1.0, 9.0]" in repr(trainer)


@both_libraries
def test_attributes_are_checked_and_take_effect(library):
    trainer = library.trainers.ParityBpeTrainer(show_progress=False)
    for name, value, error in [
        ("variant", "window", AttributeError),
        ("ratio", [1.0], AttributeError),
        ("num_merges", -1, OverflowError),
        ("alpha", "2", TypeError),
        ("total_symbols", 1, TypeError),
        ("initial_alphabet", ["ab"], ValueError),
        ("special_tokens", [1], TypeError),
    ]:
        with pytest.raises(error):
            setattr(trainer, name, value)
    trainer.num_merges, trainer.special_tokens = 1, ["<s>"]
    tokenizer = library.Tokenizer(library.models.BPE())
    trainer.train_from_iterator(tokenizer, [["abc"]])
    assert tokenizer.get_vocab() == {"<s>": 0, "a": 1, "b": 2, "c": 3, "bc": 4}
    with pytest.raises(TypeError):
        tokenizer.train_from_iterator(["abc"], trainer)
    with pytest.raises(TypeError):
        trainer.train_from_iterator("tokenizer.json", [["abc"]])


@both_libraries
@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ({"variant": "other"}, ValueError, "Unknown variant"),
        ({"vocab_size": 9}, TypeError, "vocab_size"),
        ({"train": []}, ValueError, "must not be empty"),
        ({"train": [[1]]}, TypeError, "int"),
        ({"call": {"dev_iterators": []}}, ValueError, "dev_iterators length"),
        ({"ratio": []}, RuntimeError, "ratio length"),
        ({"call": {"ratio": [0]}}, RuntimeError, r"ratio\[0\]"),
        ({"ratio": [math.nan]}, RuntimeError, r"ratio\[0\]"),
        ({"variant": "window", "window_size": 0}, RuntimeError, "window_size"),
        ({"variant": "window", "alpha": math.inf}, RuntimeError, "alpha"),
    ],
)
def test_mistakes_raise_what_the_reference_raises(library, case, error, message):
    with pytest.raises(error, match=message):
        trained(library, **{"train": [["ab"]]} | case)
