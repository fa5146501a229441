"""Format 2.0. The samples were saved, and the expected tokens found, by `tokenizers` 1.0.0."""

import json

import pytest
import tokenizers
from support.comparing import added, columns, letters
from support.material import FIXTURES, SEEDS, reference

from streamtok import Regex, StreamtokError, Tokenizer
from streamtok.text.pattern import Pattern
from streamtok.tokenizer.loaders.fancy_regex import to_oniguruma

FORMATS = FIXTURES / "formats"
ORIGINALS = {
    "byte-level.json": FORMATS / "tokenizer-1.0" / "byte-level.json",
    "metaspace.json": FORMATS / "tokenizer-1.0" / "metaspace.json",
    "poem-bpe.json": SEEDS[1],
}
TEXTS = ["", "the river's  song\n", " old</s>the 12 mills é", "سلام، دنیا"]


def load(**parts):
    return Tokenizer.from_str(json.dumps(letters(version="2.0", **parts)))


def metaspace(prepend, whitespace_match):
    options = {"prepend": prepend, "whitespace_match": whitespace_match}
    return {"type": "Metaspace", "replacement": "▁", **options}


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_sample_acts_like_the_file_that_it_was_saved_from(name):
    path = FORMATS / "tokenizer-2.0" / name
    assert json.loads(path.read_bytes())["version"] == "2.0"
    ours, original = Tokenizer.from_file(path), reference(ORIGINALS[name])
    for tokenizer in (ours, tokenizers.Tokenizer.from_buffer(ours._json_bytes())):
        for text in TEXTS:
            expected = original.encode(text, "the mill")
            assert columns(tokenizer.encode(text, "the mill")) == columns(expected)
            assert tokenizer.decode(expected.ids) == original.decode(expected.ids)


@pytest.mark.parametrize(
    ("rewriter", "expected"),
    [
        (metaspace("always", "only_space"), ["▁a▁▁b▁", "▁a<s>▁b<s>▁c", "▁a▁▁b"]),
        (metaspace("first", "only_space"), ["▁a▁▁b▁", "▁a<s>b<s>▁c", "▁a▁▁b"]),
        (metaspace("always", "any_unicode"), ["▁a▁b", "▁a<s>▁b<s>▁c", "▁a▁b"]),
        (metaspace("never", "any_unicode"), ["a▁b", "a<s>b<s>c", "▁a▁b"]),
        ({"type": "PrefixSpace"}, [" a  b ", " a<s> b<s> c", " ▁a ▁b"]),
    ],
)
def test_piece_normalizers(rewriter, expected):
    tokenizer = load(piece_normalizer=rewriter, added_tokens=[added("<s>")])
    encodings = tokenizer.encode_batch([" a  b ", "a<s>b<s> c", "▁a ▁b"])
    assert ["".join(encoding.tokens) for encoding in encodings] == expected


def test_a_prefix_space_goes_before_the_split_and_not_on_each_word():
    tokenizer = load(
        model=letters()["model"] | {"byte_level": True},
        piece_normalizer={"type": "PrefixSpace"},
        pre_tokenizer={"type": "Split", "pattern": {"String": "b"}},
    )
    encoding = tokenizer.encode("abc")
    assert encoding.tokens == ["Ġ", "a", "b", "c"]
    assert tokenizer.decode(encoding.ids) == " abc"


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"\p{N}{1,3}+", "1234567a", ["123", "456", "7"]),
        (r"(?:ab){1,2}+a", "ababab", ["ababa"]),
        (r"^a|b$", "ab\nab", ["a", "b"]),
        (r"(?m)^a|b$", "ab\nab", ["a", "b", "a", "b"]),
        (r"a.", "a\nab", ["ab"]),
        (r"(?s)a.", "a\nab", ["a\n", "ab"]),
        (r"(?P<n>a)b", "abc", ["ab"]),
        (r"\pL+", "ab 1", ["ab"]),
        (r"\w+", "a\u200cb c", ["a\u200cb", "c"]),
        (r"[\W]+", "a\u200cb, c", [", "]),
        (r"a{2}?", "aaab", ["aa"]),
        (r"a(?i)b|c", "aB C", ["aB", "C"]),
        (r"(?i:ss|k)", "ß SS K", ["SS", "K"]),
        (r"[[:alpha:]]+", "aéb", ["a", "b"]),
        (r"[[:^alpha:]]+", "aé1b", ["é1"]),
        (r"[]a]+", "b]ab", ["]a"]),
        (r"\xE9|\u{61}", "béab", ["é", "a"]),
        (r"\p{Script=Han}+", "a中中b", ["中中"]),
        (r"\d+|\h+", "12x ff", ["12", "ff"]),
        (r"[^\r\n\p{L}\p{N}]?+\p{L}+", " ab,c", [" ab", ",c"]),
    ],
)
def test_patterns_in_the_dialect_of_fancy_regex(pattern, text, matches):
    spans = Pattern.of(Regex(to_oniguruma(pattern))).find(text)
    assert [text[start:end] for start, end in spans] == matches


def test_what_format_1_cannot_express_is_refused():
    with pytest.raises(StreamtokError, match=r"piece_normalizer: format 1\.0 cannot express"):
        load(piece_normalizer=metaspace("first", "any_unicode"))
    pattern = {"Regex": {"pattern": "(?x)a b", "syntax": "fancy_regex"}}
    with pytest.raises(StreamtokError, match=r"pre_tokenizer: the pattern .* uses \(\?x\)"):
        load(pre_tokenizer={"type": "Split", "pattern": pattern})
