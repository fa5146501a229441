"""A model's folder, and the ids that an encoder gives for it."""

import json

import streamtok


def write_folder(folder, tokenizer=None, **config):
    if tokenizer is not None:
        tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return str(folder)


def ids_of(source, texts, **options):
    return streamtok.encoder(source, fields="input_ids", **options)({"text": texts})["input_ids"]
