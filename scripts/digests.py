"""Prints a digest of each kind of result that the kernel computes, to compare between machines."""

import argparse
import hashlib
import json
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "benchmarks")]

from material import CORPUS, model_path  # noqa: E402
from support import reading  # noqa: E402

import streamtok  # noqa: E402
from streamtok.kernel import _native  # noqa: E402

PUBLISHED = ["gpt2", "llama3_1", "llama2", "bert-base-uncased", "xlm-roberta-base", "roberta-base"]
FIELDS = {"ids": "input_ids", "offsets": "offset_mapping", "word ids": "word_ids"}
Results = Iterator[tuple[str, object]]


def sample_texts() -> list[str]:
    """Real text, every byte at every place in a vector, and words too long for the short paths."""
    texts = reading.texts(ROOT / "fixtures" / "corpus" / "languages.jsonl")
    for path in [
        ROOT / "fixtures" / "corpus" / "stories.parquet",
        *sorted(CORPUS.glob("*.parquet")),
    ]:
        batch = next(pq.ParquetFile(path).iter_batches(20, columns=["text"]))
        texts += [text[:3000] for text in batch["text"].to_pylist() if text]
    rng = random.Random(0)
    parts = [
        *map(chr, range(256)),
        *"  \t\n雨の한🧭\u0301",
        "<s>",
        "<mask>",
        "[SEP]",
        "<|endoftext|>",
    ]
    texts += ["".join(rng.choices(parts, k=size)) for size in range(200)]
    return texts + ["".join(rng.choices(chars, k=40_000)) for chars in ("a", "ACGT")]


def outcome(function: Callable[[], object]) -> object:
    try:
        return function()
    except streamtok.StreamtokError as error:
        return str(error)


def content(column: pa.ChunkedArray) -> str:
    """A digest of a column of lists, which never become Python's: that is slow under emulation."""
    digest = hashlib.sha256()
    while not pa.types.is_integer(column.type):
        digest.update(pc.list_value_length(column).to_numpy().tobytes())
        column = pc.list_flatten(column)
    digest.update(column.fill_null(-1).to_numpy().tobytes())
    return digest.hexdigest()


def encoded(tokenizer: Any, texts: list[str]) -> dict[str, object]:
    table = pa.table({"text": texts})
    columns = {
        name: streamtok.encoder(tokenizer, fields=[field])(table)[field]
        for name, field in FIELDS.items()
    }
    decoded = streamtok.decoder(tokenizer)(pa.table({"input_ids": columns["ids"]}))["text"]
    results = {name: content(column) for name, column in columns.items()}
    return results | {"decoding": decoded.to_pylist()}


def tokenizers(texts: list[str]) -> Results:
    for path in [*sorted(ROOT.glob("fixtures/*.json")), *map(model_path, PUBLISHED)]:
        if not path.exists():
            continue
        tokenizer = streamtok.Tokenizer.from_file(str(path))
        if tokenizer.engine != "kernel":
            sys.exit(f"{path.name} does not run on the kernel")
        for name, result in encoded(tokenizer, texts).items():
            yield f"{path.name}: {name}", result


def random_pipelines(cases: Path) -> Results:
    if not cases.exists():
        from support.random_pipelines import random_case  # needs the reference

        cases.write_text(json.dumps([random_case(seed) for seed in range(20)]))

    def results(document: object, texts: list[str]) -> object:
        return encoded(streamtok.Tokenizer.from_str(json.dumps(document)), texts)

    for seed, case in enumerate(json.loads(cases.read_text())):
        yield f"random pipeline {seed}", outcome(partial(results, *case))


def readers(folder: Path) -> Results:
    makers = {"jsonl": reading.random_jsonl, "csv": reading.random_csv, "txt": reading.random_txt}
    for suffix, make in makers.items():
        path, traces = folder / f"a.{suffix}", []
        for seed in range(60):
            path.write_bytes(make(random.Random(seed)))
            traces.append(str(reading.trace(path)).replace(str(folder), ""))
        yield f"reading {suffix}", traces

    rng = random.Random(0)
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xec\xed\xef\xf0\xf3\xf4\xf5\xff"
    rows = [
        (b"a" * rng.randrange(100) + bytes([lead, second]) + b"\x80" * tails).rjust(64) + end
        for lead in edges
        for second in edges
        for tails in range(4)
        for end in (b"", b"a" * 40)
    ]
    (path := folder / "a.csv").write_bytes(b"\n".join([b"text", *rows]))
    yield "checking UTF-8", reading.read(path)[0]


def parquet_pages() -> Results:
    rng = np.random.default_rng(0)
    for pairs in (False, True):
        pages = []
        for bits in range(32):
            lengths = rng.integers(-1, 90, 20)
            values = rng.integers(-(2**bits), 2**bits, lengths.clip(0).sum() << pairs, np.int32)
            pages.append(bytes(_native.parquet.page(values, lengths, pairs, bool(bits % 2))))
        yield f"parquet pages of {'offsets' if pairs else 'ids'}", pages


def training(texts: list[str]) -> Results:
    models, trainers = streamtok.models, streamtok.trainers
    options = {"vocab_size": 2000, "special_tokens": ["<unk>"], "show_progress": False}
    for model, trainer in [
        (models.BPE(), trainers.BpeTrainer(**options)),
        (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**options)),
        (models.Unigram(), trainers.UnigramTrainer(**options, unk_token="<unk>")),
    ]:
        tokenizer = streamtok.Tokenizer(model)
        tokenizer.pre_tokenizer = streamtok.pre_tokenizers.Metaspace()
        tokenizer.train_from_iterator([text[:300] for text in texts], trainer)
        yield f"training {type(model).__name__}", tokenizer.to_str()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a file of random pipelines; made if missing")
    parser.add_argument("--portable", action="store_true", help="run no vector code")
    arguments = parser.parse_args()
    if arguments.portable:
        _native.limit_isa(_native.Isa.PORTABLE)
    warnings.simplefilter("ignore")  # random pipelines and files are odd on purpose
    texts = sample_texts()
    with tempfile.TemporaryDirectory() as folder:
        parts = readers(Path(folder)), parquet_pages(), training(texts), tokenizers(texts)
        for results in (*parts, random_pipelines(arguments.cases)):
            for name, result in results:
                print(hashlib.sha256(ascii(result).encode()).hexdigest()[:16], name, flush=True)


if __name__ == "__main__":
    main()
