"""`mix(after=)` and `mix(where=)`: which documents a stage may take."""

import random
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import releases
from support.jobs import (
    EOS,
    contents,
    documents,
    encode,
    model_folder,
    shard_paths,
    stored,
)
from support.sources import ids_with_eos, source

from streamtok import StreamtokError, mix, open_tokens
from streamtok.jobs.mixing import job as mix_job

pytestmark = pytest.mark.filterwarnings(
    "ignore:the mix leaves out", "ignore:whole documents", "ignore:.* is repeated"
)

ROWS = {"web": 240, "code": 90, "books": 30}
# Each condition, with the same test of a document's row and its length in the mix.
CONDITIONS = {
    None: lambda row, length: True,
    "length >= 30": lambda row, length: length >= 30,
    "score is null or score >= 2": lambda row, length: row % 5 >= 2,
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """`books` has no EOS of its own, and `code` no column `score`."""
    folder = tmp_path_factory.mktemp("sources")
    for seed, (name, rows) in enumerate(ROWS.items()):
        options = {"format": "megatron"} if name == "code" else {}
        if name == "books":
            options = {"eos": None, "tokenizer": model_folder(folder / "model")}
        scores = {"score": [row % 5 for row in range(rows)]}
        source(folder, name, rows, seed, columns=scores, shard_size=3000, **options)
    return {name: folder / name for name in ROWS}


def texts_in(folder):
    """The documents of a mix in their order, also if it is packed."""
    tokens = open_tokens(folder)
    text = tokens.tokenizer.decode(tokens.read(0, tokens.total).tolist(), False)
    return text.split(EOS)[:-1]


def run(sources, weights, output, **options):
    named = {sources[name]: weight for name, weight in weights.items()}
    return mix(named, output, workers=1, **options)


@pytest.mark.parametrize("case", range(8))
def test_no_document_comes_again_while_another_has_come_less_often(case, sources, tmp_path):
    rng, uses, before = random.Random(case), Counter(), None
    places = {name: shutil.copytree(at, tmp_path / name) for name, at in sources.items()}
    for stage in range(5):
        names = rng.sample(sorted(ROWS), rng.randint(1, 3))
        weights = {name: rng.randint(1, 4) for name in names}
        where = None if case < 3 else rng.choice([*CONDITIONS][: 2 if names == ["code"] else 3])
        tokens = rng.choice([1500, 6000, 20_000])
        options = {"seed": rng.randrange(2), "after": before, "where": where, "tokens": tokens}
        options |= rng.choice([{"format": "raw", "pack": 64}, {"eos": EOS}])
        report = run(places, weights, tmp_path / f"{stage}", **options)

        taken = texts_in(tmp_path / f"{stage}")
        for name, share in zip(names, report.sources, strict=True):
            seed = [*ROWS].index(name)
            test = CONDITIONS[None if name == "code" and "score" in f"{where}" else where]
            texts = enumerate(documents(ROWS[name], seed))
            allowed = {text for row, text in texts if test(row, len(ids_with_eos(text)))}
            assert share.taken_before == sum(uses[t] * len(ids_with_eos(t)) for t in allowed)
            assert abs(share.taken - tokens * weights[name] / sum(weights.values())) < 30
            for text in (text for text in taken if text.startswith(f"{seed}/")):
                assert text in allowed
                assert uses[text] == min(uses[other] for other in allowed)
                uses[text] += 1

        if before:
            shutil.rmtree(before)
        before = (tmp_path / f"{stage}").rename(tmp_path / f"done-{stage}")
        moved = rng.choice(names)
        places[moved] = places[moved].rename(tmp_path / f"{moved}-{stage}")


def test_without_tokens_a_stage_takes_what_is_left(sources, tmp_path):
    web, code = sources["web"], sources["code"]
    mix({web: 1, code: 1}, tmp_path / "1", tokens=4000, workers=1)
    for path in shard_paths(tmp_path / "1"):  # a stage needs only the record of the one before
        first = texts_in(tmp_path / "1")
        path.unlink()
    mix({web: 1, code: 1}, tmp_path / "2", after=tmp_path / "1", workers=1)
    with pytest.raises(StreamtokError, match=r"used up \S*code: leave it out, or give tokens"):
        mix({web: 1, code: 1}, tmp_path / "3", after=tmp_path / "2", workers=1)
    mix([web, code], tmp_path / "3", after=tmp_path / "2", workers=1)
    everything = [*documents(ROWS["web"], 0), *documents(ROWS["code"], 1)]
    assert sorted(first + texts_in(tmp_path / "2") + texts_in(tmp_path / "3")) == sorted(everything)


def test_a_first_stage_of_release_0_1(tmp_path):
    shutil.unpack_archive(releases.FIXTURES / "formats/release-9b20d2e/stored.zip", tmp_path)

    def rows_in(*folders):
        rows = (ids.tolist() for name in folders for ids in open_tokens(tmp_path / name))
        return Counter(map(tuple, filter(None, rows)))

    def second_stage():
        folders = [tmp_path / "source", tmp_path / "finished"]
        mix(folders, tmp_path / "2", after=tmp_path / "mix", eos="none", workers=1, overwrite=True)
        return rows_in("mix", "2")

    with pytest.warns(UserWarning, match="same --eos"):
        assert second_stage() == rows_in("source", "finished")
        (tmp_path / "mix/.streamtok/plan.jsonl").unlink()
        with pytest.raises(StreamtokError, match="is lost or damaged: run its command again"):
            second_stage()
        releases.run_sample(tmp_path, "mix")
        assert second_stage() == rows_in("source", "finished")


def test_repeats_count_over_all_stages(sources, tmp_path):
    total = open_tokens(sources["code"]).total
    first = run(sources, {"code": 1}, tmp_path / "1", tokens=4 * total)
    assert "repeated" not in str(first)
    with pytest.warns(UserWarning, match="code is repeated 5.00 times, with the earlier stages"):
        second = run(sources, {"code": 1}, tmp_path / "2", tokens=total, after=tmp_path / "1")
    assert "code is repeated 5.00 times" in str(second)


def test_a_stage_is_the_same_by_workers_and_ranks_and_plans_once(sources, tmp_path, monkeypatch):
    weights = {sources["web"]: 2, sources["code"]: 1}
    mix(weights, tmp_path / "1", tokens=5000, workers=1)
    options = {"after": tmp_path / "1", "where": "length > 20", "tokens": 9000, "seed": 1}
    whole = mix(weights, tmp_path / "whole", workers=2, **options)
    plans = []
    for rank in (0, 1, 0):
        shared = {"rank": rank, "world_size": 2, "workers": 1, "show_plan": plans.append}
        report = mix(weights, tmp_path / "ranks", **shared, **options)
        monkeypatch.setattr(mix_job, "count_supplies", None)
    assert contents(tmp_path / "ranks") == contents(tmp_path / "whole")
    assert report.sources == whole.sources
    assert plans[0] == plans[1]
    assert "Taken before" in str(plans[0])


def test_refusals_of_a_stage(sources, tmp_path):
    own = source(tmp_path, "own", 50)
    mix([own], first := tmp_path / "1", tokens=500, workers=1)
    mix([own], tmp_path / "2", tokens=500, after=first, workers=1)
    for output, after, fault in [
        ("2", None, "holds a job with a stage before it"),
        ("1", tmp_path / "2", "holds a job with no stage before it"),
        ("1", first, "is the stage before"),
        ("3", own, "is no mix"),
        ("3", tmp_path / "none", "has no .streamtok/manifest.json"),
        ("3", [first], "after must be the folder"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            mix([own], tmp_path / output, tokens=500, after=after, workers=1)
    mix([own], tmp_path / "half", rank=0, world_size=2, shuffle_by_rank=True, tokens=9000)
    with pytest.raises(StreamtokError, match="half is unfinished"):
        mix([own], tmp_path / "3", after=tmp_path / "half")
    source(tmp_path, "own", 60, overwrite=True)
    with pytest.raises(StreamtokError, match="own has changed since an earlier stage"):
        mix([own], tmp_path / "3", after=first)
    assert not (tmp_path / "3").exists()


def test_a_record_that_no_longer_fits_is_refused(sources, tmp_path):
    run(sources, {"web": 1}, tmp_path / "1", tokens=3000, where="score >= 3")
    path = tmp_path / "1/.streamtok/manifest.json"
    path.write_text(path.read_text().replace("score >= 3", "length < 20"))
    with pytest.raises(StreamtokError, match=r"took from \S*web is not known"):
        run(sources, {"web": 1}, tmp_path / "2", after=tmp_path / "1")


def test_the_weights_hold_among_the_documents_that_meet_the_condition(sources, tmp_path):
    where = "SCORE >= 3 and length < 60"
    report = run(sources, {"web": 3, "books": 1}, tmp_path, where=where, tokens=4000)
    rows = stored(tmp_path).to_pylist()
    assert all(row["score"] >= 3 and len(row["input_ids"]) < 60 for row in rows)
    assert [share.taken for share in report.sources] == pytest.approx([3000, 1000], abs=10)
    lengths = [len(ids_with_eos(text)) for text in documents(ROWS["web"])]
    kept = [length for row, length in enumerate(lengths) if row % 5 >= 3 and length < 60]
    assert report.sources[0].available == sum(kept)
    assert f"Dropped {ROWS['web'] - len(kept)} rows of {sources['web']} by where" in str(report)
    with pytest.raises(StreamtokError, match="holds a job with where='SCORE"):
        run(sources, {"web": 3, "books": 1}, tmp_path, tokens=4000)


def test_an_expression_serves_only_the_stages_that_repeat_it(sources, tmp_path):
    where, web = pc.field("score") >= 4, {"web": 1}
    run(sources, web, tmp_path / "1", where=where, tokens=1000)
    run(sources, web, tmp_path / "2", where=where, after=tmp_path / "1")
    taken = texts_in(tmp_path / "1") + texts_in(tmp_path / "2")
    assert sorted(taken) == sorted(documents(ROWS["web"])[4::5])
    with pytest.raises(StreamtokError, match="with the condition as SQL"):
        run(sources, web, tmp_path / "3", after=tmp_path / "2")


def test_conditions_read_members_and_the_numbers_of_csv(tmp_path):
    (tmp_path / "a.csv").write_text("text,score\nten,10\nnone,\ntwo,2\n")
    encode(tmp_path / "a.csv", tmp_path / "csv", eos=EOS)
    meta = pa.array([{"lang": "en"}, {"lang": "fr"}, None])
    nested = source(tmp_path, "nested", texts=["en", "fr", "no"], columns={"meta": meta})
    mix([tmp_path / "csv", nested], tmp_path / "out", where="score > 3 or meta.lang = 'fr'")
    assert sorted(texts_in(tmp_path / "out")) == ["fr", "ten"]
    (tmp_path / "a.csv").write_text("text,score\nten,10\nodd,high\n")
    encode(tmp_path / "a.csv", tmp_path / "csv", eos=EOS, overwrite=True)
    with pytest.raises(StreamtokError, match=r"a-00000.parquet, row 1: where cannot test it"):
        mix([tmp_path / "csv"], tmp_path / "bad", where="score > 3")


def test_refusals_of_a_condition(sources, tmp_path):
    for where, fault in [
        ("scor > 1", "no source stores that column. There are: 'length', 'score'"),
        ("score > 1", "code meets the condition of where: it does not store 'score'"),
        ("length > 9999", "no document of"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            run(sources, {"web": 1, "code": 1}, tmp_path / "out", where=where)
    other = source(tmp_path, "other", texts=["ab"], columns={"length": [9]})
    with pytest.raises(StreamtokError, match="has another column of that name"):
        mix([other], tmp_path / "out", where="length > 1")
    ours = source(tmp_path, "ours", texts=["a", None, "abc"], fields="input_ids,length")
    assert mix([ours], tmp_path / "out", where="length > 2").tokens == 4
