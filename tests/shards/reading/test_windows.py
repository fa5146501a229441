import pickle
import random
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest
from support.jobs import byte_tokenizer, documents
from support.sources import FORMATS, ids_with_eos, source

from streamtok import StreamtokError, windows
from streamtok.shards.reading.order import dealt, interleaved, permuted
from streamtok.shards.reading.weights import parse_tokens


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    return str(source(folder, "web", format="raw")), source(folder, "code", 100, seed=1)


def ids_in(data):
    return [tuple(item["input_ids"]) for item in data]


@pytest.mark.parametrize("pack", [None, 50])
@pytest.mark.parametrize("format", FORMATS)
def test_windows_in_order(format, pack, tmp_path):
    data = windows(source(tmp_path, "out", 120, format=format, pack=pack), 64, seed=None)
    rows = [*map(ids_with_eos, documents(120))]
    ids = [id for row in rows for id in row]
    owners = [number for number, row in enumerate(rows) for _ in row]
    assert len(data) == len(ids) // 64
    for at, item in enumerate(data):
        lengths = Counter(owners[at * 64 : at * 64 + 64])
        assert item["input_ids"].tolist() == ids[at * 64 : at * 64 + 64]
        assert item["seq_lengths"].tolist() == [*lengths.values()]
        assert item["position_ids"].tolist() == [at for n in lengths.values() for at in range(n)]
        assert [origin.row for origin in data.locate(at)] == [*lengths]
        assert item["source"] == tmp_path / "out"


def test_each_pass_has_every_window_once_in_an_order_of_its_own(sources):
    plain = ids_in(windows(sources[0], 64, seed=None))
    twice = ids_in(windows(sources[0], 64, seed=1, tokens=128 * len(plain)))
    passes = [twice[: len(plain)], twice[len(plain) :], ids_in(windows(sources[0], 64, seed=2))]
    assert all(sorted(each) == sorted(plain) for each in passes)
    assert len({tuple(each) for each in [plain, *passes]}) == 4
    both = plain + ids_in(windows(sources[1], 64))
    assert sorted(ids_in(windows(sources, 64))) == sorted(both)


@pytest.mark.filterwarnings("ignore:.* is repeated")
def test_weights_hold_in_every_stretch_and_more_tokens_change_no_window(sources):
    weights = dict(zip(sources, (0.7, 0.3), strict=True))
    short, long = (windows(weights, 64, seed=1, tokens=each) for each in (None, 10**13))
    assert len(long) == 10**13 // 64
    assert ids_in(short) == ids_in(long[at] for at in range(len(short)))
    assert len(set(ids_in(short))) == len(short)
    for start in (0, 10**11 + 3):
        found = Counter(long[at]["source"] for at in range(start, start + 10))
        assert found == {sources[0]: 7, sources[1]: 3}
    pickled = pickle.dumps(long)
    assert len(pickled) < 2000
    assert ids_in([pickle.loads(pickled)[-1]]) == ids_in([long[-1]])


def test_the_order_is_that_of_every_release():
    assert [permuted(at, 10**6, "1/0/0") for at in range(3)] == [164458, 642981, 632353]


def test_permutations_and_interleavings():
    for count in (1, 2, 3, 64, 65, 1000):
        assert sorted(permuted(at, count, "key") for at in range(count)) == [*range(count)]
    order = np.array([permuted(at, 5000, "key") for at in range(5000)])
    assert abs(np.corrcoef([np.arange(4999), order[1:], order[:-1]]) - np.eye(3)).max() < 0.05
    rng = random.Random(0)
    for _ in range(30):
        weights = [rng.choice([0, 1, 7, 300]) for _ in range(rng.randint(0, 8))] + [2]
        rng.shuffle(weights)
        sums, counts = [0, *accumulate(weights)], [0] * len(weights)
        for index in range(sums[-1]):
            number, before = interleaved(index, sums)
            assert before == counts[number]
            counts[number] += 1
            assert abs(counts[number] - (index + 1) * weights[number] / sums[-1]) < 2
        assert counts == weights == dealt(sums[-1], sums)


def test_in_a_data_loader(sources):
    loading = pytest.importorskip("torch.utils.data")
    data = windows(sources, 64, tokens=64 * 12)
    data[0]  # the workers inherit what this has opened
    batches = [*loading.DataLoader(data, batch_size=4, num_workers=2)]
    assert [tuple(row) for batch in batches for row in batch["input_ids"].tolist()] == ids_in(data)
    assert all(batch["seq_lengths"].sum(1).tolist() == [64] * 4 for batch in batches)


def test_padded_lengths(sources):
    plain, padded = (windows(sources, 64, pad_seq_lengths=each)[3] for each in (False, True))
    assert padded["seq_lengths"].tolist() == [*plain["seq_lengths"], *[0] * 64][:64]


def test_bad_arguments(sources, tmp_path):
    other = byte_tokenizer()
    other.add_tokens(["new"])
    for arguments, fault in [
        ({"sources": [sources[0], source(tmp_path, "x", tokenizer=other)]}, "different tokenizers"),
        ({"sources": [sources[0], f"{sources[0]}/"]}, "named twice"),
        ({"sources": {sources[0]: -1}}, "must be a number from 0"),
        ({"sources": {sources[0]: float("nan")}}, "must be a number from 0"),
        ({"sources": {sources[0]: 0}}, "all weights are 0"),
        ({"sources": {}}, "name the sources"),
        ({"length": 10**6}, "too few for a window"),
        ({"length": 0}, "length must be"),
        ({"tokens": 63}, "less than one window"),
        ({"tokens": "10GB"}, "tokens must be"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            windows(**{"sources": sources, "length": 64} | arguments)


def test_counts_of_tokens():
    counts = [*map(parse_tokens, ["10B", "1.1t", "300 M", "1_000", 1e16, 7])]
    assert counts == [10**10, 11 * 10**11, 3 * 10**8, 1000, 10**16, 7]
