"""Cases for the methods of `Tokenizer`, and for `accelerate`."""

from functools import partial
from itertools import product

import material
import pyarrow as pa
import tokenizers

import streamtok

from .inputs import SIZES, batches
from .timing import Case

LOADED_MODELS = ("gpt2", "llama3_1", "bert-base-uncased")
WORD_MODELS = ("bert-base-uncased",)
SENTENCE_WORDS = 20


def _each(load, model, call, items):
    """Return the contender that makes `call(tokenizer, item)` for each item."""

    def prepare():
        function = partial(call, load(model))
        return lambda: map(function, items)

    return prepare


def _against_reference(inputs, model, title, input, call, items, rows=None):
    """Return the case of a call that streamtok and `tokenizers` both take."""
    ours, theirs = (_each(load, model, call, items) for load in (inputs.ours, inputs.reference))
    return Case(title, f"{model}, {input}", rows or len(items), ours, {"`tokenizers`": theirs})


def _loading(inputs, model):
    """Return the case of loading a file and encoding a first text, which includes compiling."""

    def contender(library):
        path = inputs.path(model)
        return lambda: lambda: library.Tokenizer.from_file(path).encode("a").ids

    peers = {"`tokenizers`": contender(tokenizers)}
    return Case("`from_file`, then `encode`", model, 1, contender(streamtok), peers)


def _ids(inputs, model, size, kind):
    """Yield the cases of lists of ids, one text at a time and in batches, against gigatoken."""
    texts = inputs.texts(size, kind)
    input = f"{model}, {size} rows, {material.KINDS[kind]}", len(texts)

    def one(tokenizer, text):
        return tokenizer.encode(text, add_special_tokens=False).ids

    def many(tokenizer, texts):
        return [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]

    if kind == "en":
        peer = _each(inputs.gigatoken, model, lambda own, text: own.encode(text).tolist(), texts)
        ours = _each(inputs.ours, model, one, texts)
        yield Case("`encode(text).ids`", *input, ours, {"gigatoken": peer})
    # gigatoken is given bytes, which it reads faster than `str`.
    as_bytes = batches([text.encode() for text in texts])
    peer = _each(
        inputs.gigatoken,
        model,
        lambda own, rows: own.encode_batch_list(rows, parallel=False),
        as_bytes,
    )
    ours = _each(inputs.ours, model, many, batches(texts))
    yield Case("`encode_batch`, ids", *input, ours, {"gigatoken": peer})


def _with_offsets(tokenizer, text):
    encoding = tokenizer.encode(text)
    return encoding.ids, encoding.offsets


def _decoding(inputs, model, size):
    """Yield the cases of decoding, against both peers."""
    ids, input = inputs.ids(model, size), f"{size} rows"
    one = _against_reference(inputs, model, "`decode`", input, lambda t, row: t.decode(row), ids)
    one.peers["gigatoken"] = _each(inputs.gigatoken, model, lambda t, r: t.decode(r).decode(), ids)
    yield one
    yield _against_reference(
        *(inputs, model, "`decode_batch`", input),
        *(lambda tokenizer, rows: tokenizer.decode_batch(rows), batches(ids), len(ids)),
    )


def _words(inputs, model):
    """Yield the cases of lists of words, with their ids and word ids."""
    words = " ".join(inputs.texts("short")).split()[:100_000]
    rows = [words[at : at + SENTENCE_WORDS] for at in range(0, len(words), SENTENCE_WORDS)]
    case = partial(_against_reference, inputs, model, input=f"lists of {SENTENCE_WORDS} words")

    def one(tokenizer, row):
        encoding = tokenizer.encode(row, is_pretokenized=True)
        return encoding.ids, encoding.word_ids

    def many(tokenizer, rows):
        return [(each.ids, each.word_ids) for each in tokenizer.encode_batch(rows, True)]

    def load_encoder(model):
        return streamtok.encoder(inputs.ours(model), fields=["input_ids", "word_ids"])

    def as_column(encode, rows):
        return [*zip(*encode({"text": rows}).values(), strict=True)]

    yield case("`encode`, ids and word ids", call=one, items=rows)
    yield case("`encode_batch`, the same", call=many, items=batches(rows), rows=len(rows))
    column = case("`encoder`, the same", call=many, items=batches(rows), rows=len(rows))
    column.ours = _each(load_encoder, model, as_column, [*map(pa.array, batches(rows))])
    yield column


def tokenizer(inputs):
    """Yield the cases of `Tokenizer`."""
    for model in inputs.models(*LOADED_MODELS):
        yield _loading(inputs, model)
        title, texts = "`encode`, ids and offsets", inputs.texts("short")[:5000]
        yield _against_reference(inputs, model, title, "short rows", _with_offsets, texts)
    for model in inputs.models("gpt2", "llama3_1"):
        for size, kind in [("short", "en"), *product(["long"], material.KINDS)]:
            yield from _ids(inputs, model, size, kind)
    for size in SIZES:
        yield from _decoding(inputs, inputs.models("gpt2")[0], size)
    for model in inputs.models(*WORD_MODELS):
        yield from _words(inputs, model)


def accelerate(inputs):
    """Yield the cases of `tokenizer(texts, truncation=True)`, with and without `accelerate`."""

    def call(tokenizer, texts):
        return tokenizer(texts, truncation=True).data

    def load(model, change=lambda tokenizer: tokenizer):
        tokenizer = change(inputs.transformers(model, model_max_length=512))
        call(tokenizer, ["a"] * 100), call(tokenizer, "a")
        return tokenizer

    models = inputs.models("gpt2", "bert-base-uncased")
    for model, size in product(models, SIZES):
        texts = inputs.texts(size)[: len(inputs.texts(size)) // 4]
        for title, items in (("One text a call", texts), ("Batches", batches(texts))):
            ours = _each(partial(load, change=streamtok.accelerate), model, call, items)
            peers = {"`transformers`": _each(load, model, call, items)}
            yield Case(title, f"{model}, {size} rows", len(texts), ours, peers)
