"""What normalizers and pre-tokenizers share: construction, attributes, JSON and pickling."""

import copy
import pickle
import random

import pytest
import tokenizers
from support import random_stages
from support.charsmap import charsmap
from support.comparing import LIBRARIES, REFUSED, both, letters, outcome
from support.random_text import random_alphabet
from support.stages import load, state

import streamtok
from streamtok import normalizers, pre_tokenizers
from streamtok.errors import TokenizerError

both_libraries = pytest.mark.parametrize("library", LIBRARIES, ids=lambda lib: lib.__name__)

BERT = {"clean_text": True, "handle_chinese_chars": False, "lowercase": True}
PACKAGES = {"normalizer": "normalizers", "pre_tokenizer": "pre_tokenizers"}
ARGUMENTS = {
    "CharDelimiterSplit": ("-",),
    "Precompiled": (charsmap({"a": "b"}),),
    "Replace": ("a", "b"),
    "Sequence": ([],),
    "Split": ("a", "merged_with_next"),
}
STAGES = [
    (package, name)
    for package in PACKAGES.values()
    for name, kind in vars(getattr(tokenizers, package)).items()
    if isinstance(kind, type) and name not in ("Normalizer", "PreTokenizer")
]
VALUES = [True, False, None, 3, -1, 1.5, "", "_", "ab", "never", "merged_with_previous", "Removed"]


def make(library, package, name):
    return getattr(getattr(library, package), name)(*ARGUMENTS.get(name, ()))


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize(("package", "name"), STAGES)
def test_defaults_and_names_are_the_references(package, name):
    ours, theirs = (make(library, package, name) for library in LIBRARIES)
    assert ours.__getstate__() == theirs.__getstate__()
    assert public(ours) >= public(theirs)


@pytest.mark.parametrize(("package", "name"), STAGES)
def test_attributes_take_and_refuse_what_the_references_do(package, name):
    def after_setting(stage, attribute, value):
        try:
            setattr(stage, attribute, value)
        except (TypeError, ValueError, OverflowError) as error:
            return next(k for k in (TypeError, ValueError, OverflowError) if isinstance(error, k))
        return getattr(stage, attribute), state(stage)

    ours, theirs = (make(library, package, name) for library in LIBRARIES)
    for attribute in public(theirs) - {"pattern"}:
        # A length of False is 0, which the reference takes and then panics on.
        for value in VALUES[2:] if attribute == "length" else VALUES:
            if not callable(getattr(theirs, attribute)):
                expected = after_setting(theirs, attribute, value)
                assert after_setting(ours, attribute, value) == expected, (attribute, value)
    assert state(ours) == state(theirs)


@pytest.mark.parametrize(
    ("role", "key", "maker"),
    [
        ("normalizer", "normalizers", random_stages.random_normalizer),
        ("pre_tokenizer", "pretokenizers", random_stages.random_pre_tokenizer),
    ],
)
def test_saving_pickling_and_copying_change_nothing(role, key, maker):
    rng = random.Random(0)
    for _ in range(60):
        steps = [maker(rng, random_alphabet(rng)) for _ in range(3)]
        nested = random_stages.chained(key, [steps[0], random_stages.chained(key, steps[1:])])
        for saved in (steps[0], nested):
            stage = load(streamtok, role, saved)
            assert stage.to_json() == state(load(tokenizers, role, saved)) == saved
            for clone in (pickle.loads(pickle.dumps(stage)), copy.deepcopy(stage)):
                assert (type(clone), clone, clone.to_json()) == (type(stage), stage, saved)


@pytest.mark.parametrize(
    ("role", "saved"),
    [
        ("normalizer", BERT),
        ("normalizer", {"type": "Bert", **BERT}),
        ("normalizer", {"strip_left": True, "strip_right": False}),
        ("normalizer", {"normalizers": [{"prepend": "a"}, {"type": "NFC", "extra": 1}]}),
        ("normalizer", {"pattern": {"Regex": "a+"}, "content": ""}),
        ("normalizer", {"type": "Other", "prepend": "a"}),
        ("normalizer", {"type": "Strip", "left": True, "right": True}),
        ("normalizer", {"type": "nfc"}),
        ("normalizer", {}),
        ("pre_tokenizer", {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": False}),
        ("pre_tokenizer", {"add_prefix_space": True, "trim_offsets": False}),
        ("pre_tokenizer", {"type": "Metaspace", "replacement": "_", "str_rep": "▁"}),
        ("pre_tokenizer", {"type": "Metaspace", "replacement": "_", "add_prefix_space": True}),
        ("pre_tokenizer", {"type": "Metaspace", "replacement": "_", "add_prefix_space": False}),
        ("pre_tokenizer", {"type": "Metaspace", "replacement": "_", "split": None}),
        ("pre_tokenizer", {"type": "Punctuation"}),
        ("pre_tokenizer", {"type": "Punctuation", "behavior": "isolated"}),
        ("pre_tokenizer", {"type": "FixedLength"}),
        ("pre_tokenizer", {"type": "Delimiter", "delimiter": "-"}),
        ("pre_tokenizer", {"type": "Digits"}),
    ],
)
def test_old_and_partial_spellings_load_where_the_reference_loads_them(role, saved):
    ours, theirs = (outcome(load, library, role, saved) for library in LIBRARIES)
    assert ours is REFUSED if theirs is REFUSED else state(ours) == state(theirs)


@pytest.mark.parametrize(
    ("role", "saved", "message"),
    [
        ("normalizer", {"type": "Upper"}, "type 'Upper' is unknown; use one of .*NFC"),
        ("normalizer", {"type": ["NFC"]}, "is unknown"),
        ("normalizer", {"type": "Sequence", "normalizers": [3]}, "must be an object"),
        ("normalizer", {"type": "Prepend"}, 'in Prepend, the field "prepend" is missing'),
        ("normalizer", {"type": "Replace", "pattern": {}, "content": ""}, "a pattern must be"),
        ("normalizer", {"type": "Precompiled", "precompiled_charsmap": None}, "must be a string"),
        ("normalizer", {"type": "Precompiled", "precompiled_charsmap": "é"}, "not base64"),
        ("normalizer", {"type": "Precompiled", "precompiled_charsmap": "////fw=="}, "cut off"),
        ("pre_tokenizer", {}, '"type" is missing'),
        ("pre_tokenizer", {"type": "FixedLength", "length": 0}, "at least 1"),
        ("pre_tokenizer", {"type": "CharDelimiterSplit", "delimiter": "ab"}, "one character"),
        ("pre_tokenizer", {"type": "Digits", "individual_digits": 1}, "true or false"),
        (
            "pre_tokenizer",
            {"type": "Metaspace", "replacement": "_", "add_prefix_space": False},
            'set "prepend_scheme" to "never"',
        ),
    ],
)
def test_wrong_json_names_the_cause(role, saved, message):
    with pytest.raises(TokenizerError, match=message):
        load(streamtok, role, saved)


def test_nesting_is_limited():
    def nested(depth):
        saved = {"type": "Lowercase"}
        for _ in range(depth):
            saved = {"type": "Sequence", "normalizers": [saved]}
        return load(streamtok, "normalizer", saved)

    assert pickle.loads(pickle.dumps(nested(64))).normalize_str("A") == "a"
    for depth in (65, 100_000):
        with pytest.raises(TokenizerError, match="nested over 64 deep"):
            nested(depth)


@both_libraries
def test_sequence_flattens_and_shares_its_stages(library):
    stages = library.normalizers
    prepend = stages.Prepend("a")
    sequence = stages.Sequence([stages.Sequence([stages.NFD(), prepend]), stages.Lowercase()])
    prepend.prepend = "B"
    assert (len(sequence), sequence.normalize_str("C")) == (3, "bc")
    sequence[2] = stages.Strip()
    assert [type(stage).__name__ for stage in sequence] == ["NFD", "Prepend", "Strip"]
    with pytest.raises(IndexError):
        sequence[3] = prepend
    with pytest.raises(TypeError):
        stages.Sequence([library.pre_tokenizers.Whitespace()])
    with pytest.raises(Exception, match=r"(?i)sequence"):
        sequence[0] = stages.Sequence([])


def test_a_tokenizer_notices_changes_inside_a_sequence():
    steps = [{"type": "NFC"}, {"type": "Prepend", "prepend": "a"}]
    for tokenizer in both(letters(normalizer=random_stages.chained("normalizers", steps))):
        library = streamtok if isinstance(tokenizer, streamtok.Tokenizer) else tokenizers
        assert tokenizer.encode("C").tokens == ["a", "?"]
        tokenizer.normalizer[0] = library.normalizers.Lowercase()
        assert tokenizer.encode("C").tokens == ["a", "c"]
        tokenizer.normalizer[1].prepend = "b"
        assert tokenizer.encode("C").tokens == ["b", "c"]


@both_libraries
def test_state_can_be_set(library):
    strip = library.normalizers.Strip()
    strip.__setstate__(library.normalizers.Strip(left=False).__getstate__())
    assert strip.normalize_str(" a ") == " a"


class Shout:
    def normalize(self, text):
        text.uppercase()

    def pre_tokenize(self, pieces):
        pieces.split(lambda _, piece: [piece[:1], piece[1:]])


@both_libraries
def test_custom_stages(library):
    stages = library.normalizers
    normalizer = stages.Sequence([stages.Strip(), stages.Normalizer.custom(Shout())])
    assert normalizer.normalize_str(" ß ") == "SS"
    splitter = library.pre_tokenizers.PreTokenizer.custom(Shout())
    assert splitter.pre_tokenize_str("abc") == [("a", (0, 1)), ("bc", (1, 3))]


def test_custom_stages_pickle_but_have_no_json():
    custom = normalizers.Normalizer.custom(Shout())
    sequence = normalizers.Sequence([custom])
    assert pickle.loads(pickle.dumps(sequence)).normalize_str("a") == "A"
    assert repr(sequence) == "Sequence(normalizers=[Custom(Shout)])"
    assert normalizers.NFC() != custom
    assert normalizers.NFC() != sequence
    with pytest.raises(TokenizerError, match="custom stage Shout"):
        sequence.to_json()


def test_a_pattern_can_be_read_but_not_set():
    split = pre_tokenizers.Split(streamtok.Regex("a+"), "removed")
    assert split.pattern == streamtok.Regex("a+")
    with pytest.raises(AttributeError):
        split.pattern = "b"


def test_stages_of_different_families_differ():
    assert normalizers.Sequence([]) != pre_tokenizers.Sequence([])


@both_libraries
def test_a_str_is_refused_where_an_aligned_text_is_needed(library):
    with pytest.raises(TypeError):
        library.normalizers.NFC().normalize("a")
    with pytest.raises(TypeError):
        library.pre_tokenizers.Whitespace().pre_tokenize("a")
