"""Stores what this release writes and exports, for `tests/test_releases.py` to hold later ones to.

python scripts/write_release_samples.py fixtures/formats/release-NAME
"""

import csv
import json
import pickle
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import releases
from support.jobs import documents, write_jsonl, write_parquet

import streamtok
from streamtok import trainers


def write_inputs(folder):
    folder.mkdir()
    write_parquet(folder / "a.parquet", documents(90, 0), row_group_size=20)
    write_parquet(folder / "b.parquet", documents(90, 1))
    write_jsonl(folder / "c.jsonl", documents(60, 2))
    write_jsonl(folder / "d.jsonl.gz", documents(60, 3))
    with open(folder / "e.csv", "w", encoding="utf-8", newline="") as file:
        rows = enumerate(text.replace(" at ", "\n") for text in documents(120, 4))
        csv.writer(file).writerows([("id", "text"), *rows])
    (folder / "f.txt").write_text("\r\n\r\n".join(documents(90, 5)), encoding="utf-8")
    table = pa.table({"text": documents(90, 6)})
    with pa.ipc.new_stream(folder / "g.arrow", table.schema) as file:
        file.write_table(table)


def write_job(folder, options, last_phase):
    """Return the digests of an unbroken run."""

    def stop(now):
        if now.phase == last_phase and now.fraction > 0.5:
            raise KeyboardInterrupt

    options = releases.JOB | options
    with suppress(KeyboardInterrupt):
        streamtok.encode_files(releases.INPUTS, folder, **options, progress=stop)
    with tempfile.TemporaryDirectory() as whole:
        streamtok.encode_files(releases.INPUTS, whole, **options)
        return releases.digests(whole)


def write_checkpoint(folder):
    """Count some of the inputs, and return the tokenizer that all of them give."""
    some = [f"{releases.INPUTS}/{name}" for name in ("a.parquet", "d.jsonl.gz", "e.csv")]
    streamtok.train(some, **releases.TRAINING, checkpoint=folder)
    return streamtok.train(releases.INPUTS, **releases.TRAINING).to_str()


def picklable():
    streaming = streamtok.StreamingBpeTrainer()
    streaming.feed({"text": documents(20)})
    edited = streamtok.Tokenizer.from_file(releases.TOKENIZER)
    edited.add_tokens([streamtok.AddedToken("<new>", lstrip=True)])
    options = {"padding": "max_length", "max_length": 9, "truncation": True, "eos": 0}
    return {
        "encoder": streamtok.encoder(releases.TOKENIZER),
        "encoder-with-options": streamtok.encoder(releases.TOKENIZER, **options),
        "decoder": streamtok.decoder(releases.TOKENIZER, output_column="decoded"),
        "packer": streamtok.packer(3, strategy="best-fit"),
        "StreamingBpeTrainer": streaming,
        "Tokenizer": edited,
        "OffsetType": streamtok.OffsetType.BYTE,
    } | {
        name: getattr(trainers, name)(special_tokens=["<s>"])
        for name in trainers.__all__
        if name != "Trainer"
    }


def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder / "inputs")
        releases.serve_inputs(folder / "inputs")
        expected = {name: write_job(folder / name, *job) for name, job in releases.JOBS.items()}
        expected["checkpoint"] = write_checkpoint(folder / "checkpoint")
        expected["pickles"] = {}
        (folder / "pickles").mkdir()
        for name, value in picklable().items():
            (folder / "pickles" / name).write_bytes(pickle.dumps(value))
            expected["pickles"][name] = releases.answer_of(value)
        (folder / "expected.json").write_text(json.dumps(expected, indent=1))
        shutil.make_archive(target / "stored", "zip", folder)
    exported = releases.public_names() | {"flags": releases.command_flags()}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in exported.items())
    (target / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
