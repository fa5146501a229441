"""Pipelines for the tests of training streams, and ways to read them as loaders would."""

import json
from collections import Counter
from functools import cache
from itertools import islice
from unittest import mock

import numpy as np

from streamtok import Pipeline, encoder, packer
from streamtok.jobs.stream import processes

from .jobs import EOS, byte_reference, byte_tokenizer

tokenizer = cache(byte_tokenizer)


def pipeline(length=None, *first, **packing):
    steps = [*first, encoder(tokenizer(), eos=EOS, fields="input_ids")]
    return Pipeline(*steps, *[packer(length, **packing)] if length else [])


def as_worker(worker, workers):
    return mock.patch.object(processes, "loader_worker", lambda: (worker, workers))


def plain(rows, count=None):
    """The rows with lists for arrays, so that they compare."""
    return [
        {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in row.items()}
        for row in islice(rows, count)
    ]


def texts_in(rows):
    """The documents of one reader's rows, if those lie end to end with an EOS after each."""
    ids = [id for row in rows for id in row["input_ids"].tolist()]
    *texts, rest = byte_reference().decode(ids, skip_special_tokens=False).split(EOS)
    assert not rest
    return texts


def token_counts(texts):
    eos = byte_reference().token_to_id(EOS)
    return Counter(id for each in byte_reference().encode_batch(texts) for id in [*each.ids, eos])


def saved(stream):
    return json.loads(json.dumps(stream.state_dict()))
