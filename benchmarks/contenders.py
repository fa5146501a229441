"""The tokenizers that race, each through its fastest call and given the input it reads fastest."""

from collections.abc import Callable
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class Contender(NamedTuple):
    prepare: Callable[[pa.Table], Any]  # off the clock
    encode: Callable[[Any], Any]
    flat_ids: Callable[[Any], Any]  # off the clock


def as_strings(table: pa.Table) -> list[str]:
    return table["text"].to_pylist()


def as_bytes(table: pa.Table) -> list[bytes]:
    return table["text"].cast(pa.binary()).to_pylist()


def ids_of_encodings(encodings: list[Any]) -> Any:
    return np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int32)


def ids_of_table(table: pa.Table) -> Any:
    """By DLPack, since Arrow's own conversion takes the time to import pandas."""
    return np.concatenate([np.from_dlpack(rows.flatten()) for rows in table["input_ids"].chunks])


def streamtok_with(*fields: str) -> Callable[[str], Contender]:
    def load(path: str) -> Contender:
        import streamtok

        tokenizer = streamtok.Tokenizer.from_file(path)
        assert tokenizer.engine == "kernel"
        encode = streamtok.encoder(
            tokenizer, fields=fields, add_special_tokens=False, truncation=False, padding=False
        )
        return Contender(lambda table: table, encode, ids_of_table)

    return load


def gigatoken(path: str) -> Contender:
    import awkward
    from gigatoken import Tokenizer

    tokenizer = Tokenizer(path)
    return Contender(
        as_bytes, lambda texts: tokenizer.encode_batch(texts, parallel=False), awkward.flatten
    )


def fastokens_or_fork(package: str) -> Callable[[str], Contender]:
    def load(path: str) -> Contender:
        encode = import_module(package).Tokenizer.from_file(path).encode_batch_flat
        return Contender(as_strings, encode, lambda out: np.frombuffer(out[0], np.uint32))

    return load


def tokie(path: str) -> Contender:
    from tokie import Tokenizer

    tokenizer = Tokenizer.from_json(path)
    return Contender(
        as_strings, lambda texts: tokenizer.encode_batch_flat(texts, False), lambda out: out[0]
    )


def nanotoken(path: str) -> Contender:
    from nanotoken import Tokenizer

    tokenizer = Tokenizer(path)
    return Contender(
        as_bytes,
        lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False, parallel=False),
        lambda out: out.ids,
    )


def tokenizers(path: str) -> Contender:
    """Either line of Hugging Face's library. 0.23 makes offsets too; 1.x has none."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    return Contender(
        as_strings,
        lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False),
        ids_of_encodings,
    )


OURS, OURS_WITH_OFFSETS = "streamtok", "streamtok+offsets"
REFERENCE, TOKENIZERS_1 = "tokenizers-0.23", "tokenizers-1"
PEERS = {
    "gigatoken": gigatoken,
    "nanotoken": nanotoken,
    "fastokens": fastokens_or_fork("fastokens"),
    "snaptokens": fastokens_or_fork("snaptokens"),
    "tokie": tokie,
    TOKENIZERS_1: tokenizers,
}
CONTENDERS = PEERS | {
    OURS: streamtok_with("input_ids"),
    OURS_WITH_OFFSETS: streamtok_with("input_ids", "offset_mapping"),
    REFERENCE: tokenizers,
}
