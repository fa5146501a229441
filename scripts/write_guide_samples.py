"""Writes fixtures/samples/, the small made-up data on which the guides run.

    python scripts/write_guide_samples.py

The code sample is a snapshot of streamtok's own functions, so a new run changes it, and with it the
figures that the guides show. tests/test_docs.py names the lines to update.
"""

import ast
import gzip
import json
import random
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import streamtok

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "fixtures" / "samples"

SENTENCE_PARTS = (
    "At dawn|After the storm|Every Tuesday|Last winter|Before the market opened|In April|"
    "When the tide turned|Long after midnight|During the harvest|Once the fog had lifted",
    "the ferryman|a young baker|the lighthouse keeper|our neighbour|the schoolteacher|a stranger|"
    "the mayor's daughter|an old shepherd|the night nurse|a travelling musician|the librarian",
    "carried|painted|counted|repaired|sold|borrowed|photographed|found|weighed|hid|delivered",
    "two baskets of pears|the broken lanterns|a box of letters|forty jars of honey|some old maps|"
    "the fishing nets|a dozen wooden chairs|the copper kettles|three bicycles|the winter coats",
    "behind the station|near the bridge|in the orchard|on the far side of the river|at the harbour|"
    "under the church tower|beside the mill|in the village square|along the coast road",
)
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
Row = dict[str, Any]


def sentence(chance: random.Random) -> list[str]:
    """Return a time, a person, a verb, a thing and a place."""
    return [chance.choice(part.split("|")) for part in SENTENCE_PARTS]


def pages(chance: random.Random, count: int) -> Iterator[Row]:
    """Yield web pages of very different lengths, each with an address and a quality score."""
    for _ in range(count):
        length = 1 + int(chance.lognormvariate(1, 0.8))
        text = " ".join("{}, {} {} {} {}.".format(*sentence(chance)) for _ in range(length))
        url = f"https://example.org/{chance.randrange(10**6)}"
        yield {"text": text, "url": url, "score": chance.randint(1, 5)}


def functions() -> Iterator[Row]:
    """Yield the top-level functions of a few of streamtok's packages."""
    for package in ("corpus", "storage", "text"):
        for path in sorted((ROOT / "streamtok" / package).glob("*.py")):
            source = path.read_text("utf-8")
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef):
                    yield {"text": ast.get_source_segment(source, node), "name": node.name}


def chats(chance: random.Random, count: int) -> Iterator[Row]:
    """Yield conversations of one or two questions."""
    for _ in range(count):
        when, who, did, what, where = sentence(chance)
        turns = [f"Who {did} {what}?", f"It was {who}.", "When and where?", f"{when}, {where}."]
        roles = ["user", "assistant"] * chance.randint(1, 2)
        yield {"messages": [{"role": role, "content": turns[at]} for at, role in enumerate(roles)]}


def json_lines(rows: Iterable[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write_model(folder: Path, texts: list[str]) -> None:
    """Write what a chat model's folder holds, except for the weights."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = streamtok.train({"text": texts}, 700, special_tokens=special, quiet=True)
    tokenizer.save(folder / "tokenizer.json", pretty=False)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    model = {"model_type": "llama", "vocab_size": tokenizer.get_vocab_size(), **sizes}
    configs = {
        "tokenizer_config": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": special[0]},
        "config": model | {"num_hidden_layers": 1, "bos_token_id": None, "eos_token_id": 0},
    }
    for name, config in configs.items():
        (folder / f"{name}.json").write_text(json.dumps(config, indent=2) + "\n")
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)


def main() -> None:
    shutil.rmtree(SAMPLES, ignore_errors=True)
    for name in ("web", "code", "model"):
        (SAMPLES / name).mkdir(parents=True)
    chance = random.Random(1)
    web, code, conversations = [*pages(chance, 1000)], [*functions()], [*chats(chance, 64)]
    chance.shuffle(code)
    for part in range(2):
        table = pa.Table.from_pylist(web[part::2])
        pq.write_table(table, SAMPLES / "web" / f"part-{part}.parquet", compression="zstd")
        compressed = gzip.compress(json_lines(code[part::2]), mtime=0)
        (SAMPLES / "code" / f"part-{part}.jsonl.gz").write_bytes(compressed)
    (SAMPLES / "chats.jsonl").write_bytes(json_lines(conversations))
    turns = [turn for row in conversations for turn in row["messages"]]
    texts = [page["text"] for page in web] + ["{role}\n{content}".format(**turn) for turn in turns]
    write_model(SAMPLES / "model", texts)


if __name__ == "__main__":
    main()
