"""Runs the manual's command for each well-known corpus, on made-up files of its shape."""

import gzip
import json
import re
import shlex
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from support.jobs import run, stored, stored_texts
from support.material import ROOT

ROW = re.compile(r"^\| ([^|]+) \| [^|]+ \| `streamtok (encode .*)` \|$", re.MULTILINE)
PAGES = "\n".join((ROOT / "docs" / name).read_text("utf-8") for name in ("jobs.md", "inputs.md"))
TABLE = PAGES.partition("| Corpus | Shape | Command |")[2].partition("\n\n")[0]
COMMANDS = {name: command.replace("\\|", "|") for name, command in ROW.findall(TABLE)}

TEXT = "The tide\nturned."
TITLED = f"Tides\n\n{TEXT}"


def parquet(**row):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist([row]), sink)
    return sink.getvalue().to_pybytes()


def gzipped(**row):
    return gzip.compress(json.dumps(row).encode() + b"\n")


def long_zstd(**row):
    options = zstandard.ZstdCompressionParameters(window_log=31)
    compressor = zstandard.ZstdCompressor(compression_params=options).compressobj()
    return compressor.compress(json.dumps(row).encode() + b"\n") + compressor.flush()


FILES = {
    "fineweb/data/CC-MAIN-2024-10/000_00000.parquet": parquet(text=TEXT, id="1", url="u", dump="d"),
    "c4/en/c4-train.00000-of-01024.json.gz": gzipped(text=TEXT, url="u"),
    "c4/en/c4-validation.00000-of-00008.json.gz": gzipped(text="held out", url="v"),
    "dolma/cc_en_head-0000.json.gz": gzipped(id="1", text=TEXT, source="cc", metadata={"url": "u"}),
    "the-stack/data/c/train-00000-of-00257.parquet": parquet(hexsha="9f", lang="C", content=TEXT),
    "wikipedia/20231101.en/train-00000-of-00041.parquet": parquet(id="1", title="Tides", text=TEXT),
    "reddit/RC_2020-01.zst": long_zstd(body=TEXT, subreddit="sea", edited=False),
    "reddit/RS_2020-01.zst": long_zstd(title="Tides", selftext=TEXT, media=None),
    "TinyStories-train.txt": f"{TEXT}\n<|endoftext|>\nThe end.\n<|endoftext|>\n".encode(),
    "repo/src/tide.py": TEXT.encode(),
    "repo/logo.png": b"\x89PNG",
}
# The texts, and some columns of the first row.
EXPECTED = {
    "FineWeb": ([TEXT], {"id": "1", "url": "u"}),
    "C4": ([TEXT], {"metadata": '{"url": "u"}'}),
    "Dolma": ([TEXT], {"source": "cc", "metadata.url": "u"}),
    "The Stack": ([TEXT], {"lang": "C"}),
    "Wikipedia": ([TITLED], {"id": "1"}),
    "Reddit comments": ([TEXT], {"subreddit": "sea"}),
    "Reddit submissions": ([TITLED], {"metadata": '{"media": null}'}),
    "TinyStories": ([TEXT, "The end."], {}),
    "A source tree": ([TEXT], {}),
}


def test_every_command_is_run():
    assert COMMANDS.keys() == EXPECTED.keys()


@pytest.mark.parametrize("corpus", EXPECTED)
def test_command(corpus, data, out, tokenizer_file, monkeypatch):
    monkeypatch.chdir(data)
    for name, content in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    options = ["--tokenizer", str(tokenizer_file), "--output", str(out), "--workers", "1"]
    done = run([sys.executable, "-m", "streamtok", *shlex.split(COMMANDS[corpus]), *options])
    assert done.returncode == 0, done.stderr
    texts, columns = EXPECTED[corpus]
    assert stored_texts(out) == texts
    assert stored(out).to_pylist()[0].items() >= columns.items()
