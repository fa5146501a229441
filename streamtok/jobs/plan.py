"""Settles everything about a job that can be known before it writes anything."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from dataclasses import asdict, astuple, dataclass
from typing import Any

import pyarrow as pa

from ..columns.encode import ColumnEncoder
from ..columns.pack import Packer
from ..corpus import Corpus, Inputs, Selection, scan_corpus
from ..corpus.columns import bytes_array
from ..corpus.names import listed
from ..corpus.options import CarryOptions, ReadOptions
from ..errors import InputError
from ..shards import WriteOptions, format_named
from ..shards.manifest import Input, Manifest, to_json
from ..storage.folder import Folder
from ..tokenizer import Tokenizer
from ..tokenizer.sources import as_tokenizer
from .inputs import find_inputs
from .naming import hidden_from_datasets, name_inputs
from .options import JobOptions
from .sink import Output


@dataclass(frozen=True)
class Plan:
    options: JobOptions
    tokenizer: Tokenizer
    encoder: ColumnEncoder
    corpus: Corpus
    schema: pa.Schema  # of the stored rows
    manifest: Manifest

    def output(self) -> Output:
        """Take the tokenizer's name from the manifest, where a resumed job has its first one."""
        options, tokenizer = self.options, self.manifest.tokenizer
        writing = WriteOptions(tokenizer["id_limit"], tokenizer["name"], options.compression)
        return Output(options.format, self.schema, writing, options.pack, options.pack_strategy)


def plan_job(
    inputs: Any,
    folder: Folder,
    source: Any,
    options: JobOptions,
    encoding: dict[str, Any],
    on_error: str,
) -> Plan:
    """`source` is the tokenizer as the user gave it, and `encoding` the encoder's options."""
    found = find_inputs(inputs, output=folder)
    tokenizer = as_tokenizer(source)
    encoder = _make_encoder(source, tokenizer, encoding)
    selection = Selection(
        ReadOptions(options.column, options.whole_files, on_error),
        CarryOptions(options.pair_column, options.keep, options.drop),
        carry=not options.ids_only,
        replaced=tuple(encoder.schema.names),
    )
    if made := [name for name in (*options.keep, *options.drop) if name in selection.replaced]:
        raise InputError(f"{made[0]!r} is a column that the job makes: choose those with fields")
    corpus = scan_corpus(found.files, selection, part_size=options.shard_size)
    if "input_ids" in corpus.schema.names:
        raise InputError(
            "the inputs have a column 'input_ids', which would pass for this job's: "
            "drop it, or add it to the fields to make it anew"
        )
    if options.pack is None:
        schema = pa.schema([*corpus.schema, *encoder.schema])
    else:
        schema = Packer(options.pack, options.pack_strategy).schema

    causes = {problem.url: problem.cause for problem in corpus.bad_files}
    encoder_options = json.loads(json.dumps(encoder.options, default=astuple))
    manifest = Manifest(
        tokenizer={
            "name": _name_of(source),
            "sha256": hashlib.sha256(tokenizer._json_bytes()).hexdigest(),
            "id_limit": _id_limit(tokenizer, encoder),
        },
        options=json.loads(to_json(asdict(options)))
        | dict(zip(encoder.options._fields, encoder_options, strict=True)),
        schema={column.name: str(column.type) for column in schema},
        inputs=[
            Input(name, file.url, file.size, file.version, causes.get(file.url))
            for name, file in zip(name_inputs(found.files), found.files, strict=True)
        ],
    )
    plan = Plan(options, tokenizer, encoder, corpus, schema, manifest)
    format_named(options.format).check(schema, plan.output().options)
    _warn_of_surprises(options, encoder, found, manifest)
    return plan


def _make_encoder(source: Any, tokenizer: Tokenizer, encoding: dict[str, Any]) -> ColumnEncoder:
    """Unlike a map function, a job truncates and pads only when it is asked to."""
    asked = {name: encoding[name] for name in ("truncation", "padding")}
    if asked["truncation"] is None and encoding["max_length"] is not None:
        asked["truncation"] = True
    own = {"truncation": tokenizer.truncation, "padding": tokenizer.padding}
    if unused := [name for name, value in asked.items() if value is None and own[name]]:
        _warn(
            f"the tokenizer's own {' and '.join(unused)} will not be applied, since a job "
            f"keeps documents as they are unless asked with --{' or --'.join(unused)}"
        )
    asked = {name: value or False for name, value in asked.items()}
    # A `transformers` object knows more than its JSON does, such as its padding token.
    named = isinstance(source, str | os.PathLike)
    return ColumnEncoder(tokenizer if named else source, **encoding | asked)


def _name_of(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return str(getattr(source, "name_or_path", "") or "tokenizer")
    name = os.fspath(source)
    return os.path.basename(os.path.abspath(name)) if os.path.exists(name) else name


def _id_limit(tokenizer: Tokenizer, encoder: ColumnEncoder) -> int:
    """A template or the padding may use ids that the vocabulary lacks."""
    added = encoder.encode(bytes_array([b""]))
    around = added["input_ids"][0].as_py() if "input_ids" in added.column_names else []
    padding = [encoder.options.padding.pad_id] if encoder.options.padding else []
    return 1 + max([max(tokenizer.get_vocab().values(), default=0), *around, *padding])


def _warn_of_surprises(
    options: JobOptions, encoder: ColumnEncoder, found: Inputs, manifest: Manifest
) -> None:
    if found.passed_over:
        names = listed(map(os.path.basename, found.passed_over))
        _warn(f"these files are of no kind that streamtok reads, and are passed over: {names}")
    if options.format == "raw" and encoder.options.eos is None and encoder.options.bos is None:
        _warn("the raw format keeps no document boundaries: mark them with --eos")
    if not format_named(options.format).ids_only and not manifest.two_phases:
        hidden = hidden_from_datasets([input.name for input in manifest.inputs])
        if hidden:
            _warn(
                "some shards are named like splits, so load_dataset(folder) will pass over those "
                f"of {listed(hidden)}: give it data_files to load them all"
            )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
