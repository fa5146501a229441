"""A damaged index never gives wrong rows: the error names `verify`."""

import pytest
from support.jobs import EOS, documents, encode

from streamtok import StreamtokError, open_tokens
from streamtok.jobs.reports.stats.measure import stats

ROWS = 20


def job(data, out, format):
    (data / "a.txt").write_text("\n".join(documents(ROWS)))
    encode(data, out, format=format, eos=EOS, fields="input_ids")


def damaged(path, places):
    """Flip a bit at each place in turn. The file is replaced, since it may still be mapped."""
    whole = path.read_bytes()
    for at in places:
        path.unlink()
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        yield


@pytest.mark.parametrize(
    ("format", "suffix"),
    [("megatron", "idx"), ("datatrove", "index"), ("raw", "origins"), ("olmo", "gz")],
)
def test_any_damage_to_an_index_is_refused(format, suffix, data, out):
    job(data, out, format)
    (path,) = out.rglob(f"*.{suffix}")
    for _ in damaged(path, range(0, path.stat().st_size, 8)):
        with pytest.raises(StreamtokError, match="verify"):
            open_tokens(out)[0]


@pytest.mark.parametrize(
    ("format", "suffix", "at"), [("megatron", "idx", 38), ("datatrove", "index", 12)]
)
def test_stats_refuses_a_damaged_index(format, suffix, at, data, out):
    job(data, out, format)
    for _ in damaged(next(out.glob(f"*.{suffix}")), [at]):
        with pytest.raises(StreamtokError, match=r"index is damaged.*verify"):
            stats(out, workers=1)


def test_a_large_index_is_checked_where_it_is_used(data, out, monkeypatch):
    job(data, out, "megatron")
    tokens = open_tokens(out)
    reads = [
        lambda tokens: [tokens.span(row) for row in range(ROWS)],
        lambda tokens: tokens.documents(0, tokens.total),
        lambda tokens: [tokens.documents(at, at + 50) for at in range(0, tokens.total - 50, 7)],
        lambda tokens: [tokens.locate(token=at) for at in range(0, tokens.total, 5)],
    ]
    expected = [read(tokens) for read in reads]
    monkeypatch.setattr("streamtok.shards.formats.megatron._LARGEST_SUMMED_INDEX", 0)
    assert [read(open_tokens(out)) for read in reads] == expected
    pointer = 34 + 4 * ROWS + 8 * 10
    for _ in damaged(next(out.glob("*.idx")), [34 + 4 * 10, pointer, pointer + 3]):
        assert open_tokens(out).span(0) == expected[0][0]
        for read in reads:
            with pytest.raises(StreamtokError, match=r"\.idx is damaged.*verify"):
                read(open_tokens(out))


def test_damaged_offsets_of_an_arrow_shard_are_refused(data, out):
    job(data, out, "arrow")
    (path,) = out.glob("*.arrow")
    second = b"".join(bound.to_bytes(4, "little") for bound in open_tokens(out).span(1))
    for _ in damaged(path, [path.read_bytes().index(second) + 2]):
        with pytest.raises(StreamtokError, match="verify"):
            open_tokens(out)[1]
