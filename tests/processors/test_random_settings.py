"""Random post-processors, truncation, padding and inputs give the reference's encodings."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.comparing import REFUSED, added, both, columns, numbered, outcome

WORDS = ["a", "b", "Ġa", "bĠ", "Ġ", "ĠĠaĠ", "<x>", "?"]
SPECIALS = {
    "s": {"id": "s", "ids": [50], "tokens": ["<s>"]},
    "two": {"id": "two", "ids": [51, 52], "tokens": ["Ġx", "y"]},
    "none": {"id": "none", "ids": [], "tokens": []},
}

flags = st.booleans()
directions = st.sampled_from(["Left", "Right"])


def items(kind, names):
    fields = {"id": st.sampled_from(names), "type_id": st.integers(0, 2)}
    return st.fixed_dictionaries({kind: st.fixed_dictionaries(fields)})


def templates(sequences):
    parts = st.tuples(*(items("Sequence", [name]) for name in sequences))
    extras = st.lists(items("SpecialToken", list(SPECIALS)), max_size=3)
    repeats = st.just([]) | st.lists(items("Sequence", ["A"]), max_size=1)
    return st.tuples(parts, extras, repeats).flatmap(
        lambda drawn: st.permutations([item for group in drawn for item in group])
    )


def stage(name, **fields):
    return st.fixed_dictionaries({"type": st.just(name), **fields})


markers = {"sep": st.just(["</s>", 60]), "cls": st.just(["<c>", 61])}
trimming = {"trim_offsets": flags, "add_prefix_space": flags}
steps = st.one_of(
    stage("BertProcessing", **markers),
    stage("RobertaProcessing", **markers, **trimming),
    stage("ByteLevel", **trimming),
    stage(
        "TemplateProcessing",
        single=templates("A"),
        pair=templates("AB"),
        special_tokens=st.just(SPECIALS),
    ),
)
processors = st.none() | steps | stage("Sequence", processors=st.lists(steps, max_size=3))
truncations = st.none() | st.fixed_dictionaries(
    {
        "max_length": st.integers(0, 9),
        "stride": st.sampled_from([0, 0, 1, 2]),
        "strategy": st.sampled_from(["LongestFirst", "LongestFirst", "OnlyFirst", "OnlySecond"]),
        "direction": directions,
    }
)
paddings = st.none() | st.fixed_dictionaries(
    {
        "strategy": st.just("BatchLongest") | st.fixed_dictionaries({"Fixed": st.integers(0, 12)}),
        "direction": directions,
        "pad_to_multiple_of": st.none() | st.integers(0, 4),
        "pad_id": st.just(70),
        "pad_type_id": st.integers(0, 3),
        "pad_token": st.just("<pad>"),
    }
)
documents = st.fixed_dictionaries(
    {
        "model": st.just({"type": "WordLevel", "vocab": numbered(*WORDS), "unk_token": "?"}),
        "added_tokens": st.just([added("<x>", lstrip=True, rstrip=True)]),
        "pre_tokenizer": st.just({"type": "WhitespaceSplit"}),
        "post_processor": processors,
        "truncation": truncations,
        "padding": paddings,
    }
)
word_lists = st.lists(st.sampled_from([*WORDS, "a b", ""]), max_size=5)
texts = word_lists.map(" ".join)


def batches(text):
    return st.lists(text | st.tuples(text, text), max_size=3)


def lookups(encoding):
    places = range(len(encoding) + 2)
    by_sequence = ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word")
    by_token = ("token_to_sequence", "token_to_chars", "token_to_word")
    return [
        [getattr(encoding, name)(at, side) for name in by_sequence for side in (0, 1)]
        + [getattr(encoding, name)(at) for name in by_token]
        for at in places
    ]


@settings(max_examples=400)
@given(documents, batches(texts), flags, st.sampled_from(["encode_batch", "encode_batch_fast"]))
def test_batches(document, batch, add_special_tokens, method):
    ours, theirs = (
        outcome(getattr(tokenizer, method), batch, add_special_tokens=add_special_tokens)
        for tokenizer in both(document)
    )
    assert ours == theirs


@settings(max_examples=80)
@given(documents, batches(word_lists), st.sampled_from(["encode_batch", "encode_batch_fast"]))
def test_pre_tokenized_batches(document, batch, method):
    ours, theirs = (
        outcome(getattr(tokenizer, method), batch, is_pretokenized=True)
        for tokenizer in both(document)
    )
    assert ours == theirs


@settings(max_examples=100)
@given(documents, texts, st.none() | texts)
def test_lookups(document, text, pair):
    ours, theirs = both(document)
    if outcome(theirs.encode, text, pair) != REFUSED:
        assert lookups(ours.encode(text, pair)) == lookups(theirs.encode(text, pair))


@settings(max_examples=100)
@given(documents, texts, st.none() | texts, flags)
def test_post_process(document, text, pair, add_special_tokens):
    def run(tokenizer, plain):
        parts = [plain.encode(part) for part in (text, pair) if part is not None]
        return tokenizer.post_process(*parts, add_special_tokens=add_special_tokens)

    plain = both({**document, "truncation": None, "padding": None, "post_processor": None})
    ours, theirs = (outcome(run, *both_) for both_ in zip(both(document), plain, strict=True))
    assert ours == theirs


@settings(max_examples=80)
@given(texts, texts, st.integers(0, 4), st.integers(0, 9), directions, flags)
def test_editing_an_encoding(first, second, max_length, length, direction, growing_offsets):
    def run(tokenizer):
        left, right = tokenizer.encode(first), tokenizer.encode(second)
        left.truncate(max_length, stride=max_length // 2, direction=direction.lower())
        left.set_sequence_id(0)
        right.set_sequence_id(1)
        merged = type(left).merge([left, right, left][: 2 + length % 2], growing_offsets)
        merged.pad(length, direction=direction.lower(), pad_id=9, pad_type_id=2, pad_token="p")
        return columns(merged)

    model = {"type": "WordLevel", "vocab": numbered(*WORDS), "unk_token": "?"}
    ours, theirs = map(run, both({"model": model, "pre_tokenizer": {"type": "Whitespace"}}))
    assert ours == theirs


@settings(max_examples=100)
@given(documents, st.lists(st.tuples(word_lists, st.none() | word_lists), max_size=4), flags)
def test_offsets_that_are_found_with_the_ids(document, inputs, is_pretokenized):
    """Reading one encoding's offsets makes the tokenizer find those of the next at once."""
    ours, theirs = both(document)
    for sides in inputs:
        args = [side if is_pretokenized or side is None else " ".join(side) for side in sides]
        expected = outcome(theirs.encode, *args, is_pretokenized)
        assert outcome(ours.encode, *args, is_pretokenized) == expected
