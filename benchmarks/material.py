"""Where the benchmarks find tokenizers and text. CONTRIBUTING.md describes the folder."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("STREAMTOK_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"
KINDS = {"en": "English", "code": "Code", "multi": "Multilingual"}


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
