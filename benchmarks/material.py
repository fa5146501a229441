"""Where the benchmarks find tokenizers and text. CONTRIBUTING.md describes the folder."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("STREAMTOK_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"
KINDS = {"en": "English", "code": "Code", "multi": "Multilingual"}
# `run.py --quick` sets this, to try each script on few cases.
QUICK = "STREAMTOK_QUICK" in os.environ


def model_path(name: str) -> Path:
    return SHARED / "tokenizers" / "models" / f"{name}.json.gz"


def model_text(name: str) -> str:
    return gzip.decompress(model_path(name).read_bytes()).decode()


def unpack_model(name: str, folder: Path) -> Path:
    """Write the tokenizer as plain JSON, which every peer reads."""
    path = folder / f"{name}.json"
    path.write_text(model_text(name), encoding="utf-8")
    return path


def row_groups(kind: str = "") -> list[pa.Table]:
    """The text column of one kind of corpus, or of all, a row group at a time."""
    files = [pq.ParquetFile(path) for path in sorted(CORPUS.glob(f"{kind}*.parquet"))]
    return [
        file.read_row_group(group, columns=["text"]).combine_chunks()
        for file in files
        for group in range(file.num_row_groups)
    ]


def write_sample(folder: Path, every: int) -> Path:
    """Write every n-th row of the corpus, in files and row groups like its own."""
    folder.mkdir(parents=True)
    for path in CORPUS.glob("*.parquet"):
        file = pq.ParquetFile(path)
        with pq.ParquetWriter(folder / path.name, file.schema_arrow, compression="zstd") as writer:
            for group in map(file.read_row_group, range(file.num_row_groups)):
                writer.write_table(group.take(list(range(0, len(group), every))))
    return folder


def megabytes(corpus: Path) -> float:
    """The size of the text in a parquet file, or in a folder of them."""
    texts = pq.read_table(corpus, columns=["text"])["text"]
    return pc.sum(pc.binary_length(texts)).as_py() / 1e6
