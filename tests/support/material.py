"""Where tests find tokenizers and text."""

import gzip
import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
SEEDS = [FIXTURES / "katakana-wordlevel-tokenizer.json", FIXTURES / "poem-bpe-tokenizer.json"]

# Published tokenizers and real corpora are under other licences, so they live beside the checkout.
SHARED = Path(os.environ.get("STREAMTOK_SHARED", ROOT.parent / "shared"))
MODELS = sorted((SHARED / "tokenizers" / "models").glob("*.json.gz"))
WILD = sorted((SHARED / "tokenizers" / "wild").glob("*.json"))
# The reference rejects these. Each has the cause that our error must name.
MALFORMED = {
    "fuse_bpe_no_merges_key.json": '"merges" is missing',
    "music_abc_split_string.json": "is not two tokens",
    "ortx_added_tokens.json": '"merges" must be a list',
}
LOADABLE = [path for path in (*SEEDS, *WILD, *MODELS) if path.name not in MALFORMED]


def missing(what):
    """Skip a test that lacks something. CI must have everything, so there the test fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}")


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        missing(f"{relative} in the folder of test material (see CONTRIBUTING.md)")
    return path


def model_path(name):
    return shared(f"tokenizers/models/{name}.json.gz")


def read_text(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if str(path).endswith(".gz") else data).decode()


def reference(path):
    import tokenizers

    return tokenizers.Tokenizer.from_str(read_text(path))


@cache
def corpus_sample(rows=20, chars=2000):
    """The start of the first `rows` documents of each kind of text."""
    import pyarrow.parquet as pq

    texts = []
    for name in ("en-00", "code", "multi"):
        file = pq.ParquetFile(shared(f"corpus/{name}.parquet"))
        batch = next(file.iter_batches(rows, columns=["text"]))
        texts += [text[:chars] for text in batch["text"].to_pylist()]
    return texts
