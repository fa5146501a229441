"""`locate` returns the row whose text encodes to those ids."""

import json
from collections import defaultdict

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support.jobs import EOS, documents, encode, ids_of, stored, write_parquet
from support.sources import FORMATS, ids_with_eos, released, rough_corpus, source

from streamtok import StreamtokError, mix, open_tokens
from streamtok.cli import locate, show
from streamtok.jobs.exchanges import merges

BEST_FIT = {"pack": 48, "pack_strategy": "best-fit"}
SHAPES = [
    {},
    {"coalesce": True, "shard_size": 5000},
    {"shuffle": 1},
    {"pack": 48},
    BEST_FIT,
    {"shuffle": 2, "coalesce": True, **BEST_FIT},
]
CASES = [
    {"format": format, **shape}
    for at, format in enumerate(FORMATS)
    for shape in SHAPES[at % 2 :: 2]
]
CASES += [{"format": "raw", **shape} for shape in SHAPES[1::2]]
CASES += [{"format": "megatron", "join": True, **shape} for shape in SHAPES[1::2]]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def traced(tokens):
    """The pieces of each input row that the folder holds."""
    pieces = defaultdict(list)
    for start, stop in tokens.documents(0, tokens.total):
        origin = tokens.locate(token=start)
        assert tokens.locate(token=stop - 1) == origin
        pieces[origin].append(tokens.read(start, stop).tolist())
    return pieces


def check(tokens, texts, options):
    pieces = traced(tokens)
    for origin, found in pieces.items():
        ids = ids_with_eos(texts[origin])
        if "pack_strategy" in options:  # the end of a long document may come first
            assert sorted(id for piece in found for id in piece) == sorted(ids)
        else:
            assert found == [ids] * len(found)
    assert [id for row in tokens for id in row] == tokens.read(0, tokens.total).tolist()
    for row in range(len(tokens)):
        start, stop = tokens.span(row)
        if start < stop:
            assert tokens.locate(row) == tokens.locate(token=start)
        else:
            assert tokens.locate(row) not in texts
    return pieces


@pytest.mark.parametrize(("seed", "options"), [*enumerate(CASES)], ids=str)
def test_every_document_is_traced(seed, options, tmp_path, monkeypatch):
    monkeypatch.setattr(merges, "FAN_IN", 3)  # so that a shuffle has several rounds
    texts = rough_corpus(tmp_path / "in", seed)
    options = {"eos": EOS, "on_error": "skip", "shard_size": 2500} | options
    encode(tmp_path / "in", tmp_path / "out", **options)
    pieces = check(open_tokens(tmp_path / "out"), texts, options)
    assert pieces.keys() == texts.keys()
    side_files = (tmp_path / "out/.streamtok/origins").iterdir()
    assert sum(file.stat().st_size for file in side_files) <= 8 * len(texts)


@pytest.mark.parametrize(
    "options",
    [*({"format": each} for each in FORMATS), {"pack": 48}, {"format": "megatron", "join": True}],
    ids=str,
)
def test_through_a_mix_of_a_mix(options, tmp_path):
    texts = {}
    for seed, (name, own) in enumerate({"a": {"shuffle": 1}, "b": {"format": "raw"}}.items()):
        texts |= rough_corpus(tmp_path / f"in-{name}", seed)
        encode(tmp_path / f"in-{name}", tmp_path / name, eos=EOS, on_error="skip", **own)
    mix({tmp_path / "a": 1, tmp_path / "b": 3}, tmp_path / "ab", tokens=30_000, workers=1)
    mix([tmp_path / "ab", tmp_path / "a"], tmp_path / "out", workers=1, **options)
    assert check(open_tokens(tmp_path / "out"), texts, options).keys() == texts.keys()


def test_after_filters_and_a_holdout(tmp_path):
    texts, columns = documents(200), {"score": [at % 5 for at in range(200)]}
    options = {"where": "score >= 2", "min_tokens": 20, "holdout": 0.3, "format": "raw"}
    folder = source(tmp_path, "out", texts=texts, columns=columns, **options)
    texts = {(str(tmp_path / "out.parquet"), at): text for at, text in enumerate(texts)}
    found = [check(open_tokens(folder / side), texts, {}) for side in ("train", "validation")]
    kept = [key for key, text in texts.items() if key[1] % 5 >= 2 and len(ids_with_eos(text)) >= 20]
    assert sorted([*found[0], *found[1]]) == kept
    with pytest.raises(StreamtokError, match="has a holdout"):
        open_tokens(folder)


def test_rows_are_those_of_source_row_also_after_overflow(tmp_path):
    texts = rough_corpus(tmp_path / "in", 3)
    fields = "input_ids,overflow_to_sample_mapping,source_file,source_row"
    options = {"truncation": True, "max_length": 30, "shard_size": 2500, "on_error": "skip"}
    encode(tmp_path / "in", tmp_path / "out", fields=fields, **options)
    tokens, joined = open_tokens(tmp_path / "out"), defaultdict(list)
    for at, row in enumerate(stored(tmp_path / "out").to_pylist()):
        assert tokens.locate(at) == (row["source_file"], row["source_row"])
        joined[tokens.locate(at)] += tokens[at].tolist()
    assert [joined[origin] for origin in texts] == ids_of(texts.values())


@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_packed_raw_rows_are_those_of_other_formats(strategy, tmp_path):
    options = {"pack": 40, "pack_strategy": strategy}
    raw, other = (source(tmp_path, each, format=each, **options) for each in ("raw", "arrow"))
    assert [*map(list, open_tokens(raw))] == [*map(list, open_tokens(other))]


def test_a_repeated_document_is_two_in_a_packed_row(tmp_path):
    one = source(tmp_path, "one", texts=["abc"])
    mix({one: 1}, tmp_path / "out", tokens=12, pack=12, format="raw", workers=1)
    assert open_tokens(tmp_path / "out").documents(0, 12) == [(0, 4), (4, 8), (8, 12)]


def test_no_row_is_guessed_after_damage(tmp_path):
    file = write_parquet(tmp_path / "a.parquet", documents(300), row_group_size=50)
    with open(file, "r+b") as damaged:
        damaged.seek(pq.read_metadata(file).row_group(3).column(0).dictionary_page_offset)
        damaged.write(b"\xff" * 50)
    encode(file, tmp_path / "out", on_error="skip", shard_size=3000)
    tokens = open_tokens(tmp_path / "out")
    assert tokens.locate(5) == (str(file), 5)
    with pytest.raises(StreamtokError, match=r"a\.parquet, but its row is not known"):
        tokens.locate(-1)


def test_a_mix_of_several_epochs_is_kept_also_when_its_source_moves(tmp_path):
    def run(folder):
        report = mix({folder: 1}, tmp_path / "out", tokens=50_000, workers=1)
        assert report.tokens == sum(share.taken for share in report.sources)
        return report.kept_shards, traced(open_tokens(tmp_path / "out"))

    web = source(tmp_path, "web")
    _, pieces = run(web)
    assert run(web) == (1, pieces)
    (tmp_path / "moved").mkdir()
    web.rename(tmp_path / "moved/web")
    with pytest.raises(StreamtokError, match="cannot be followed further"):
        open_tokens(tmp_path / "out").locate(0)
    assert run(tmp_path / "moved/web") == (1, pieces)


def test_a_changed_source_is_refused(tmp_path):
    web = source(tmp_path, "web")
    mix({web: 1}, tmp_path / "out", workers=1)
    source(tmp_path, "web", seed=1, overwrite=True)
    with pytest.raises(StreamtokError, match="has changed since it was mixed"):
        open_tokens(tmp_path / "out").locate(0)
    with pytest.raises(StreamtokError, match="web has changed since it was mixed"):
        mix({web: 1}, tmp_path / "out", workers=1)


def test_a_folder_of_the_first_release(tmp_path):
    tokens = open_tokens(released(tmp_path) / "finished")
    rows = defaultdict(list)
    for at, row in enumerate(stored(tmp_path / "finished").to_pylist()):
        assert tokens[at].tolist() == (row["input_ids"] or [])
        rows[tokens.locate(at).file].append(tokens.locate(at).row)
    assert len(rows) > 1
    assert all(found == [*range(len(found))] for found in rows.values())


def without_origins(folder):
    """Make a folder's manifest say no more than the first release recorded."""
    path = folder / ".streamtok/manifest.json"
    manifest = json.loads(path.read_text())
    for shard in manifest["shards"]:
        del shard["origins"], shard["input_rows"]
    path.write_text(json.dumps(manifest))
    return open_tokens(folder)


@pytest.mark.parametrize(
    "options",
    [{"format": "raw"}, {"pack": 48}, {"format": "megatron", "join": True}],
    ids=str,
)
def test_without_origins_the_order_is_used(options, tmp_path):
    tokens = without_origins(source(tmp_path, "old", **options))
    texts = {(str(tmp_path / "old.parquet"), at): text for at, text in enumerate(documents(300))}
    assert check(tokens, texts, options).keys() == texts.keys()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"shuffle": 1}, "shuffled"),
        ({"format": "megatron", "texts": ["a", None, "b"]}, "left rows out"),
        (
            {"format": "raw", "texts": ["a", f"b{EOS}c"], "split_special_tokens": False},
            "marks each row alone",
        ),
        (BEST_FIT, "no sure mark"),
    ],
)
def test_without_origins_nothing_is_guessed(options, reason, tmp_path):
    with pytest.raises(StreamtokError, match=reason):
        without_origins(source(tmp_path, "old", **options)).locate(token=0)


def test_without_origins_raw_rows_of_best_fit_are_refused(tmp_path):
    options = {"texts": ["a" * 29] * 2, "format": "raw", **BEST_FIT}
    with pytest.raises(StreamtokError, match=r"rows of .* are not known"):
        without_origins(source(tmp_path, "old", **options))[0]


def test_the_commands(tmp_path):
    folder = source(tmp_path, "out", texts=["ab", None, "c\x1b[2Jd", "efgh"], pack=10)
    file = str(tmp_path / "out.parquet")

    def run(module, *words):
        return CliRunner().invoke(module.command, [str(folder), *words], catch_exceptions=False)

    assert json.loads(run(locate, "--token", "3", "--json").output) == {"file": file, "row": 2}
    assert run(locate, "--row", "0").output == f"{file}, row 0\n{file}, row 2\n"
    assert run(show, "--row", "0").output.splitlines() == [
        f"--- {file}, row 0 (tokens 0 to 2)",
        f"ab{EOS}",
        f"--- {file}, row 2 (tokens 3 to 9)",
        f"c\\x1b[2Jd{EOS}",
    ]
    assert run(show, "--token", "11", "--context", "2").output.splitlines()[1:] == [
        f"--- {file}, row 3 (tokens 10 to 13)",
        "efgh",
    ]
    assert "either --row or --token" in run(show).output
    with pytest.raises(StreamtokError, match="there is no row 2"):
        run(locate, "--row", "2")
