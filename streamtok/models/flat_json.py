"""Parses a tokenizer.json with its model's tables left flat, which is several times as fast."""

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..text.stage import Json, json_text
from .loading import type_of
from .vocabulary import Vocabulary

_Text = NDArray[np.uint8]


def parse_flat(data: bytes) -> Json | None:
    """Parse a tokenizer.json with the kernel's help; None if it is odd or there is no kernel.

    The document's model has flat tables, which `load_model` takes.

    The kernel reads "vocab" and "merges", and the usual parser all around them. Nothing is
    refused here, so every message comes from parsing the whole file in the usual way.
    """
    if not kernel.AVAILABLE:
        return None
    from ..kernel._native import encode as native

    text = np.frombuffer(data, np.uint8)
    if (found := native.find_model_tables(text)) is None:
        return None
    vocab, merges = slice(*found[:2]), slice(*found[2:])
    rest, done = [], 0
    for start, stop in sorted((span.start, span.stop) for span in (vocab, merges) if span.stop):
        rest += [data[done:start], b"[]" if data.startswith(b"[", start) else b"{}"]
        done = stop
    try:
        document: Json = json_text.loads(b"".join([*rest, data[done:]]).decode())
    except (ValueError, RecursionError):
        return None
    if not vocab.stop or document.get("version", "1.0") != "1.0":
        return None
    tables = _tables(document["model"], text[vocab], text[merges])
    return tables and {**document, "model": {**document["model"], **tables}}


def _tables(fields: Json, vocab: _Text, merges: _Text) -> Json | None:
    """Parse the JSON bytes `vocab` and `merges` on the kernel; return None if it gives up.

    The result has the entries to put into `fields`, which is the rest of the model's JSON.
    """
    from ..kernel._native import encode as native

    name = type_of(fields)
    if ("merges" in fields) != (name == "BPE"):
        return None
    if name == "Unigram":
        read = native.read_pieces(vocab)
        return read and {"type": name, "vocab": (Vocabulary(read[0]), read[1])}
    table = native.read_vocab(vocab)
    if table is None or table.has_repeats or (vocabulary := Vocabulary(table)).shares_ids:
        return None
    if name != "BPE":
        return {"type": name, "vocab": vocabulary}
    prefix = fields.get("continuing_subword_prefix") or ""
    if not isinstance(prefix, str):
        return None
    ids = native.read_merges(merges, table, len(prefix.encode()))
    return None if ids is None else {"vocab": vocabulary, "merges": ids.reshape(-1, 3)}
