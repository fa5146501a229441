"""What a release leaves with its users. `scripts/write_release_samples.py` stores it for tests."""

import hashlib
import inspect
import json
from datetime import datetime, timezone
from pathlib import Path

import fsspec
import pyarrow.parquet as pq

import streamtok

from .material import FIXTURES

RELEASES = sorted((FIXTURES / "formats").glob("release-*"))
TOKENIZER = FIXTURES / "sample-tokenizer.json"
INPUTS = "memory://released-corpus"
JOB = {"tokenizer": TOKENIZER, "shard_size": 2500, "workers": 1}
# Each sample's options, and the phase in which it was stopped.
JOBS = {
    "finished": ({"keep": "text"}, None),
    "half-finished": ({"eos": "<|endoftext|>"}, "Encoding"),
    "half-staged": ({"shuffle": 7, "fields": "input_ids"}, "Encoding"),
    "half-shuffled": ({"shuffle": 7, "pack": 64}, "Shuffling"),
    "half-joined": ({"format": "megatron", "join": True}, "Encoding"),
}
TRAINING = {"vocab_size": 300, "workers": 1, "quiet": True}
BATCH = {"text": ["The river was high.", "We waited."], "input_ids": [[5, 6, 7], [8]]}


def serve_inputs(folder):
    """Offer the files at an address and with a time that are the same on every machine."""
    fs = fsspec.filesystem("memory")
    for path in Path(folder).iterdir():
        name = fs._strip_protocol(f"{INPUTS}/{path.name}")
        fs.pipe_file(name, path.read_bytes())
        fs.store[name].created = datetime(2026, 1, 1, tzinfo=timezone.utc)


def digests(output):
    """A digest of each shard's rows. Parquet's bytes change with the version of pyarrow."""

    def content(path):
        if path.suffix != ".parquet":
            return path.read_bytes()
        return json.dumps(pq.ParquetFile(path).read().to_pylist()).encode()

    paths = sorted(Path(output).glob("[!.]*"))
    return {path.name: hashlib.sha256(content(path)).hexdigest()[:16] for path in paths}


def answer_of(value):
    """What a map function, trainer or tokenizer does, as JSON."""
    if isinstance(value, streamtok.StreamingBpeTrainer):
        return value.build(270).to_str()
    if isinstance(value, streamtok.Tokenizer):
        return value.encode("We <new> waited.").ids
    if callable(value):
        return value(BATCH)
    return repr(value)


def public_names():
    """Every exported name, with the parameters of those that take any."""
    found = {}

    def visit(name, value):
        found[name] = parameters_of(value)
        if inspect.ismodule(value):
            members = value.__all__
        elif inspect.isclass(value) and value.__module__.startswith("streamtok"):
            members = [member for member in dir(value) if not member.startswith("_")]
        else:
            return
        for member in members:
            visit(f"{name}.{member}", getattr(value, member))

    visit("streamtok", streamtok)
    return found


def parameters_of(value):
    if not getattr(value, "__module__", "").startswith("streamtok") or not callable(value):
        return None
    if inspect.isclass(value) and not inspect.isfunction(value.__init__):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(value).parameters.values()
    ]


def command_flags():
    """Each command's flags, with whether they are required and whether they take a value."""
    from streamtok.cli import _commands

    commands = {name: _commands.get_command(None, name) for name in _commands.list_commands(None)}

    return {
        name: {
            flag: [parameter.required, not getattr(parameter, "is_flag", False)]
            for parameter in command.params
            for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        for name, command in commands.items()
    }
