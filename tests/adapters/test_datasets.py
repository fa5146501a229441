import copy
import gzip
import json
import pickle
import random
import subprocess
import sys
import weakref
from textwrap import dedent

import datasets
import pyarrow as pa
import pytest
from datasets.fingerprint import Hasher
from support.columns import TEXTS, expected, small_reference

import streamtok
from streamtok.adapters import datasets as lazy
from streamtok.adapters import kinds
from streamtok.errors import InputError, TokenizerError
from streamtok.pipeline import pickling
from streamtok.pipeline.encode.columns import ColumnEncoder

# Null and empty texts come first, where they would leave untyped values to fix the schema.
ROWS = [None, None, "", "", *TEXTS]
INPUT = {"text": ROWS, "n": list(range(len(ROWS)))}
WANTED = expected(small_reference(), ROWS)
OVERFLOW = {"max_length": 2, "fields": ["length", "overflow_to_sample_mapping"]}
both_modes = pytest.mark.parametrize("batched", [False, True])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    small_reference().save(str(path))
    return path


@pytest.fixture(scope="module")
def encode(path):
    return streamtok.encoder(path)


@pytest.fixture
def dataset():
    return datasets.Dataset.from_dict(INPUT)


@pytest.fixture(params=["shortcut", "plain"])
def either_way(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(lazy, "_shortcut_works", lambda: False)
    kinds._wrapper.cache_clear()
    kinds.reader_ahead.cache_clear()
    yield
    kinds._wrapper.cache_clear()
    kinds.reader_ahead.cache_clear()


def test_the_shortcut_works_with_the_installed_datasets():
    assert lazy._shortcut_works()


@both_modes
@pytest.mark.parametrize("format", [None, "arrow", "pandas", "polars"])
def test_map_writes_arrow_types_from_the_first_row(encode, dataset, batched, format):
    formatted = dataset.with_format(format)

    def with_typed_text(frame):
        return encode(frame).astype({"text": "string"})

    # Where pandas holds strings as objects, any `map` loses the type of an input that starts null.
    untyped = format == "pandas" and formatted[:2]["text"].dtype == object
    function = with_typed_text if untyped else encode
    mapped = formatted.map(function, batched=batched, batch_size=2, writer_batch_size=2)
    assert mapped.to_dict() == INPUT | WANTED
    assert mapped.data.schema.field("input_ids").type.value_type == pa.int32()
    assert mapped.data.schema.field("offset_mapping").type.value_type.list_size == 2


@both_modes
@pytest.mark.parametrize("remove", [[], ["text"], ["text", "n"]])
def test_remove_columns(either_way, encode, dataset, batched, remove):
    kept = {name: rows for name, rows in INPUT.items() if name not in remove}
    assert dataset.map(encode, batched=batched, remove_columns=remove).to_dict() == kept | WANTED


@both_modes
@pytest.mark.parametrize("remove", [[], ["input_ids"]])
def test_a_field_replaces_a_column_of_its_name(encode, dataset, batched, remove):
    stale = dataset.add_column("input_ids", [[7]] * len(ROWS))
    assert stale.map(encode, batched=batched, remove_columns=remove).to_dict() == INPUT | WANTED


@both_modes
def test_after_a_shuffle_and_in_numpy_format(encode, dataset, batched):
    shuffled = dataset.shuffle(seed=1)
    for source in (shuffled, shuffled.with_format("numpy")):
        mapped = source.map(encode, batched=batched).to_dict()
        assert mapped["input_ids"] == [WANTED["input_ids"][row] for row in mapped["n"]]


@both_modes
def test_inside_the_users_function(either_way, encode, dataset, batched):
    def run(function):
        return dataset.map(function, batched=batched).to_dict()

    def with_labels(batch):
        answer = encode(batch)
        answer["labels"] = answer["input_ids"]
        del answer["offset_mapping"]
        return answer

    def updating(batch):
        batch.update(encode(batch))
        return batch

    ids = WANTED["input_ids"]
    assert run(lambda batch: encode(batch)) == INPUT | WANTED
    assert run(lambda batch: {**encode(batch)}) == INPUT | WANTED
    assert run(lambda batch: batch | encode(batch)) == INPUT | WANTED
    assert run(lambda batch: encode(batch) | {"m": batch["n"]}) == INPUT | WANTED | {
        "m": INPUT["n"]
    }
    assert run(lambda batch: copy.deepcopy(encode(batch))) == INPUT | WANTED
    assert run(updating) == INPUT | WANTED
    assert run(with_labels) == INPUT | {"input_ids": ids, "labels": ids}
    assert run(lambda batch: {"ids": encode(batch)["input_ids"]}) == INPUT | {"ids": ids}


def test_the_users_changes_to_text_and_answer_are_kept(encode):
    def wrapper(batch):
        batch["text"][0] = "one"
        answer = encode(batch)
        answer["input_ids"][0].append(9)
        return answer

    mapped = datasets.Dataset.from_dict({"text": ["stale"]}).map(wrapper, batched=True)
    assert mapped[0]["input_ids"] == [*WANTED["input_ids"][-1], 9]


@both_modes
def test_decoding_what_was_encoded(path, encode, dataset, batched):
    decode = streamtok.decoder(path, output_column="back")
    short = dataset.select([0, 2, 4])
    wanted = [None, "", ROWS[4]]
    assert short.map(encode).map(decode, batched=batched).to_dict()["back"] == wanted
    assert (
        short.map(lambda batch: decode(encode(batch)), batched=batched).to_dict()["back"] == wanted
    )


def test_overflow_repeats_the_columns_that_are_kept(path):
    encode = streamtok.encoder(path, **OVERFLOW)
    dataset = datasets.Dataset.from_dict({"text": ["zzz", "z"], "label": ["no", "yes"]})
    dataset = dataset.class_encode_column("label")
    mapped = dataset.map(encode, batched=True, remove_columns="text")
    assert mapped.features["label"] == dataset.features["label"]
    assert mapped.to_dict() == {
        "label": [0, 0, 1],
        "length": [2, 1, 1],
        "overflow_to_sample_mapping": [0, 0, 1],
    }
    with pytest.raises(InputError, match="batched=True"):
        dataset.map(encode)


def test_overflow_leaves_the_users_batch_alone(either_way, path):
    encode = streamtok.encoder(path, **OVERFLOW)

    def wrapper(batch):
        answer = encode(batch)
        assert list(answer) == OVERFLOW["fields"]
        answer["text"] = [batch["text"][row] for row in answer.pop("overflow_to_sample_mapping")]
        return answer

    mapped = datasets.Dataset.from_dict({"text": ["zzz", "y"]}).map(wrapper, batched=True)
    assert mapped.to_dict() == {"text": ["zzz", "zzz", "y"], "length": [2, 1, 1]}


def test_a_dataset_dict_with_an_empty_split(encode, dataset):
    splits = datasets.DatasetDict(train=dataset, test=dataset.select([])).map(encode, batched=True)
    assert splits["train"].to_dict() == INPUT | WANTED
    assert len(splits["test"]) == 0


@both_modes
@pytest.mark.parametrize("format", [None, "arrow"])
def test_streaming_gives_plain_lists(encode, dataset, batched, format):
    stream = dataset.to_iterable_dataset().with_format(format)
    mapped = stream.map(encode, batched=batched, batch_size=3, remove_columns=["text", "n"])
    rows = json.loads(json.dumps(list(mapped.with_format(None))))
    assert rows == pa.table(WANTED).to_pylist()


@pytest.fixture
def calls(monkeypatch):
    """The number of rows in each call to an engine."""
    sizes, encode = [], ColumnEncoder._encode

    def counting(self, recipe, texts, counts):
        sizes.append(len(texts.starts) - 1)
        return encode(self, recipe, texts, counts)

    monkeypatch.setattr(ColumnEncoder, "_encode", counting)
    return sizes


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary()], ids=str)
def test_single_rows_are_read_ahead_in_any_order(encode, calls, kind):
    rows = [None if n % 17 == 3 else f"row {n}" * (n % 3) for n in range(300)]
    chunks = [pa.array(rows[:120], kind), pa.array(["cut", *rows[120:], "off"], kind)[1:-1]]
    dataset = datasets.Dataset(pa.table({"text": pa.chunked_array(chunks)}))
    wanted = expected(small_reference(), rows)["offset_mapping"]
    orders = [range(300), range(0, 300, 3), range(299, -1, -1), [5, 5, 200, 6, 7, 8, 5, 299]]
    for order in [*orders, random.Random(0).sample(range(300), 300)]:
        calls.clear()
        mapped = dataset.select(order).map(encode)
        assert mapped.to_dict()["offset_mapping"] == [wanted[row] for row in order]
        assert sum(calls) <= 600
        if order == range(300) and kind != pa.binary():
            assert len(calls) < 40


def test_reading_ahead_raises_nothing_for_rows_that_are_not_mapped():
    known = streamtok.Tokenizer(streamtok.models.WordLevel({"a": 0}, unk_token="missing"))
    dataset = datasets.Dataset.from_dict({"text": ["a"] * 9 + ["b"]})
    encode = streamtok.encoder(known)
    assert dataset.select(range(9)).map(encode).to_dict()["input_ids"] == [[0]] * 9
    with pytest.raises(InputError, match="missing"):
        dataset.map(encode)


def test_reading_ahead_does_not_hoard_encoders_made_for_one_row(path):
    tokenizer, alive = streamtok.Tokenizer.from_file(path), weakref.WeakSet()

    def wasteful(row):
        encode = streamtok.encoder(tokenizer)
        alive.add(encode._operators[0])
        return {**encode(row), "alive": len(alive)}

    mapped = datasets.Dataset.from_dict({"text": ["a"] * 40}).map(wasteful, new_fingerprint="x")
    assert max(mapped["alive"]) < 12


def test_a_single_row_is_not_padded_to_its_neighbours(path, dataset):
    assert (
        dataset.map(streamtok.encoder(path, padding=True)).to_dict()["input_ids"]
        == WANTED["input_ids"]
    )


def test_a_missing_column(encode, dataset):
    with pytest.raises(InputError, match="text columns: 'body'"):
        dataset.rename_column("text", "body").map(encode)


def run_script(tmp_path, source, *arguments):
    script = tmp_path / "script.py"
    script.write_text(dedent(source))
    command = [sys.executable, "-W", "error::UserWarning", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_after_use_neither_hang_nor_warn(path, tmp_path, method):
    source = f"""
        import json, sys
        import datasets, multiprocess, streamtok

        if __name__ == "__main__":
            multiprocess.set_start_method(sys.argv[1])
            datasets.disable_progress_bars()
            encode = streamtok.encoder(sys.argv[2])
            encode({{"text": "in use before the workers start"}})
            dataset = datasets.Dataset.from_dict({INPUT!a})
            print(json.dumps(dataset.map(encode, batched=True, num_proc=2).to_dict()))
    """
    assert run_script(tmp_path, source, method, path) == INPUT | WANTED


def test_the_fingerprint_is_the_same_after_use_elsewhere_and_in_a_new_interpreter(path, tmp_path):
    encode, decode = streamtok.encoder(path), streamtok.decoder(path)
    before = [Hasher.hash(encode), Hasher.hash(decode)]
    decode(encode({"text": TEXTS}))
    assert [Hasher.hash(encode), Hasher.hash(decode)] == before

    moved = tmp_path / "other.json.gz"
    moved.write_bytes(gzip.compress(path.read_bytes()))
    source = """
        import json, sys, streamtok
        from datasets.fingerprint import Hasher
        functions = streamtok.encoder, streamtok.decoder
        print(json.dumps([Hasher.hash(function(sys.argv[1])) for function in functions]))
    """
    assert run_script(tmp_path, source, moved) == before


def test_one_changed_merge_or_option_changes_the_fingerprint(path, tmp_path):
    content = json.loads(path.read_text())
    (tmp_path / "same.json").write_text(json.dumps(content))
    content["model"]["merges"].pop()
    (tmp_path / "changed.json").write_text(json.dumps(content))
    changes = [
        {},
        {"column": "body"},
        {"pair_column": "body"},
        {"fields": ["input_ids"]},
        {"offset_unit": "byte"},
        {"add_special_tokens": False},
        {"max_length": 8},
        {"max_length": 9},
        {"max_length": 9, "stride": 1},
        {"padding": True},
        {"bos": 0},
        {"eos": 0},
        {"split_special_tokens": True},
        {"exact_offsets": False},
    ]
    functions = [streamtok.encoder(tmp_path / "same.json", **options) for options in changes]
    functions.append(streamtok.encoder(tmp_path / "changed.json"))
    assert len({Hasher.hash(function) for function in functions}) == len(functions)


def test_a_process_builds_a_function_once(path):
    data = pickle.dumps(streamtok.encoder(path, eos="</s>"))
    pickling._live_tokenizers.clear()
    first, second = pickle.loads(data), pickle.loads(data)
    assert first.tokenizer.tokenizer is second.tokenizer.tokenizer
    assert first({"text": ""}) == {"input_ids": [1], "offset_mapping": [[0, 0]]}
    assert Hasher.hash(first) == Hasher.hash(streamtok.encoder(path, eos="</s>"))


@pytest.mark.filterwarnings("ignore")
def test_a_stage_written_in_python_runs_but_cannot_be_live(path):
    class Lower:
        def normalize(self, text):
            text.lowercase()

    tokenizer = streamtok.Tokenizer.from_file(str(path))
    tokenizer.normalizer = streamtok.normalizers.Normalizer.custom(Lower())
    encode = streamtok.encoder(tokenizer)
    mapped = datasets.Dataset.from_dict({"text": ["ONE"]}).map(encode)
    assert mapped[0]["input_ids"] == WANTED["input_ids"][-1]
    with pytest.raises(TokenizerError, match="written in Python"):
        pickle.dumps(encode)


@pytest.mark.parametrize("first", ["", None])
@pytest.mark.parametrize("format", [None, "numpy"])
@pytest.mark.parametrize("remove", [None, "input_ids"])
@pytest.mark.parametrize("way", ["rows", "batches", "batches through a function"])
def test_a_first_batch_without_tokens_fixes_no_wrong_type(encode, first, format, remove, way):
    rows = {"text": [first] * 2 + ["アメ"], "input_ids": [[0]] * 3}
    function = (lambda batch: {**encode(batch)}) if "function" in way else encode
    dataset = datasets.Dataset.from_dict(rows).with_format(format)
    mapped = dataset.map(
        function, batched=way != "rows", batch_size=2, writer_batch_size=2, remove_columns=remove
    )
    assert mapped.with_format(None)[2] == {"text": "アメ", **encode({"text": "アメ"})}
