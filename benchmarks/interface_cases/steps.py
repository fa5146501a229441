"""Cases for `packer`, `collator`, `Pipeline` and the steps that read text."""

from itertools import product

import datasets
import pyarrow as pa
import pyarrow.compute as pc
from transformers import DataCollatorForSeq2Seq
from trl import pack_dataset

import streamtok

from .inputs import SIZES
from .maps import IDS, columns, mapping
from .timing import Case

PACKED_LENGTH = 2048
# Packing takes so little time that it gets each row several times. It keeps no cache.
PACKED_COPIES = 5


def _nothing():
    return None


def _packing(ids, size, strategy, theirs):
    """Return the case of one strategy of `packer`, against TRL's `theirs`."""
    dataset = datasets.Dataset.from_dict({"input_ids": ids * PACKED_COPIES})

    def ours(_):
        return streamtok.packer(PACKED_LENGTH, strategy=strategy)

    def peer():
        pack_dataset(dataset.take(1), PACKED_LENGTH, theirs)
        return lambda: pack_dataset(dataset, PACKED_LENGTH, theirs)

    def in_any_order(result):
        yield pc.list_flatten(result.data.table["input_ids"]).sort().to_numpy().tobytes()

    return Case(
        f"`packer`, {strategy}",
        f"{size} rows",
        len(dataset),
        mapping(dataset, _nothing, ours, batched=True, remove_columns=dataset.column_names),
        {f"TRL's `{theirs}`": peer},
        columns("input_ids") if strategy == "concatenate" else in_any_order,
    )


def _collating(inputs, model, ids, size):
    """Return the case of `collator`, in batches of eight rows."""
    rows = [{"input_ids": row, "labels": row} for row in ids]
    groups = [rows[at : at + 8] for at in range(0, len(rows), 8)]

    def contender(make):
        def prepare():
            collate = make()
            collate(groups[0])
            return lambda: map(collate, groups)

        return prepare

    def theirs():
        tokenizer = inputs.transformers(model)
        tokenizer.pad_token_id = 0
        return DataCollatorForSeq2Seq(tokenizer)

    def view(batches):
        return (batch[name].numpy().tobytes() for batch in batches for name in sorted(batch))

    peers = {"`DataCollatorForSeq2Seq`": contender(theirs)}
    return Case("`collator`", f"{size} rows", len(rows), contender(streamtok.collator), peers, view)


def _lowered(table):
    return table.set_column(
        table.schema.get_field_index("text"), "text", pc.utf8_lower(table["text"])
    )


def _of_rows(inputs, model, size):
    """Yield the cases of steps that read text, against what `datasets` itself offers."""
    texts = inputs.texts(size)
    scores = pa.array(number % 5 for number in range(len(texts)))
    dataset = datasets.Dataset(pa.table({"text": texts, "score": scores}))
    arrow = dataset.with_format("arrow")

    def case(call, load, ours, peer, theirs, view):
        ours = mapping(dataset, load, ours, batched=True)
        return Case(call, f"{size} rows", len(texts), ours, {peer: theirs} if peer else {}, view)

    def is_kept(table):
        return pc.greater_equal(table["score"], 3)

    def filtering():
        return lambda: arrow.filter(is_kept, batched=True).flatten_indices()

    def in_turn():
        peer = inputs.gigatoken(model)

        def encode(batch):
            return {"input_ids": peer.encode_batch_list(batch["text"], parallel=False)}

        return lambda: (
            arrow.filter(is_kept, batched=True).with_format(None).map(encode, batched=True)
        )

    def where(_):
        return streamtok.where("score >= 3")

    def pipeline(tokenizer):
        return streamtok.Pipeline(where(None), streamtok.encoder(tokenizer, **IDS))

    def chunker(tokenizer):
        return streamtok.chunker(tokenizer, max_tokens=128)

    items = [text for text in texts if len(text.split()) > 14][::100]
    benchmark = datasets.Dataset.from_dict({"text": items})

    def decontaminator(_):
        return streamtok.decontaminator(benchmark)

    def lacks_items(result):
        kept = set(result.data.table["text"].to_pylist())
        assert items and kept.isdisjoint(items) and len(kept) > len(texts) / 2
        return ()

    def is_whole(result):
        assert "".join(result.data.table["text"].to_pylist()) == "".join(texts)
        return ()

    def load():
        return inputs.ours(model)

    text, lowering = columns("text"), mapping(arrow, _nothing, lambda _: _lowered, batched=True)
    yield case("`where`", _nothing, where, "`filter`, flattened", filtering, text)
    transform = streamtok.transform(_lowered)
    yield case("`transform`", _nothing, lambda _: transform, "`map` in Arrow", lowering, text)
    peer, ids = "`filter`, then gigatoken", columns("input_ids")
    yield case("`Pipeline` of `where` and `encoder`", load, pipeline, peer, in_turn, ids)
    yield case("`chunker`", load, chunker, None, None, is_whole)  # chunker.py has its peers
    yield case("`decontaminator`", _nothing, decontaminator, None, None, lacks_items)


def cases(inputs):
    """Yield the cases of all these steps."""
    for model, size in product(inputs.models("gpt2"), SIZES):
        ids = inputs.ids(model, size)
        yield _packing(ids, size, "concatenate", "wrapped")
        yield _packing(ids, size, "best-fit", "bfd_split")
        yield _collating(inputs, model, ids, size)
        yield from _of_rows(inputs, model, size)
