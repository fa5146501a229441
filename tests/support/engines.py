"""Compares the reference, the Python stages and the kernel on one tokenizer."""

import json
import os
import time
import warnings
from itertools import count, pairwise, takewhile

import numpy as np
import tokenizers

import streamtok
from streamtok.engine.interface import Request, Texts
from streamtok.engine.python import PythonEngine
from streamtok.engine.select import select_engine
from streamtok.errors import RowError
from streamtok.text.spans import in_chars
from support.comparing import REFUSED, outcome

REQUESTS = [
    Request(),
    Request(offsets="char"),
    Request(offsets="byte", prefix=(1,), suffix=(2, 0)),
    Request(words=True, spellings=True),
    Request(offsets="char", words=True, spellings=True, split_special_tokens=True),
    Request(offsets="char", exact_offsets=True),
    Request(offsets="byte", words=True, exact_offsets=True, split_special_tokens=True),
]


class Disagreement(AssertionError):
    pass


def seeds(quick):
    """`quick` seeds, or as many as fit in STREAMTOK_SECONDS, from STREAMTOK_SEED on.

    STREAMTOK_PERCENT scales the quick ones.
    """
    quick = -(-quick * int(os.environ.get("STREAMTOK_PERCENT", 100)) // 100)
    first = int(os.environ.get("STREAMTOK_SEED", 0))
    if "STREAMTOK_SECONDS" not in os.environ:
        yield from range(first, first + quick)
        return
    deadline = time.monotonic() + float(os.environ["STREAMTOK_SECONDS"])
    yield first
    yield from takewhile(lambda _: time.monotonic() < deadline, count(first + 1))


def _expect(found, expected, what):
    if found != expected:
        raise Disagreement(f"{what}\n  found    {found!a}\n  expected {expected!a}")


def engines_of(tokenizer):
    """The Python engine, and the kernel if it can run this tokenizer."""
    pipeline = tokenizer._pipeline()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        chosen = select_engine(pipeline)
    return [PythonEngine(pipeline, "under test"), *[chosen] * (chosen.name == "kernel")]


def packed(texts):
    """None stands for a null row. Those may have bytes under them, which must not be read."""
    rows = [b"a\xff" if text is None else text.encode() for text in texts]
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    valid = np.array([text is not None for text in texts]) if None in texts else None
    return Texts(np.frombuffer(b"".join(rows), np.uint8), starts, valid)


def _rows(engine, model, texts, request):
    """The columns that were asked for, row by row."""
    tokens = engine.encode(packed(texts), request)
    columns = {"ids": tokens.ids.tolist()}
    if request.offsets:
        columns["offsets"] = list(map(tuple, tokens.offsets.tolist()))
    if request.words:
        columns["word_ids"] = tokens.words.tolist()
    if request.spellings:
        ids = enumerate(columns["ids"])
        columns["tokens"] = [tokens.spellings.get(n, model.id_to_token(id)) for n, id in ids]
    return [
        {name: column[start:end] for name, column in columns.items()}
        for start, end in pairwise(tokens.starts.tolist())
    ]


def _single(engine, text, split_special_tokens):
    row = engine.encode_row(text, split_special_tokens)
    return {"ids": row.ids, "tokens": row.tokens, "offsets": row.offsets, "word_ids": row.words}


def _by_reference(reference, text, split_special_tokens):
    """None where the reference panics, and so has no answer to compare with."""
    reference.encode_special_tokens = split_special_tokens
    try:
        encoding = reference.encode(text, add_special_tokens=False)
    except Exception:
        return REFUSED
    except BaseException as error:
        if type(error).__name__ == "PanicException":
            return None
        raise
    return {name: getattr(encoding, name) for name in ("ids", "tokens", "offsets", "word_ids")}


def _check_singles(engines, reference, text, split_special_tokens):
    """Check the calls for one text, and return the columns that all agree on."""
    expected = _by_reference(reference, text, split_special_tokens)
    for engine in engines:
        what = f"{engine.name} engine, {split_special_tokens=}, text {text!a}"
        found = outcome(_single, engine, text, split_special_tokens)
        expected = expected or found
        _expect(found, expected, f"encode_row: {what}")
        ids = outcome(engine.encode_ids, text, split_special_tokens)
        _expect(ids, REFUSED if expected == REFUSED else expected["ids"], f"encode_ids: {what}")
    return expected


def _check_row(row, text, single, request):
    """Check a row of a batch against the text's own encoding, as far as that says anything."""
    what = f"python engine, {request}, text {text!a}"
    if text is None:
        return _expect(row["ids"], [], what)
    _expect(row["ids"], [*request.prefix, *single["ids"], *request.suffix], what)
    row = {name: row[name][len(request.prefix) :][: len(single["ids"])] for name in row}
    if request.exact_offsets:
        size = len(text.encode() if request.offsets == "byte" else text)
        stray = [(start, end) for start, end in row.pop("offsets") if not start <= end <= size]
        _expect(stray, [], f"offsets outside the text: {what}")
    elif request.offsets == "byte":
        row["offsets"] = in_chars(text, row["offsets"])
    _expect(row, {name: single[name] for name in row}, what)


def _refused_row(engine, texts, request):
    try:
        engine.encode(packed(texts), request)
    except RowError as error:
        return error.row


def check_engines(document, texts, requests=REQUESTS):
    """Raise `Disagreement` unless all agree. Return the name of the fastest engine that ran."""
    source = json.dumps(document)
    reference = tokenizers.Tokenizer.from_str(source)
    tokenizer = streamtok.Tokenizer.from_str(source)
    python, *kernels = engines = engines_of(tokenizer)
    singles = {
        split: {text: _check_singles(engines, reference, text, split) for text in texts}
        for split in {request.split_special_tokens for request in requests}
    }
    for number, request in enumerate(requests):
        known = singles[request.split_special_tokens]
        batch = [text for text in texts if known[text] != REFUSED]
        if number % 2:
            batch.insert(len(batch) // 2, None)
        expected = _rows(python, tokenizer.model, batch, request)
        for text, row in zip(batch, expected, strict=True):
            _check_row(row, text, known.get(text), request)
        # On the second pass the memo answers, with entries that were made in other places.
        for kernel in kernels:
            for order in (1, -1):
                rows = _rows(kernel, tokenizer.model, batch[::order], request)[::order]
                for text, row, wanted in zip(batch, rows, expected, strict=True):
                    _expect(row, wanted, f"kernel engine, {request}, text {text!a}")
        if refused := [index for index, text in enumerate(texts) if known[text] == REFUSED]:
            for engine in engines:
                what = f"refused row: {engine.name} engine, {request}"
                _expect(_refused_row(engine, texts, request), refused[0], what)
    return engines[-1].name
