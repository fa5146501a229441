"""Corpora, a tokenizer and processes for the tests of jobs."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from streamtok import Tokenizer, encode_files
from streamtok.storage.folder import locate

BOS, EOS = "<s>", "</s>"
WORDS = ["the", "ferry", "left", "at", "six,", "naïve", "雨", "007", '"so"', "tide;", "🧭"]


@cache
def byte_reference(template=None):
    """A tokenizer that loses no byte, so that equal ids mean equal text."""
    import tokenizers as hf

    alphabet = sorted(hf.pre_tokenizers.ByteLevel.alphabet())
    vocab = {token: id for id, token in enumerate([*alphabet, "th", "the", "Ġthe"])}
    tokenizer = hf.Tokenizer(hf.models.BPE(vocab, [("t", "h"), ("th", "e"), ("Ġ", "the")]))
    tokenizer.pre_tokenizer = hf.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = hf.decoders.ByteLevel()
    tokenizer.add_special_tokens([BOS, EOS])
    if template:
        specials = [(token, tokenizer.token_to_id(token)) for token in (BOS, EOS)]
        tokenizer.post_processor = hf.processors.TemplateProcessing(template, None, specials)
    return tokenizer


def byte_tokenizer(template=None):
    return Tokenizer.from_str(byte_reference(template).to_str())


def model_folder(folder, template=None, **config):
    """Save the byte tokenizer as a model's folder. By default its config names the EOS."""
    Path(folder).mkdir(exist_ok=True)
    byte_reference(template).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": EOS} | config))
    return folder


def ids_of(texts):
    return [None if text is None else byte_reference().encode(text).ids for text in texts]


def documents(count, seed=0, words=20):
    """Texts that all differ, and tell their seed and position."""
    rng = random.Random(seed)
    return [
        " ".join([f"{seed}/{at}", *rng.choices(WORDS, k=rng.randint(1, words))])
        for at in range(count)
    ]


def write_parquet(path, texts, columns=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"text": texts, **(columns or {})}), path, **options)
    return path


def write_jsonl(path, texts):
    with pa.output_stream(path) as file:
        for at, text in enumerate(texts):
            file.write(json.dumps({"text": text, "at": at}).encode() + b"\n")
    return path


def mixed_corpus(folder, rows=400):
    """Write an input for each way of dividing one, and return the texts in reading order."""
    texts = [documents(rows, seed) for seed in range(4)]
    write_parquet(folder / "a.parquet", texts[0], row_group_size=rows // 10)
    write_parquet(folder / "b.parquet", texts[1])
    write_jsonl(folder / "c.jsonl", texts[2])
    write_jsonl(folder / "d.jsonl.gz", texts[3])
    return [text for part in texts for text in part]


def encode(inputs, output, **options):
    """Run a job with the byte tokenizer, which names no EOS, so a stream gets none unasked."""
    is_stream = options.get("pack") or options.get("format", "arrow") not in (
        "parquet",
        "arrow",
        "datasets",
    )
    if is_stream and not options.get("chat"):
        options.setdefault("eos", "none")
    return encode_files(inputs, output, **{"tokenizer": byte_tokenizer(), "workers": 1} | options)


def stored(output):
    """The rows of a folder of parquet shards, in the order of the shards' names."""
    return pa.concat_tables(pq.ParquetFile(path).read() for path in shard_paths(output))


def stored_texts(output):
    rows = stored(output)["input_ids"].to_pylist()
    return [None if ids is None else byte_reference().decode(ids) for ids in rows]


def shard_paths(output):
    return sorted(Path(output).glob("[!.]*"))


def contents(output):
    """The bytes of each file that a reader of the folder or URL sees."""
    fs, root = locate(output)
    fs.invalidate_cache()
    names = {path.rpartition("/")[2]: path for path in fs.ls(root, detail=False)}
    return {name: fs.cat_file(path) for name, path in names.items() if name != ".streamtok"}


def manifest_of(output):
    """The manifest without its record of the runs, which alone tells how the work was divided."""
    manifest = json.loads((Path(output) / ".streamtok" / "manifest.json").read_text())
    manifest.pop("runs", None)
    return manifest


def recorded(output):
    """The number of shards that runs have recorded so far."""
    fs, root = locate(output)
    fs.invalidate_cache()
    with suppress(FileNotFoundError):
        return len(fs.ls(f"{root}/.streamtok/shards"))
    return 0


def command(inputs, output, tokenizer, *options):
    words = [inputs, "--tokenizer", tokenizer, "--output", output, *options]
    return [sys.executable, "-m", "streamtok", "encode", *map(str, words)]


def run(words, **options):
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


@contextmanager
def started(words):
    """Run a command in a process group of its own, which does not outlive the block."""
    with subprocess.Popen(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs inherit SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, process=None, seconds=120):
    """Wait for the condition, or for the process to end."""
    deadline = time.monotonic() + seconds
    while process is None or process.poll() is None:
        asked = time.monotonic()
        if condition():
            return
        assert asked < deadline, "the condition never came true"
        # Asking can be slow, and must leave the cores to the work that it waits for.
        time.sleep(min(max(0.002, 3 * (time.monotonic() - asked)), 0.1))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_at_random_points(words, output, expected, shards, seed, kills=3):
    """SIGKILL a job again and again on its way to `shards` records. No wrong file may ever show."""
    rng = random.Random(seed)
    interrupted = 0
    for point in sorted(rng.sample(range(1, shards * 9 // 10), kills)):
        with started([*words, "--workers", str(rng.randint(1, 3))]) as process:
            wait_until(lambda point=point: recorded(output) >= point, process)
            time.sleep(rng.random() / 200)
        assert process.returncode in (0, -signal.SIGKILL)
        interrupted += process.returncode != 0
        assert contents(output).items() <= expected.items()
    assert interrupted
