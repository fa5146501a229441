"""Cases for `encoder` and `decoder` in `Dataset.map`, and on streaming datasets."""

import time
from itertools import product

import datasets
import pyarrow as pa
import pyarrow.compute as pc

import streamtok

from .inputs import SIZES
from .timing import Case

MODES = {"unbatched": False, "batched": True}
IDS = {"fields": ["input_ids"], "add_special_tokens": False}
# `datasets` would take longer to hash a tokenizer of `tokenizers` than to map a small dataset.
UNHASHED = {"new_fingerprint": "benchmark"}


def mapping(dataset, load, function, **options):
    """Return the contender that maps `function(load())` over a dataset, streaming or not."""
    is_stream = isinstance(dataset, datasets.IterableDataset)

    def prepare():
        tokenizer = load()
        if is_stream:
            streaming = {name: value for name, value in options.items() if name not in UNHASHED}
            return lambda: iter(dataset.map(function(tokenizer), **streaming))
        # What a process does only once, such as importing, is off the clock.
        dataset.take(1).map(
            function(tokenizer), keep_in_memory=True, **options | {"num_proc": None}
        )
        return lambda: dataset.map(function(tokenizer), load_from_cache_file=False, **options)

    return prepare


def columns(*names):
    """Return the view of these columns of a map's result, whatever their types and chunks."""

    def view(result):
        if not isinstance(result, datasets.Dataset):
            yield from ([row[name] for name in names] for row in result)
            return
        for column in map(result.data.table.column, names):
            if pa.types.is_string(column.type):
                yield column.to_pylist()
                continue
            for values in (pc.list_value_length(column), pc.list_flatten(column, recursive=True)):
                yield values.cast("int32").to_numpy().tobytes()

    return view


def _ids(inputs, model, dataset, batched, input):
    """Return the case of ids alone. A stream's rows reach the user, so gigatoken makes lists."""

    def theirs(tokenizer):
        if batched:
            return lambda batch: {
                "input_ids": tokenizer.encode_batch_list(batch["text"], parallel=False)
            }
        return lambda row: {"input_ids": tokenizer.encode(row["text"]).tolist()}

    def as_arrays(tokenizer):
        return lambda row: {"input_ids": tokenizer.encode(row["text"])}

    def contender(load, function):
        return mapping(dataset, lambda: load(model), function, batched=batched)

    peers = {"gigatoken": contender(inputs.gigatoken, theirs)}
    if isinstance(dataset, datasets.Dataset) and not batched:
        peers["gigatoken, as arrays"] = contender(inputs.gigatoken, as_arrays)
    return Case(
        f"`encoder`, ids, {'batched' if batched else 'unbatched'}",
        *input,
        contender(inputs.ours, lambda tokenizer: streamtok.encoder(tokenizer, **IDS)),
        peers,
        columns("input_ids"),
    )


def _offsets(inputs, model, dataset, input, **options):
    """Return the case of the default fields, against `transformers`."""
    left_out = {"return_attention_mask": False, "return_token_type_ids": False}

    def theirs(tokenizer):
        return lambda rows: tokenizer(rows["text"], return_offsets_mapping=True, **left_out)

    peer = mapping(dataset, lambda: inputs.transformers(model), theirs, **options, **UNHASHED)
    return Case(
        f"`encoder`, with offsets, {'batched' if options['batched'] else 'unbatched'}",
        *input,
        mapping(dataset, lambda: inputs.ours(model), streamtok.encoder, **options),
        {"`transformers`": peer},
        columns("input_ids", "offset_mapping"),
    )


def _streamed_offsets(inputs, model, stream, batched, input):
    """Return the case of the default fields, against streamtok's own ids alone."""

    def contender(**options):
        def function(tokenizer):
            return streamtok.encoder(tokenizer, **options)

        return mapping(stream, lambda: inputs.ours(model), function, batched=batched)

    def view(rows):
        reference = inputs.reference(model)
        for number, row in enumerate(rows):
            if "offset_mapping" in row and number % 20 == 0:
                assert [*map(tuple, row["offset_mapping"])] == reference.encode(row["text"]).offsets
            yield row["input_ids"]

    call = f"`encoder`, with offsets, {'batched' if batched else 'unbatched'}"
    return Case(call, *input, contender(), {"its ids alone": contender(fields="input_ids")}, view)


def _decoding(inputs, model, dataset, batched, input):
    """Return the case of `decoder`."""

    def theirs(tokenizer):
        decode = tokenizer.decode_batch if batched else tokenizer.decode
        return lambda rows: {"text": decode(rows["input_ids"])}

    peer = mapping(dataset, lambda: inputs.reference(model), theirs, batched=batched, **UNHASHED)
    return Case(
        f"`decoder`, {'batched' if batched else 'unbatched'}",
        *input,
        mapping(dataset, lambda: inputs.ours(model), streamtok.decoder, batched=batched),
        {"`tokenizers`": peer},
        columns("text"),
    )


def _datasets(inputs, model, size):
    """Return a dataset of texts, one of their ids, and the title and row count of both."""
    texts = datasets.Dataset.from_dict({"text": inputs.texts(size)})
    ids = datasets.Dataset.from_dict({"input_ids": inputs.ids(model, size)})
    return texts, ids, (f"{model}, {size} rows", len(texts))


def mapped(inputs):
    """Yield the cases of `Dataset.map`."""
    for model in inputs.models("gpt2"):
        for size in SIZES:
            texts, ids, input = _datasets(inputs, model, size)
            for batched in MODES.values():
                yield _ids(inputs, model, texts, batched, input)
                yield _offsets(inputs, model, texts, input, batched=batched)
                yield _decoding(inputs, model, ids, batched, input)
            if size == "short":  # where the cost of finding a row shows
                shuffled = (f"{input[0]}, shuffled", len(texts))
                yield _ids(inputs, model, texts.shuffle(seed=0), False, shuffled)
        yield _ids(inputs, model, texts.take(10), True, (f"{model}, ten long rows", 10))

        # Workers get a dataset's rows through its file.
        datasets.Dataset.from_dict({"text": inputs.english}).save_to_disk(inputs.folder / "english")
        stored = datasets.load_from_disk(inputs.folder / "english")
        input = f"{model}, documents, `num_proc=2`, wall time", len(stored)
        case = _offsets(inputs, model, stored, input, batched=True, num_proc=2)
        case.clock = time.perf_counter
        yield case


def streamed(inputs):
    """Yield the cases of `IterableDataset.map`."""
    for model, size in product(inputs.models("gpt2"), SIZES):
        texts, ids, input = _datasets(inputs, model, size)
        texts, ids = texts.to_iterable_dataset(), ids.to_iterable_dataset()
        for batched in MODES.values():
            yield _ids(inputs, model, texts, batched, input)
            yield _streamed_offsets(inputs, model, texts, batched, input)
            yield _decoding(inputs, model, ids, batched, input)
