"""Stores what this release writes and exports, for `tests/test_releases.py` to hold later ones to.

python scripts/write_release_samples.py fixtures/formats/release-NAME
"""

import csv
import json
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

TEMPLATE = (
    "{{ strftime_now('%d %b %Y') }}{% for m in messages %}"
    "{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
)
# Without these options, this release refuses the samples.
REQUIRED = {
    **{name: {"eos": releases.END} for name in ("half-shuffled", "half-joined")},
    **{name: {"eos": releases.END} for name in ("half-mix", "half-merged-mix")},
    **{name: {"split": "all"} for name in ("half-splits", "half-filtered")},
}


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


def write_odd_inputs(folder):
    """Inputs on which the defaults bear: special tokens in texts, splits, and chats."""
    for kind in ("marked", "splits", "chats"):
        (folder / kind).mkdir()
    forms = ["{}", "<s>{}", f"a{releases.END}{{}}", f"{{}}{releases.END}", "\x04{}!"]
    for seed, name in enumerate(("train", "test")):
        write_jsonl(folder / "splits" / f"{name}.jsonl", documents(150, seed))
        texts = [forms[at % 5].format(text) for at, text in enumerate(documents(150, seed))]
        titles = {"title": documents(150, seed, words=2)}
        write_parquet(folder / "marked" / f"{seed}.parquet", texts, titles, row_group_size=30)
        turns = zip(documents(60, seed, words=6), documents(60, seed + 2, words=12), strict=True)
        chats = (
            [{"role": "user", "content": ask}, {"role": "assistant", "content": answer}]
            for ask, answer in turns
        )
        lines = (json.dumps({"messages": chat}) + "\n" for chat in chats)
        (folder / "chats" / f"{seed}.jsonl").write_text("".join(lines))


def write_model(folder):
    """A model's folder whose template adds a BOS and type ids, and that lacks one byte."""
    content = json.loads(releases.TOKENIZER.read_bytes())
    vocab = content["model"]["vocab"]
    vocab["<s>"] = vocab.pop("\u0104")  # the byte 4
    tokenizer = streamtok.Tokenizer.from_str(json.dumps(content))
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.post_processor = streamtok.processors.TemplateProcessing(
        "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", vocab["<s>"])]
    )
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"bos_token": "<s>", "eos_token": releases.END, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def write_sample(folder, name, last_phase):
    """Leave a sample in `folder`, and return the digests of an unbroken run."""

    def stop(now):
        if now.phase == last_phase and now.fraction > 0.6:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        releases.run_sample(folder, name, progress=stop)
    with tempfile.TemporaryDirectory() as whole:
        releases.run_sample(folder, name, whole)
        return releases.digests(whole)


def write_checkpoint(folder):
    """Count some of the inputs, and return the tokenizer that all of them give."""
    some = [f"{releases.INPUTS}/{name}" for name in ("a.parquet", "d.jsonl.gz", "e.csv")]
    streamtok.train(some, **releases.TRAINING, checkpoint=folder)
    return streamtok.train(releases.INPUTS, **releases.TRAINING).to_str()


def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder / "inputs")
        write_odd_inputs(folder)
        write_model(folder / "model")
        (folder / releases.REQUIRED).write_text(json.dumps(REQUIRED))
        releases.serve_inputs(folder)
        samples = (releases.JOBS | releases.MIXES).items()
        expected = {name: write_sample(folder, name, each.stopped_in) for name, each in samples}
        expected["checkpoint"] = write_checkpoint(folder / "checkpoint")
        (folder / "expected.json").write_text(json.dumps(expected, indent=1))
        shutil.make_archive(target / "stored", "zip", folder)
    exported = releases.public_names() | {"flags": releases.command_flags()}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in exported.items())
    (target / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
