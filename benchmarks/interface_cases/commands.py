"""Cases for jobs, readers and training, as functions and as commands, on a small and a large input.

Their peers are timed by jobs.py, formats.py, windows.py and train.py.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import material
import pyarrow as pa
import pyarrow.parquet as pq

import streamtok

from .timing import Case

MODEL = "gpt2"
VOCABULARY, PRUNED = 1000, 20_000
FORMAT = {"format": "megatron", "eos": "<|endoftext|>"}


class Corpus(NamedTuple):
    """A parquet file, and the finished job that has encoded it."""

    title: str
    file: Path
    job: Path
    tokenizer: str
    rows: int
    first_text: str
    first_ids: list[int]  # the reference's, with the EOS

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.job.parent), "out")


def _corpora(inputs):
    """Yield a corpus of a hundred documents, and one of all the `english` ones."""
    text, path, reference = inputs.english[0], inputs.path(MODEL), inputs.reference(MODEL)
    ids = [*reference.encode(text).ids, reference.token_to_id(FORMAT["eos"])]
    for rows in (100, len(inputs.english)):
        file, job = inputs.folder / f"{rows}.parquet", inputs.folder / f"{rows}-job"
        pq.write_table(pa.table({"text": inputs.english[:rows]}), file)
        corpus = Corpus(f"{material.megabytes(file):.2g} MB", file, job, path, rows, text, ids)
        _command(*_encoding(corpus, job))  # in another process, which leaves this one's caches cold
        yield corpus


def _encoding(corpus, output):
    """Return the arguments of `streamtok encode`."""
    options = "--format", FORMAT["format"], "--eos", FORMAT["eos"], "--output", output
    return "encode", corpus.file, "--tokenizer", corpus.tokenizer, *options


def _command(*words):
    """Run `streamtok` with these arguments, and return what it printed."""
    command = [sys.executable, "-m", "streamtok", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def _case(corpus, title, call, is_right):
    """Return the case of one call, in wall time. `call` and `is_right` take a new output path."""

    def prepare():
        output = corpus.new_folder()
        return lambda: (call(output), output)

    def view(result):
        assert is_right(*result), title
        return ()

    return Case(title, corpus.title, 1, prepare, {}, view, time.perf_counter)


def _holds(corpus, _, output):
    """Tell whether a job's folder has all the corpus's rows, and the first one right."""
    tokens = streamtok.open_tokens(output)
    return len(tokens) == corpus.rows and tokens[0].tolist() == corpus.first_ids


def _has_all_rows(corpus, _, output):
    return len(streamtok.open_tokens(output)) == corpus.rows


def _has_size(size, tokenizer, output):
    """Tell whether the tokenizer that was returned, or else written, has this many tokens."""
    if not isinstance(tokenizer, streamtok.Tokenizer):
        tokenizer = streamtok.Tokenizer.from_file(f"{output}.json")
    return tokenizer.get_vocab_size() == size


def _functions(corpus):
    """Yield the cases of the functions on one corpus."""
    file, job, path, case = corpus.file, corpus.job, corpus.tokenizer, partial(_case, corpus)
    holds, quiet = partial(_holds, corpus), {"quiet": True}

    def run(output):
        pipeline = streamtok.Pipeline(
            streamtok.encoder(path, eos=FORMAT["eos"], fields="input_ids")
        )
        return pipeline.run(file, output, format=FORMAT["format"])

    def streamed(_):
        encoder = streamtok.encoder(path, eos=FORMAT["eos"], fields="input_ids")
        return [row["input_ids"] for row in streamtok.Pipeline(encoder).stream(file, seed=None)]

    def is_streamed(rows, _):
        return len(rows) == corpus.rows and rows[0].tolist() == corpus.first_ids

    def fed(_):
        trainer = streamtok.StreamingBpeTrainer()
        for batch in pq.ParquetFile(file).iter_batches(1000):
            trainer.feed(batch)
        return trainer.build(VOCABULARY)

    def first_window(_):
        return streamtok.windows(job, 16, seed=None)[0]["input_ids"].tolist()

    yield case(
        "`encode_files`", partial(streamtok.encode_files, file, tokenizer=path, **FORMAT), holds
    )
    yield case("`Pipeline.run`", run, holds)
    yield case("`Pipeline.stream`", streamed, is_streamed)
    mix = partial(streamtok.mix, {job: 1}, seed=1)
    yield case("`mix`", mix, partial(_has_all_rows, corpus))
    yield case("`verify`", lambda _: streamtok.verify(job), lambda result, _: result)
    total = streamtok.open_tokens(job).total
    tokens = total - corpus.rows  # without each row's EOS
    count = partial(streamtok.count, file, tokenizer=path)
    yield case("`count`", lambda _: count(), lambda counts, _: counts["tokens"] == tokens)
    yield case(
        "`compare`",
        lambda _: streamtok.compare(path, file).figures[0].tokens,
        lambda found, _: found == tokens,
    )
    yield case("`stats`", lambda _: streamtok.stats(job), lambda found, _: found.tokens == total)
    yield case(
        "`open_tokens`, then a row",
        lambda _: streamtok.open_tokens(job)[0].tolist(),
        lambda ids, _: ids == corpus.first_ids,
    )
    yield case("`windows`, then one", first_window, lambda ids, _: ids == corpus.first_ids[:16])
    trained = partial(_has_size, VOCABULARY)
    yield case("`train`", lambda _: streamtok.train(file, VOCABULARY, **quiet), trained)
    yield case("`StreamingBpeTrainer`", fed, trained)
    pruned = partial(_has_size, PRUNED)
    yield case("`prune`", lambda _: streamtok.prune(path, file, PRUNED, **quiet), pruned)


def _commands(corpus, is_small):
    """Yield the cases of the commands on one corpus."""
    file, job, path, case = corpus.file, corpus.job, corpus.tokenizer, partial(_case, corpus)
    words = " ".join(corpus.first_text.splitlines()[0].split(" ")[:8])

    def printing(wanted, name, *arguments):
        return case(f"`{name}`", lambda _: _command(name, *arguments), lambda out, _: wanted in out)

    def writing(is_right, suffix, name, *arguments):
        def call(output):
            return _command(name, *arguments, "--output", f"{output}{suffix}")

        return case(f"`{name}`", call, is_right)

    yield case("`encode`", lambda out: _command(*_encoding(corpus, out)), partial(_holds, corpus))
    yield printing(f"{corpus.rows:,}", "count", file, "--tokenizer", path)
    yield writing(partial(_has_all_rows, corpus), "", "mix", f"{job}=1", "--seed", 1)
    yield printing("", "status", job)
    yield printing("", "verify", job)
    yield printing(f"{corpus.rows:,}", "stats", job)
    yield printing(file.name, "locate", job, "--row", 0)
    yield printing(words, "show", job, "--row", 0)
    yield printing(file.name, "find", job, words)
    size = "--vocab-size"
    yield writing(partial(_has_size, VOCABULARY), ".json", "train", file, size, VOCABULARY)
    yield writing(partial(_has_size, PRUNED), ".json", "prune", path, file, size, PRUNED)
    yield printing(MODEL, "compare", path, "--on", file)
    if is_small:  # these read no corpus
        size = streamtok.Tokenizer.from_file(path).get_vocab_size()
        inspect = printing(str(corpus.first_ids[0]), "inspect", path, words)
        for each in (inspect, writing(partial(_has_size, size), ".json", "convert", path)):
            each.input = MODEL
            yield each


def functions(inputs):
    """Yield the cases of the functions that run jobs, read them and train."""
    for corpus in _corpora(inputs):
        yield from _functions(corpus)


def commands(inputs):
    """Yield the cases of all commands."""
    for number, corpus in enumerate(_corpora(inputs)):
        yield from _commands(corpus, is_small=number == 0)
