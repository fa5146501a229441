"""`--html` never replaces a file that is not a page."""

import pytest
from click.testing import CliRunner
from support.jobs import encode, write_jsonl

from streamtok.cli import compare, stats


@pytest.mark.parametrize("command", [compare, stats])
def test_a_corpus_is_not_replaced(command, data, out, tokenizer_file):
    corpus = write_jsonl(data / "a.jsonl", ["a text"])
    before = corpus.read_bytes()
    encode(corpus, out)
    words = [out] if command is stats else [tokenizer_file, "--on", corpus]
    result = CliRunner().invoke(command.command, [*map(str, words), "--html", str(corpus)])
    assert "which is no page" in result.output
    assert corpus.read_bytes() == before
