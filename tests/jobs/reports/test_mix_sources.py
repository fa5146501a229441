"""What the reports say of the sources of a mix."""

import shutil

import pytest
from click.testing import CliRunner
from support.jobs import EOS, encode
from support.labelled import labelled_source
from support.sources import source

import streamtok
from streamtok.cli import status as status_command
from streamtok.jobs.reports.stats.page import render_page
from streamtok.jobs.reports.status import status


@pytest.fixture
def mixed(tmp_path):
    weights = {source(tmp_path, "web", 90): 3, source(tmp_path, "code", 40, 1, format="raw"): 1}
    streamtok.mix(weights, tmp_path / "out", tokens=12_000, workers=1)
    return tmp_path / "out"


def found(out):
    """The names of the sources that have changed, and of those that are absent."""
    state, result = status(out), streamtok.verify(out, workers=1)
    assert [each.split(" has changed")[0] for each in result.problems] == [
        f"the source {url}" for url in state.changed_sources
    ]
    assert result.absent_sources == state.absent_sources
    assert state.complete
    shown = CliRunner().invoke(status_command.command, [str(out)])
    assert shown.exit_code == 0
    lists = state.changed_sources, state.absent_sources
    assert all(url in shown.stdout and url in str(result) for urls in lists for url in urls)
    return [sorted(url.rpartition("/")[2] for url in urls) for urls in lists]


def test_a_source_with_other_tokens_has_changed(mixed, tmp_path):
    assert found(mixed) == [[], []]
    source(tmp_path, "web", 90, overwrite=True)  # the same tokens, from a newer file
    assert found(mixed) == [[], []]
    source(tmp_path, "web", 90, seed=5, overwrite=True)
    assert found(mixed) == [["web"], []]


def test_a_source_that_grows_or_is_swapped_has_changed(mixed, tmp_path):
    web, code, spare = (tmp_path / name for name in ("web", "code", "spare"))
    for expected in (["code", "web"], []):
        web.rename(spare), code.rename(web), spare.rename(code)
        assert found(mixed) == [expected, []]
    inputs = [
        tmp_path / "web.parquet",
        shutil.copy(tmp_path / "web.parquet", tmp_path / "z.parquet"),
    ]
    encode(inputs, web, eos=EOS, fields="input_ids", shard_size=6000)
    assert found(mixed) == [["web"], []]


def test_a_source_that_is_moved_or_deleted_is_no_fault(mixed, tmp_path):
    for shard in (tmp_path / "code").glob("*.bin"):
        shard.unlink()
    (tmp_path / "web").rename(tmp_path / "moved")
    assert found(mixed) == [[], ["web"]]
    assert streamtok.verify(mixed, workers=1)


def test_stats_gives_each_sources_share_and_what_is_learned(tmp_path):
    weights = {source(tmp_path, "<b>", 90): 3, labelled_source(tmp_path, "tuned"): 1}
    report = streamtok.mix(weights, tmp_path / "out", tokens=6000, pack=128, workers=1)
    figures = streamtok.stats(tmp_path / "out", workers=1)
    assert [(each.folder, each.tokens) for each in figures.sources] == [
        (each.folder, each.taken) for each in report.sources
    ]
    assert [each.share for each in figures.sources] == pytest.approx([0.75, 0.25], abs=0.001)
    tokens = streamtok.open_tokens(tmp_path / "out")
    assert figures.learned_tokens == (tokens.read_labels(0, tokens.total) != -100).sum()
    lines = [" ".join(line.split()) for line in str(figures).splitlines()]
    learned = f"{figures.learned_tokens:,} of {tokens.total:,} tokens"
    assert f"Learned tokens {figures.learned_rate:.1%} {learned}" in lines
    assert any(line.startswith(f"75.0% {report.sources[0].taken:,} /") for line in lines)
    assert "\x1b" not in str(figures)
    assert "&lt;b&gt;</bdi>" in render_page(figures)
    assert repr(figures).endswith(f"/out', documents={report.documents}, tokens={tokens.total})")
