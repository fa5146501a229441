"""Very long documents and lines take no more memory than they need."""

import json
import random
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.jobs import command, run
from support.kernels import needs_kernel
from support.reading import damaged, random_object, read, texts

from streamtok import kernel


@needs_kernel
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_long_documents_under_an_address_limit(data, out, tokenizer_file):
    import resource

    if "asan" in Path("/proc/self/maps").read_text():
        pytest.skip("ASan reserves terabytes")
    text = " the" * 5_000_000
    (data / "a.jsonl").write_text(json.dumps({"text": text}))
    (data / "b.csv").write_text(f'text\n"{text}"\n')
    words = command(
        data / "a.jsonl", out, tokenizer_file, str(data / "b.csv"), "--workers=2", "--format=arrow"
    )
    done = run(words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2))
    assert done.returncode == 0, done.stderr
    assert "2 rows, 10,000,000 tokens" in done.stdout + done.stderr


def test_a_buffer_keeps_its_bytes_as_it_grows(data, monkeypatch):
    monkeypatch.setattr("streamtok.resources.limits_addresses", lambda: True)
    text = random.Random(0).randbytes(1 << 16).hex() * 300
    (data / "a.txt").write_text(f"a\n{text}\nb")
    assert texts(data / "a.txt") == ["a", text, "b"]


@needs_kernel
@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        ('{"text": "a", "n": [', "[", "it is cut short"),
        ('{"text": "a", "n": [', "]}", "from byte 2,000,021 on"),
        ("[", "[]]", "it holds a list"),
    ],
)
def test_a_long_bad_line_is_not_built(start, end, cause, data):
    (data / "a.jsonl").write_text('{"text": "a"}\n' + start + "[1]," * 500_000 + end)
    tracemalloc.start()
    try:
        _, (problem,) = read(data / "a.jsonl")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert problem.startswith("line 2: ") and cause in problem
    assert peak < 15_000_000


@needs_kernel
def test_the_kernel_finds_the_faults_that_python_does():
    rng = random.Random(0)
    for _ in range(3000):
        line = damaged(rng, random_object(rng, {"text": "s"}).encode(), 0.5)
        line = line[: rng.choice([None, rng.randrange(len(line) + 1)])]
        padded = np.frombuffer(bytearray(line + bytes(kernel._native.read.SLACK)), np.uint8)
        fault = kernel._native.read.json_fault(padded, 0, len(line))
        try:
            json.JSONDecoder().decode(line.decode(errors="replace"))
        except ValueError:
            assert fault is not None, line
        else:
            assert fault is None, line
