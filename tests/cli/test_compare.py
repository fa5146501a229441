import json

import pytest
from click.testing import CliRunner
from support.material import FIXTURES

from streamtok import StreamtokError, Tokenizer, models, pre_tokenizers
from streamtok.cli.compare import command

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
        "relative_cost": pytest.approx(1.5),
    }
    assert (english["words"], english["tokens"], english["relative_cost"]) == (4, 4, 1)
    assert (rest["group"], rest["documents"]) == (str(rows), 1)


def test_parallel_text_is_costed_by_its_tokens(files):
    with pytest.warns(UserWarning, match="number of documents"):
        shown = run(files[0], "--on", files[1], "--by", "lang", "--parallel", "--json")
    assert [each["relative_cost"] for each in json.loads(shown)] == [4, 4, 1]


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
    assert "1.50x" in table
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
