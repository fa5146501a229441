"""What a job fetches from remote storage, and what latency costs it, on a loopback server.

    python benchmarks/remote.py [--s3] [--clients]

It uses four workers, and the server counts and delays requests. Times are the better of two.

`--s3` speaks S3 in place of plain HTTP. `--clients` sets streamtok's downloads and uploads on S3
against those of s3fs and obstore. Both run only where nothing but loopback is up, as tests do:

    unshare -rn sh -c 'ip link set lo up && python benchmarks/remote.py --clients'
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
from remote_clients import compare_clients
from tables import print_table

sys.path.append(str(ROOT / "tests"))
from support.file_server import file_server
from support.loopback import MADE_UP_AWS, interfaces_up

DELAY = 0.05


def job(server, names, tokenizer, s3):
    """Return the seconds that a job with four workers takes."""
    environment = dict(os.environ, AWS_ENDPOINT_URL=server.url)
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
    parser.add_argument("--clients", action="store_true")
    arguments = parser.parse_args()
    if (s3 := arguments.s3) or arguments.clients:
        if interfaces_up() != ["lo"]:
            parser.error("S3 clients contact outside addresses: run this with loopback alone")
        os.environ.update(MADE_UP_AWS)
    if arguments.clients:
        return compare_clients(DELAY)
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = unpack_model("llama3_1", Path(scratch))
        rows = fetched_bytes(Path(scratch), tokenizer, s3)
        print_table(["Input", "Fetched, of its size", "Requests"], rows)
        print_table(["Added to each request", "Seconds", "Ratio"], latency(tokenizer, s3))


if __name__ == "__main__":
    main()
