from hypothesis import given, settings
from hypothesis import strategies as st
from support.material import corpus_sample
from support.training import as_json, trained_by_both


@settings(max_examples=150)
@given(
    st.lists(st.text("aab  é\n🤗", max_size=30), max_size=8),
    st.integers(0, 20),
    st.integers(0, 3),
    st.lists(st.sampled_from(["<s>", "a"]), max_size=2, unique=True),
    st.sampled_from([None, "Whitespace", "ByteLevel"]),
)
def test_the_vocabulary_equals_the_references(texts, vocab_size, min_frequency, specials, split):
    options = {"vocab_size": vocab_size, "min_frequency": min_frequency, "special_tokens": specials}
    ours, theirs = trained_by_both("WordLevel", texts, split=split, **options)
    assert as_json(ours)["model"] == as_json(theirs)["model"]


def test_real_text_gives_the_references_file():
    options = {"vocab_size": 900, "special_tokens": ["<unk>"], "split": "ByteLevel"}
    ours, theirs = trained_by_both("WordLevel", corpus_sample(), **options)
    assert as_json(ours) == as_json(theirs)
