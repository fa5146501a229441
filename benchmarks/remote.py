"""What a job fetches from remote storage, and what latency costs it, on a loopback server.

    python benchmarks/remote.py [--s3]

`--s3` speaks S3 in place of plain HTTP. Run that where only loopback is up, as tests do.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus_forms import write_forms
from jobs import REPEATS
from material import CORPUS, ROOT, unpack_model
from tables import print_table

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


def fetched_bytes(scratch, tokenizer, s3):
    (scratch / "bucket").mkdir()
    forms = write_forms(["Parquet", "JSON Lines", "JSON Lines, zstd"], scratch / "bucket")
    with file_server(scratch) as server:
        for form, path in forms.items():
            job(server, [f"bucket/{path.name}"], tokenizer, s3)
            yield [form, f"{sum(server.sent) / path.stat().st_size:.2f}×", len(server.requests)]


def latency(tokenizer, s3):
    names = [f"{CORPUS.name}/{path.name}" for path in sorted(CORPUS.glob("*.parquet"))]
    seconds = {0: [], DELAY: []}
    with file_server(CORPUS.parent) as server:
        for server.delay in [*seconds] * min(REPEATS, 2):
            seconds[server.delay].append(job(server, names, tokenizer, s3))
    for delay, runs in seconds.items():
        yield [f"{delay * 1000:.0f} ms", f"{min(runs):.2f}", f"{min(runs) / min(seconds[0]):.2f}×"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s3", action="store_true")
    s3 = parser.parse_args().s3
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = unpack_model("llama3_1", Path(scratch))
        rows = fetched_bytes(Path(scratch), tokenizer, s3)
        print_table(["Input", "Fetched, of its size", "Requests"], rows)
        print_table(["Added to each request", "Seconds", "Ratio"], latency(tokenizer, s3))


if __name__ == "__main__":
    main()
