"""One `Pipeline` gives the same rows through every interface."""

import json
import pickle

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support.jobs import (
    EOS,
    byte_reference,
    byte_tokenizer,
    contents,
    documents,
    encode,
    manifest_of,
    stored,
    write_parquet,
)

import streamtok
from streamtok import Pipeline, StreamtokError, chunker, encoder, packer, transform, where
from streamtok.jobs.reports.verify import verify
from streamtok.jobs.scan.files import FileSource

TEXTS = documents(60)
TABLE = pa.table({"text": TEXTS, "score": [at % 5 for at in range(60)], "id": range(60)})


def shout(table):
    return table.set_column(
        table.schema.get_field_index("text"), "text", pc.ascii_upper(table["text"])
    )


def five_steps():
    tokenizer = byte_tokenizer()
    return Pipeline(
        where("score >= 2"),
        transform(shout, id="shout"),
        chunker(tokenizer, max_tokens=40),
        encoder(tokenizer, eos=EOS, fields=["input_ids", "length"]),
        where("length >= 16"),
    )


@pytest.fixture
def corpus(data):
    pq.write_table(TABLE[:25], data / "a.parquet")
    pq.write_table(TABLE[25:], data / "b.parquet")
    return data


def test_five_steps_give_the_same_rows_everywhere(corpus, out):
    pipe = pickle.loads(pickle.dumps(five_steps()))
    wanted = pipe(TABLE).to_pylist()
    eos = byte_reference().token_to_id(EOS)
    assert len(wanted) > len({row["id"] for row in wanted}) > 20
    for row in wanted:
        text = pc.ascii_upper(TEXTS[row["id"]]).as_py()[row["start"] : row["end"]]
        assert row["input_ids"] == [*byte_reference().encode(text).ids, eos]
        assert row["score"] >= 2 and row["length"] == len(row["input_ids"]) >= 16

    dataset = datasets.Dataset(TABLE)
    assert dataset.map(pipe, batched=True, batch_size=7, num_proc=2).to_list() == wanted
    assert list(dataset.to_iterable_dataset().map(pipe, batched=True, batch_size=7)) == wanted
    assert pa.table(pipe(TABLE.to_pydict())).to_pylist() == wanted
    assert pa.table(pipe(TABLE.to_pandas())).to_pylist() == wanted
    report = pipe.run(corpus, out, workers=2)
    assert stored(out).to_pylist() == wanted
    assert report.dropped_rows["where"] > 24 and verify(out).problems == []
    tokens = streamtok.open_tokens(out)
    origins = [tokens.locate(at) for at in range(len(wanted))]
    assert [row + 25 * file.endswith("b.parquet") for file, row in origins] == [
        row["id"] for row in wanted
    ]


@pytest.mark.parametrize("format", ["parquet", "megatron"])
@pytest.mark.parametrize("shuffle", [None, 1])
def test_a_packer_ends_a_pipeline_in_any_format(format, shuffle, corpus, out):
    rows = five_steps()(TABLE)["input_ids"].to_pylist()
    Pipeline(five_steps(), packer(64)).run(corpus, out, format=format, shuffle=shuffle)
    tokens = streamtok.open_tokens(out)
    found = [id for row in tokens for id in row.tolist()]
    wanted = [id for row in rows for id in row]
    assert sorted(found) == sorted(wanted) and (found == wanted) == (shuffle is None)
    assert tokens.locate(token=0).row >= 0


def test_steps_may_follow_the_packer(corpus, out):
    def mark(table):
        return table.append_column("size", pc.list_value_length(table["input_ids"]))

    steps = encoder(byte_tokenizer(), eos=EOS), packer(64), transform(mark, id="1")
    Pipeline(*steps, where("size = 64")).run(corpus, out, shuffle=1)
    assert {*stored(out)["size"].to_pylist()} == {64}
    assert verify(out).problems == []


def test_the_flags_build_the_same_job_as_the_steps(corpus, out, tmp_path):
    tokenizer = byte_tokenizer()
    encode(corpus, out, tokenizer=tokenizer, where="score > 1", eos=EOS, pack=32)
    pipe = Pipeline(where("score > 1"), encoder(tokenizer, eos=EOS), packer(32))
    assert pipe.run(corpus, out).kept_shards == 2


def test_steps_in_another_order_are_another_job(corpus, out):
    steps = where("score > 1"), transform(shout, id="1")
    Pipeline(*steps, encoder(byte_tokenizer())).run(corpus, out)
    with pytest.raises(StreamtokError, match="holds a job with steps="):
        Pipeline(*steps[::-1], encoder(byte_tokenizer())).run(corpus, out)


def test_each_of_two_conditions_is_part_of_the_job(corpus, out):
    def run(second):
        Pipeline(where("score > 0"), encoder(byte_tokenizer()), where(second)).run(corpus, out)

    run("id < 50")
    with pytest.raises(StreamtokError, match="where#3="):
        run("id < 40")


def test_two_encoders_store_two_columns(data, out):
    write_parquet(data / "a.parquet", ["ab", "c"], {"title": ["x", "yz"]})
    options = {"fields": "input_ids", "add_special_tokens": False}
    title = encoder(byte_tokenizer(), "title", output_prefix="title_", **options)
    Pipeline(title, encoder(byte_tokenizer(), **options)).run(data, out)
    sizes = {name: [*map(len, rows)] for name, rows in stored(out).to_pydict().items()}
    assert sizes == {"title_input_ids": [1, 2], "input_ids": [2, 1]}


def test_a_transform_may_make_the_text(data, out):
    (data / "a.jsonl").write_text(json.dumps({"body": "ab"}))
    make = transform(lambda table: table.append_column("text", table["body"]), id="1")
    pipe = Pipeline(make, encoder(byte_tokenizer(), fields="input_ids"))
    with pytest.raises(StreamtokError, match="Set column"):
        pipe.run(data, out)
    assert pipe.run(data, out, column="body").tokens == 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_condition_after_a_transform_reads_its_columns_and_the_inputs(name, data, out):
    rows = [{"text": "a" * size, "score": size % 2} for size in range(1, 6)]
    if name == "a.jsonl":
        (data / name).write_text("\n".join(map(json.dumps, rows)))
    else:
        pq.write_table(pa.Table.from_pylist(rows), data / name)
    size = transform(lambda t: t.append_column("size", pc.utf8_length(t["text"])), id="1")

    def run(condition):
        return Pipeline(size, where(condition), encoder(byte_tokenizer())).run(data, out)

    with pytest.raises(StreamtokError, match="no input has a column 'scroe'"):
        run("size > 1 and scroe > 0")
    run("size > 1 and score > 0")
    assert stored(out)["size"].to_pylist() == [3, 5]


def test_a_bare_function_is_a_step_except_in_a_job(corpus, out):
    pipe = Pipeline(shout, encoder(byte_tokenizer()))
    assert pipe({"text": ["a"]})["input_ids"] == [byte_reference().encode("A").ids]
    with pytest.raises(StreamtokError, match=r"streamtok.transform\(function, id="):
        pipe.run(corpus, out)


def test_a_job_needs_a_tokenizer_and_keeps_labels(corpus, out):
    with pytest.raises(StreamtokError, match="needs a step with a tokenizer"):
        Pipeline(where("score > 1")).run(corpus, out)
    label = transform(lambda table: table.append_column("labels", table["input_ids"]), id="1")
    with pytest.raises(StreamtokError, match="would lose the labels"):
        Pipeline(encoder(byte_tokenizer(), eos=EOS), label).run(corpus, out, format="raw")
    assert not out.exists()


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv", "txt"])
@pytest.mark.parametrize("format", ["parquet", "megatron"])
def test_the_path_is_a_column(suffix, format, data, tmp_path):
    for name in ("kept", "other"):
        path = data / f"{name}.{suffix}"
        texts = {"jsonl": '{"text": "x"}', "csv": "text\nx", "txt": "x"}
        write_parquet(path, ["x"]) if suffix == "parquet" else path.write_text(texts[suffix])

    def texts(name, **options):
        encode(data, tmp_path / name, format=format, add_special_tokens=False, **options)
        folder = tmp_path / name / ("train" if "holdout" in options else "")
        return [byte_reference().decode(row.tolist()) for row in streamtok.open_tokens(folder)]

    paths = [f"{data}/{name}.{suffix}" for name in ("kept", "other")]
    assert texts("where", where="source_file like '%kept%'") == ["x"]
    assert texts("template", template="{source_file} {text}") == [f"{p} x" for p in paths]
    swap = lambda table: {"text": table["source_file"], "__row__": table["__row__"]}  # noqa: E731
    assert texts("transform", transform=swap, transform_id="1") == paths
    assert "source_file" not in manifest_of(tmp_path / "where")["schema"]


def test_a_holdout_by_path_keeps_each_file_on_one_side(data, out):
    for number in range(12):
        (data / f"{number}.txt").write_text("a\nb\nc")
    encode(data, out, holdout=0.5, holdout_key="source_file", fields="input_ids,source_file")
    sides = [stored(out / side)["source_file"].to_pylist() for side in ("train", "validation")]
    assert sum(map(len, sides)) == 36 and not {*sides[0]} & {*sides[1]}


def test_an_inputs_own_source_file_wins(data, out):
    write_parquet(data / "a.parquet", ["a", "b"], {"source_file": ["x", "y"]})
    assert encode(data, out, where="source_file = 'y'").rows == 1


@pytest.mark.parametrize("options", [{}, {"shuffle": 1, "pack": 32, "eos": EOS}])
def test_a_holdout_reads_once_and_finishes_either_side(options, corpus, out, monkeypatch):
    read, blocks = [], FileSource.blocks
    monkeypatch.setattr(FileSource, "blocks", lambda *a: read.append(None) or blocks(*a))
    report = encode(corpus, out, holdout=0.3, **options)
    assert (len(read), report.documents) == (2, 60)
    whole = {side: contents(out / side) for side in report.sides}
    next((out / "validation").glob("*.parquet")).unlink()
    again = encode(corpus, out, holdout=0.3, **options)
    assert again.sides["train"].encoded_bytes == 0 < again.sides["validation"].encoded_bytes
    assert {side: contents(out / side) for side in report.sides} == whole


def test_training_takes_a_condition(corpus, tmp_path):
    kept = TABLE.filter(pc.field("score") == 4)
    wanted = streamtok.train(kept, 300, quiet=True).to_str()
    for source in (corpus, TABLE, iter(TABLE.to_pylist())):
        assert streamtok.train(source, 300, quiet=True, where="score = 4").to_str() == wanted
    large = streamtok.train(TABLE, 330, quiet=True)
    pruned = streamtok.prune(large, corpus, 280, quiet=True, where="score = 4")
    assert pruned.to_str() == streamtok.prune(large, kept, 280, quiet=True).to_str()
    options = {"quiet": True, "checkpoint": tmp_path / "counts"}
    streamtok.train(corpus, 300, where="score = 4", **options)
    with pytest.raises(StreamtokError, match="read with other options"):
        streamtok.train(corpus, 300, where="score = 3", **options)


def test_a_bad_row_is_named_by_its_row_in_the_batch():
    batch = {"text": [b"a", b"b", b"\xff"], "n": np.arange(3)}
    with pytest.raises(StreamtokError, match="row 2"):
        Pipeline(where("n > 0"), encoder(byte_tokenizer()))(pa.table(batch))


@pytest.mark.parametrize(
    "options",
    [{"holdout": 0.5, "holdout_key": "source_file"}, {"where": "source_file not like '%old%'"}],
)
def test_a_job_that_reads_paths_refuses_moved_inputs(corpus, out, options):
    encode(corpus, out, **options)
    moved = corpus.rename(corpus.with_name("old"))
    with pytest.raises(StreamtokError, match=r"has moved to .* source_file"):
        encode(moved, out, **options)
    corpus.symlink_to(moved)
    assert encode(corpus, out, **options).encoded_bytes == 0


def test_a_transform_never_gets_a_json_number_as_text(data, tmp_path):
    rows = [{"text": "nine", "score": 9}, {"text": "ten", "score": 10}, {"text": "no", "score": 0}]
    (data / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    seen = []

    def run(function, **options):
        steps = transform(function, id="1"), where("score > 0"), encoder(byte_tokenizer())
        Pipeline(*steps).run(data, tmp_path / "out", workers=1, overwrite=True, **options)
        ids = stored(tmp_path / "out")["input_ids"].to_pylist()
        return byte_reference().decode_batch(ids)

    def reverse(table):
        seen.append(table.to_pylist()[0].get("score"))
        return table.take([2, 1, 0])

    assert run(reverse) == run(reverse, keep="score") == ["ten", "nine"]
    assert seen == [None, 9]
    with pytest.raises(StreamtokError, match="reads 'score': name that in keep"):
        run(lambda table: table.select(["text"]))


def test_a_transform_can_add_the_system_prompt_that_chats_lack(data, out):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
    table = pa.Table.from_pylist([{"messages": chat}])
    pq.write_table(table, data / "a.parquet")
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    pipe = Pipeline(
        transform(lambda rows: rows.append_column("system", [["Be brief"]]), id="1"),
        streamtok.chat_encoder(byte_tokenizer(), chat_template=template),
    )
    pipe.run(data, out, workers=1)
    (ids,) = stored(out)["input_ids"].to_pylist()
    assert [ids] == pipe(table)["input_ids"].to_pylist()
    assert byte_reference().decode(ids).startswith("system: Be brief")


def test_steps_in_a_harmful_order_are_refused(corpus, out):
    encode = encoder(byte_tokenizer(), eos=EOS)
    with pytest.raises(StreamtokError, match="put the chunker before the encoder"):
        Pipeline(encode, chunker(byte_tokenizer(), max_tokens=8))(TABLE)
    with pytest.raises(StreamtokError, match="pack only once"):
        Pipeline(encode, packer(4), packer(8)).run(corpus, out)


@pytest.mark.parametrize("streaming", [False, True])
def test_filter_is_refused_since_it_needs_a_mask(streaming):
    dataset = datasets.Dataset(TABLE)
    dataset = dataset.to_iterable_dataset() if streaming else dataset
    with pytest.raises(StreamtokError, match=r"use dataset\.map"):
        list(dataset.filter(where("score >= 2"), batched=True))


def test_only_the_last_encoder_shapes_what_is_stored(corpus, out):
    tokenizer = byte_tokenizer()
    steps = encoder(tokenizer), streamtok.decoder(tokenizer, skip_special_tokens=False)
    Pipeline(*steps, encoder(tokenizer, eos=EOS)).run(corpus, out, format="megatron")
    tokens = streamtok.open_tokens(out)
    assert tokens[0].tolist() == byte_reference().encode(TEXTS[0] + EOS).ids
    with pytest.raises(StreamtokError, match="'labels' would not fit"):
        Pipeline(encoder(tokenizer, fields="input_ids,labels"), encoder(tokenizer)).run(corpus, out)


def test_dropped_packed_rows_are_no_documents(corpus, out):
    steps = encoder(byte_tokenizer(), eos=EOS), packer(500), where("length(input_ids) = 500")
    assert Pipeline(*steps).run(corpus, out).dropped_rows == {"where": 2}
    assert streamtok.stats(out).documents == len(TEXTS)
