"""Prune a small model's vocabulary, extend it for other languages, and resize the model each time.

    python examples/resize_embeddings.py [MODEL]

Needs `pip install transformers torch`. It downloads the default model (270 MB).
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import streamtok

MODEL = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
CORPUS = Path(__file__).resolve().parents[1] / "fixtures" / "corpus"


@torch.no_grad()
def resize(model, id_map):
    """Give each new id the mean of the rows of the old ids that spell it."""

    def rows(old):
        return torch.stack([old[ids].mean(0) if ids else old.mean(0) for ids in id_map])

    def tables():
        head = model.get_output_embeddings()
        found = model.get_input_embeddings().weight, head.weight, head.bias
        return [table for table in found if table is not None]

    values = [rows(table) for table in tables()]
    model.resize_token_embeddings(len(id_map), mean_resizing=False)
    for table, value in zip(tables(), values, strict=True):
        table.copy_(value)

    # The model's configs name special tokens by id. A kept token comes before any new one.
    new_id = {ids[0]: id for id, ids in reversed([*enumerate(id_map)]) if len(ids) == 1}
    for config in (model.config, model.generation_config):
        for name, old in config.to_dict().items():
            if name.endswith(("_token_id", "suppress_tokens")) and isinstance(old, list):
                setattr(config, name, [new_id[id] for id in old if id in new_id])
            elif name.endswith("_token_id"):
                setattr(config, name, new_id.get(old))


def save_and_try(model, folder):
    resize(model, json.loads(Path(folder, "id_map.json").read_text()))
    model.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    loaded = AutoModelForCausalLM.from_pretrained(folder)
    prompt = tokenizer("The capital of France is", return_tensors="pt")
    answer = loaded.generate(**prompt, max_new_tokens=6, do_sample=False)
    print(f"{folder}: {len(tokenizer):,} ids, {loaded.num_parameters():,} parameters")
    print(f"  {tokenizer.decode(answer[0])!r}")


model = AutoModelForCausalLM.from_pretrained(MODEL)
size = len(AutoTokenizer.from_pretrained(MODEL)) // 2

streamtok.prune(MODEL, CORPUS, size, output="pruned/", id_map="pruned/id_map.json")
save_and_try(model, "pruned")

# The new rows are only a starting point: train the model on such text before it is used for it.
streamtok.train(
    CORPUS / "languages.jsonl",
    size + 100,
    extend="pruned",
    output="extended/",
    id_map="extended/id_map.json",
)
save_and_try(model, "extended")
