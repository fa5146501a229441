"""What a job fetches from remote storage, and what latency costs it, on a loopback server.

    python benchmarks/remote.py bytes latency [--s3]

`--s3` speaks S3 in place of plain HTTP. Run that where only loopback is up, as tests do.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from material import CORPUS, ROOT, row_groups, unpack_model

sys.path.append(str(ROOT / "tests"))
from support.file_server import file_server

DELAY = 0.05


def job(server, names, tokenizer, s3):
    """Return the seconds that a job with four workers takes."""
    environment = dict(os.environ)
    if s3:
        environment |= {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
        }
    inputs = [f"{'s3:/' if s3 else server.url}/{name}" for name in names]
    server.sent.clear()
    server.requests.clear()
    with tempfile.TemporaryDirectory() as output:
        options = ["--tokenizer", tokenizer, "--output", output, "--workers", "4", "--quiet"]
        words = [sys.executable, "-m", "streamtok", "encode", *inputs, *options]
        start = time.perf_counter()
        subprocess.run(words, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def write_forms(folder):
    groups = row_groups()
    with pq.ParquetWriter(folder / "a.parquet", groups[0].schema, compression="zstd") as writer:
        for group in groups:
            writer.write_table(group)
    for name in ("a.jsonl", "a.jsonl.zst"):
        with pa.output_stream(folder / name) as file:
            for group in groups:
                lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in group.to_pylist())
                file.write("".join(lines).encode())
    return sorted(folder.iterdir())


def fetched_bytes(scratch, tokenizer, s3):
    (scratch / "bucket").mkdir()
    with file_server(scratch) as server:
        for path in write_forms(scratch / "bucket"):
            job(server, [f"bucket/{path.name}"], tokenizer, s3)
            ratio = sum(server.sent) / path.stat().st_size
            print(f"{path.name}: fetched {ratio:.3f}x its size in {len(server.requests)} requests")


def latency(tokenizer, s3, rounds):
    names = [f"{CORPUS.name}/{path.name}" for path in sorted(CORPUS.glob("*.parquet"))]
    seconds = {0: [], DELAY: []}
    with file_server(CORPUS.parent) as server:
        for server.delay in [*seconds] * rounds:
            seconds[server.delay].append(job(server, names, tokenizer, s3))
    near, far = map(min, seconds.values())
    print(f"{near:.2f} s, and {far:.2f} s with {DELAY * 1000:.0f} ms a request: {far / near:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", choices=["bytes", "latency"])
    parser.add_argument("--s3", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = unpack_model("llama3_1", Path(scratch))
        if "bytes" in arguments.figures:
            fetched_bytes(Path(scratch), tokenizer, arguments.s3)
        if "latency" in arguments.figures:
            latency(tokenizer, arguments.s3, arguments.rounds)


if __name__ == "__main__":
    main()
