import json
import re

import pytest
from click.testing import CliRunner
from support.material import FIXTURES

import streamtok
from streamtok import StreamtokError, Tokenizer, models, pre_tokenizers
from streamtok.cli.compare import command
from streamtok.training.compare.measure import _by_name

SAMPLE = FIXTURES / "sample-tokenizer.json"
ROWS = [("en", "ab ab\nb"), ("<de>", "ü ab"), ("en", " a"), (None, "b"), ("<de>", "z")]


@pytest.fixture
def files(tmp_path):
    vocab = ["<unk>", "a", "b", "ab", "<0xC3>", "<0xBC>", "unused", "spare"]
    ids = {token: id for id, token in enumerate(vocab)}
    tokenizer = Tokenizer(models.BPE(ids, [("a", "b")], unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.enable_truncation(1)
    tokenizer.save(tmp_path / "small.json")
    lines = (json.dumps({"lang": lang, "text": text}) for lang, text in ROWS)
    (tmp_path / "rows.jsonl").write_text("\n".join(lines))
    return tmp_path / "small.json", tmp_path / "rows.jsonl"


def run(*words):
    words = [*map(str, words), "--quiet", "--workers=1"]
    return CliRunner().invoke(command, words, catch_exceptions=False).stdout


def test_the_figures(files):
    small, rows = files
    german, english, rest = json.loads(run(small, "--on", rows, "--by", "lang", "--json"))
    assert german == {
        "tokenizer": str(small),
        "group": "<de>",
        "documents": 2,
        "text_bytes": 6,
        "words": 3,
        "tokens": 4,
        "bytes_per_token": 1.5,
        "tokens_per_word": 4 / 3,
        "unknown_rate": 0.25,
        "byte_fallback_rate": 0.5,
        "vocab_size": 8,
        "vocab_used": 4,
        "vocab_used_share": 0.5,
        "relative_tokens": 1,
        "relative_cost": pytest.approx(1.5),
    }
    assert (english["words"], english["tokens"], english["relative_cost"]) == (4, 4, 1)
    assert (rest["group"], rest["documents"]) == (str(rows), 1)


def test_parallel_text_is_costed_by_its_tokens(files):
    with pytest.warns(UserWarning, match="number of documents"):
        shown = run(files[0], "--on", files[1], "--by", "lang", "--parallel", "--json")
    assert [each["relative_cost"] for each in json.loads(shown)] == [4, 4, 1]


def test_an_extension_is_set_against_the_first_tokenizer(tmp_path):
    cherokee, english = "ᎠᎡᎢ ᎣᎤᎥ " * 9, "The tide comes in."
    size, rows = Tokenizer.from_file(SAMPLE).get_vocab_size(), tmp_path / "rows.jsonl"
    extended = tmp_path / "extended.json"
    streamtok.train({"text": [cherokee]}, size + 30, extend=SAMPLE, output=extended, quiet=True)
    lines = (
        json.dumps({"lang": k, "text": v}) for k, v in {"chr": cherokee, "en": english}.items()
    )
    rows.write_text("\n".join(lines))
    words = SAMPLE, extended, "--on", rows, "--by", "lang"
    before, after, *on_english = json.loads(run(*words, "--json"))
    assert after["relative_tokens"] == after["tokens"] / before["tokens"] < 0.2
    assert [each["relative_tokens"] for each in on_english] == [1, 1]
    ratios = re.findall(r"\S+x ", run(*words))
    assert ratios == ["1.00x ", f"{after['relative_tokens']:.2f}x ", "1.00x ", "1.00x "]
    assert "Vs cheapest" in run(*words, "--parallel")


def test_dropped_characters_count_as_unknown(files):
    small, rows = files
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.enable_padding(length=50)
    tokenizer.save(small)
    found = json.loads(run(small, "--on", rows, "--by", "lang", "--json"))
    assert [(each["tokens"], each["unknown_rate"]) for each in found] == [
        (1, 2 / 3),
        (4, 0),
        (1, 0),
    ]


def test_no_secret_of_a_url_names_a_group():
    urls = [f"https://example.org/a.jsonl?token={token}" for token in ("one", "two")]
    names = ["https://example.org/a.jsonl", "https://example.org/a.jsonl (2)"]
    assert _by_name(urls, "text") == dict(zip(names, urls, strict=True))


def test_each_input_is_a_group(files):
    sayings = FIXTURES / "corpus" / "sayings.txt"
    found = json.loads(run(files[0], SAMPLE, "--on", files[1], "--on", sayings, "--json"))
    assert [each["group"] for each in found] == [str(files[1])] * 2 + [str(sayings)] * 2
    encodings = Tokenizer.from_file(SAMPLE).encode_batch(
        sayings.read_text().splitlines(), add_special_tokens=False
    )
    assert found[-1]["tokens"] == sum(map(len, encodings))


def test_the_table_and_the_page(files, tmp_path):
    page = tmp_path / "new" / "page.html"
    table = run(files[0], SAMPLE, "--on", files[1], "--by", "lang", "--html", page)
    assert "<de>: 2 documents" in table
    assert "Vs first" in table
    html = page.read_text("utf-8")
    assert "&lt;de&gt;" in html
    assert "<de>" not in html
    assert "ü<sup>2</sup>" in html
    assert "% unknown)" in html


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_mistyped_column_is_refused(files, inputs):
    on = ["--on", files[1], "--on", FIXTURES / "corpus" / "sayings.txt"][: 2 * inputs]
    with pytest.raises(StreamtokError, match="'language'"):
        run(files[0], *on, "--by", "language")


def test_a_second_input_without_its_flag_is_not_taken_for_a_tokenizer(files):
    words = [files[0], "--on", files[1], FIXTURES / "corpus" / "stories.parquet"]
    result = CliRunner().invoke(command, [*map(str, words)])
    assert result.exit_code == 2
    assert "repeat --on for each input" in result.output
