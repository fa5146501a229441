import json
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from support.jobs import byte_reference, byte_tokenizer, contents, documents, shard_paths, stored
from support.sources import ids_with_eos, released, source

from streamtok import StreamtokError, mix, open_tokens
from streamtok.cli.mix import command
from streamtok.jobs.mixing import reading
from streamtok.jobs.mixing.takes import Stock, plan_takes, row_keys
from streamtok.jobs.reports.verify import verify
from streamtok.shards.formats import raw


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    web = source(folder, "web", texts=documents(2600, 0, words=8), shard_size=15_000)
    code = source(folder, "code", texts=documents(150, 1, words=40), format="megatron")
    return {web: 0.6, code: 0.4}


def texts_in(folder):
    return byte_reference().decode_batch([row.tolist() for row in open_tokens(folder)])


def test_weights_are_even_shares_of_tokens(weights, tmp_path):
    report = mix(weights, tmp_path, tokens="90k", seed=1, shard_size="100kB", workers=1)
    texts, lengths = texts_in(tmp_path), [*map(len, open_tokens(tmp_path))]
    is_web = np.repeat([text.startswith("0/") for text in texts], lengths)
    assert len(is_web) == report.tokens == pytest.approx(90_000, rel=0.001)
    assert is_web.mean() == pytest.approx(0.6, rel=0.001)
    assert [share.taken for share in report.sources] == [is_web.sum(), (~is_web).sum()]
    assert all(abs(part.mean() - 0.6) < 0.04 for part in np.array_split(is_web, 10))
    assert max(Counter(text for text in texts if text.startswith("0/")).values()) == 1
    code = [text for text in texts if text.startswith("1/")]
    assert sorted(code[:150]) == sorted(code[150:300]) == sorted(documents(150, 1, words=40))
    assert code[:150] != code[150:300]
    assert report.shards > 1
    assert verify(tmp_path, workers=1).problems == []


@pytest.mark.parametrize("spread", [0, 0.02, 1, 2])
def test_quotas_are_met_whatever_the_lengths(spread):
    rng = np.random.default_rng(0)
    for case in range(20):
        counts = rng.integers(1, rng.choice([10, 100, 3000]), 60)
        lengths = [np.ceil(rng.lognormal(5, spread, count)).astype(np.int64) for count in counts]
        stocks = [Stock(len(each), int(each.sum())) for each in lengths]
        wanted = int(sum(map(np.sum, lengths)) * rng.choice([0.02, 0.5, 0.999, 1, 1.3]))
        takes = [*plan_takes(0, lambda epoch: stocks, wanted, case, lambda at, epoch: lengths[at])]  # noqa: B023
        taken = sum(
            lengths[take.shard][row_keys(take, lengths[take.shard], case) >= 0].sum()
            for take in takes
        )
        assert abs(taken - wanted) <= max(wanted / 1000, 150)


@pytest.mark.parametrize("format", ["arrow", "megatron", "olmo"])
def test_the_pieces_in_which_a_shard_is_read_change_nothing(format, tmp_path, monkeypatch):
    texts = documents(80, words=30)
    folder = source(tmp_path, "web", texts=texts, format=format)
    tokens, mixed = open_tokens(folder).total, []
    for number, (held, read) in enumerate([(1 << 26, 1 << 22), (4 * tokens, 50), (0, 1)]):
        monkeypatch.setattr(reading, "_HELD_BYTES", held)
        monkeypatch.setattr(raw, "_READ_TOKENS", read)
        mix([folder], tmp_path / f"{number}", tokens=tokens * 3 // 2, workers=1)
        mixed.append(texts_in(tmp_path / f"{number}"))
    assert mixed[0] == mixed[1] == mixed[2] and sorted(mixed[0][:80]) == sorted(texts)


def test_the_same_by_workers_ranks_and_resuming(weights, tmp_path, monkeypatch):
    options = {"tokens": 60_000, "seed": 3, "shard_size": "100kB", "format": "raw", "pack": 64}
    mix(weights, tmp_path / "one", workers=1, **options)
    mix(weights, tmp_path / "two", workers=2, **options)
    for rank in (0, 1, 0, 1):
        shared = {"rank": rank, "world_size": 2, "shuffle_by_rank": True}
        mix(weights, tmp_path / "ranks", workers=1, **shared, **options)

    def stop(now):
        if now.phase == phase and now.fraction > 0.3:
            raise KeyboardInterrupt

    monkeypatch.setattr(reading, "_BLOCK_TOKENS", 100)
    monkeypatch.setattr(raw, "_READ_TOKENS", 77)
    for phase in ("Encoding", "Mixing"):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            mix(weights, tmp_path / "resumed", workers=1, progress=stop, **options)
        with pytest.raises(StreamtokError, match="resumed is unfinished"):
            open_tokens(tmp_path / "resumed")
    assert mix(weights, tmp_path / "resumed", workers=1, **options).kept_shards
    for name in ("two", "ranks", "resumed"):
        assert contents(tmp_path / name) == contents(tmp_path / "one")
    mix(weights, tmp_path / "other", workers=1, **options | {"seed": 4})
    assert contents(tmp_path / "other") != contents(tmp_path / "one")


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_shared_columns_are_carried_and_others_named(format, tmp_path):
    def one(name, seed, columns, **options):
        texts = [None, *documents(99, seed)]
        columns = {"labels": [[seed, at] for at in range(100)], **columns}
        fields = "input_ids,offset_mapping"
        return source(tmp_path, name, texts=texts, columns=columns, fields=fields, **options)

    a = one("a", 0, {"id": [*range(100)], "url": ["x"] * 100})
    b = one("b", 1, {"id": ["x"] * 100}, format="arrow")
    with pytest.warns(UserWarning, match="leaves out .*id.*url"):
        report = mix([a, b], tmp_path / "out", workers=1, format=format)
    assert "Left out 1 null or empty row" in str(report)
    mix([tmp_path / "out"], tmp_path / "again", workers=1)
    table = stored(tmp_path / "again")
    assert table.column_names == ["labels", "input_ids", "offset_mapping"]
    labels = [f"{seed}/{at - 1}" for seed, at in table["labels"].to_pylist()]
    assert labels == [text.split()[0] for text in texts_in(tmp_path / "again")]
    assert len(labels) == 198
    with pytest.warns(UserWarning, match="labels.*the raw format stores ids alone"):
        mix([a, b], tmp_path / "raw", workers=1, format="raw")


def test_packing_carries_labels(tmp_path):
    texts = documents(80)
    labels = pa.array([[-id for id in ids_with_eos(text)] for text in texts], pa.list_(pa.int32()))
    a = source(tmp_path, "a", texts=texts, columns={"labels": labels, "id": [*range(80)]})
    with pytest.warns(UserWarning, match="leaves out 'id', since"):
        mix([a], tmp_path / "out", workers=1, pack=50, position_ids=False)
    for row in stored(tmp_path / "out").to_pylist():
        assert row["labels"] == [-id for id in row["input_ids"]]


def test_a_padded_source_is_refused(tmp_path):
    tokenizer = type(byte_tokenizer()).from_str(byte_tokenizer().to_str())
    tokenizer.enable_padding(pad_id=0, pad_token=tokenizer.id_to_token(0))
    padded = source(tmp_path, "a", 5, tokenizer=tokenizer, padding="max_length", max_length=999)
    with pytest.raises(StreamtokError, match="is padded"):
        mix([padded], tmp_path / "out")


def test_one_tokenizer_in_two_layouts(tmp_path):
    content = json.loads(byte_tokenizer().to_str())
    vocab = [*content["model"]["vocab"].items()]
    content["model"]["vocab"] = dict(random.Random(0).sample(vocab, len(vocab)))
    (tmp_path / "other.json").write_text(json.dumps(content, indent=3))
    folders = [source(tmp_path, "a"), source(tmp_path, "b", tokenizer=tmp_path / "other.json")]
    assert mix(folders, f"memory://{tmp_path}/out").rows == 600


def test_refusals(weights, tmp_path):
    web, other = next(iter(weights)), byte_tokenizer()
    other.add_tokens(["new"])
    for second, fault in [
        (source(tmp_path, "other", tokenizer=other), "different tokenizers"),
        (source(tmp_path, "packed", pack=64), "packed is packed"),
        (released(tmp_path) / "half-finished", "half-finished is unfinished"),
        (source(tmp_path, "empty", texts=[None]), "empty has no tokens"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            mix({web: 1, second: 1}, tmp_path / "out")
    with pytest.raises(StreamtokError, match="would be repeated"):
        mix(weights, tmp_path / "out", tokens="10T")
    assert not (tmp_path / "out").exists()
    with pytest.raises(StreamtokError, match="is a source"):
        mix(weights, web, overwrite=True)

    shard = shard_paths(source(tmp_path, "damaged", format="raw"))[0]
    shard.write_bytes(shard.read_bytes()[::-1])
    with pytest.raises(StreamtokError, match="does not match its checksum"):
        mix([tmp_path / "damaged"], tmp_path / "out", workers=1)


def test_a_miss_is_told(tmp_path):
    long = source(tmp_path, "long", texts=["a" * 99] * 5)
    with pytest.warns(UserWarning, match="whole documents give 200 tokens of .* instead of 230"):
        mix({long: 1}, tmp_path / "out", tokens=230, workers=1)


def test_the_command_shows_the_plan_first(weights, tmp_path):
    def run(*words):
        words = [*words, "--output", str(tmp_path / "out"), "--tokens", "10k", "--workers", "1"]
        return CliRunner().invoke(command, words, catch_exceptions=False).stdout

    web, code = weights
    plan = run(f"{web}=75%", f"{code}=25%", "--dry-run")
    total = open_tokens(web).total
    row = [str(web), "75.00%", f"{total:,}", "7,500", f"{7500 / total:.2f}"]
    assert plan.splitlines()[1].split() == row
    assert not (tmp_path / "out").exists()
    assert run(f"{web}=3", f"{code}=1").startswith(plan)
    assert open_tokens(tmp_path / "out").total == pytest.approx(10_000, abs=10)
    with pytest.raises(StreamtokError, match="needs a weight"):
        run(str(web))
