"""What a release leaves with its users. `scripts/write_release_samples.py` stores it for tests."""

import hashlib
import inspect
import json
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import fsspec
import pyarrow.parquet as pq

import streamtok

from .material import FIXTURES

RELEASES = sorted((FIXTURES / "formats").glob("release-*"))
TOKENIZER = FIXTURES / "sample-tokenizer.json"
INPUTS = "memory://released-corpus"
# The folder of each kind of input in a sample, and the address at which jobs read it.
ADDRESSES = {
    "inputs": INPUTS,
    **{name: f"memory://released-{name}" for name in ("marked", "splits", "chats")},
}
# Among the samples: the options that their release asked for, beside those listed here.
REQUIRED = "required.json"
END = "<|endoftext|>"
TRAINING = {"vocab_size": 300, "workers": 1, "quiet": True}


class Sample(NamedTuple):
    """A job's options, and the phase in which it was stopped. `model` has a config."""

    options: dict
    stopped_in: str | None = "Encoding"
    inputs: str = "inputs"
    model: bool = False


# A release has the samples that were listed here at its time.
JOBS = {
    "finished": Sample({"keep": "text"}, None),
    "half-finished": Sample({"eos": END}),
    "half-staged": Sample({"shuffle": 7, "fields": "input_ids"}),
    "half-shuffled": Sample({"shuffle": 7, "pack": 64}, "Shuffling"),
    "half-joined": Sample({"format": "megatron", "join": True}),
    "source": Sample({"fields": "input_ids,labels", "eos": END}, None),
    "half-raw": Sample({"format": "raw"}, model=True),
    "half-marked": Sample({"eos": END}, inputs="marked", model=True),
    "half-paired": Sample({"pair_column": "title"}, inputs="marked", model=True),
    "half-padded": Sample({"padding": "max_length", "max_length": 300}, model=True),
    "half-splits": Sample({"fields": "input_ids"}, inputs="splits"),
    "half-filtered": Sample({"where": "at >= 10", "fields": "input_ids"}, inputs="splits"),
    "holdout": Sample({"holdout": 0.3, "format": "datatrove"}, None, model=True),
    "half-holdout": Sample({"holdout": 0.3, "format": "megatron"}, model=True),
    "chat": Sample({"chat": True}, None, "chats", model=True),
    "half-chat": Sample({"chat": True}, inputs="chats", model=True),
    "half-packed-chat": Sample({"chat": True, "pack": 96}, inputs="chats", model=True),
}
# These mix the samples "finished" and "source".
MIXES = {
    "mix": Sample({"seed": 3}, None),
    "half-mix": Sample({"pack": 64}, "Encoding"),
    "half-merged-mix": Sample({"pack": 64}, "Mixing"),
}


def run_sample(folder, name, output=None, **more):
    """Run a sample's original command. `folder` holds all samples, and the model."""
    sample = (JOBS | MIXES)[name]
    required = folder / REQUIRED
    settling = json.loads(required.read_bytes()).get(name, {}) if required.exists() else {}
    options = {"shard_size": 2500, "workers": 1} | sample.options | settling | more
    output = output or folder / name
    if name in MIXES:
        sources = {folder / "finished": 1, folder / "source": 2}
        return streamtok.mix(sources, output, **options | {"shard_size": 20_000})
    tokenizer = folder / "model" if sample.model else TOKENIZER
    return streamtok.encode_files(ADDRESSES[sample.inputs], output, tokenizer=tokenizer, **options)


def serve_inputs(folder):
    """Offer a sample's inputs at addresses and with a time that are the same on every machine."""
    fs = fsspec.filesystem("memory")
    for kind, address in ADDRESSES.items():
        for path in Path(folder, kind).glob("*"):
            name = fs._strip_protocol(f"{address}/{path.name}")
            fs.pipe_file(name, path.read_bytes())
            fs.store[name].created = datetime(2026, 1, 1, tzinfo=timezone.utc)


def digests(output):
    """A digest of each shard's rows. Parquet's bytes change with the version of pyarrow."""

    def content(path):
        if path.suffix != ".parquet":
            return path.read_bytes()
        return json.dumps(pq.ParquetFile(path).read().to_pylist()).encode()

    paths = [*Path(output).glob("[!.]*"), *Path(output).glob("[!.]*/[!.]*")]
    return {
        str(path.relative_to(output)): hashlib.sha256(content(path)).hexdigest()[:16]
        for path in sorted(paths)
        if path.is_file() and not path.name.endswith(".metadata")  # it has the tokenizer's path
    }


def public_names():
    """Every exported name, with the parameters of those that take any."""
    found = {}

    def visit(name, value):
        found[name] = parameters_of(value)
        if inspect.ismodule(value):
            members = value.__all__
        elif inspect.isclass(value) and value.__module__.startswith("streamtok"):
            members = [member for member in dir(value) if not member.startswith("_")]
            members = ["run", "stream"] if value is streamtok.Pipeline else members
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
