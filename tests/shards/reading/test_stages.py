import pickle
import random
import shutil
import warnings
from collections import defaultdict

import pytest
from support.labelled import labelled_source
from support.sources import source

from streamtok import StreamtokError, windows
from streamtok.shards.reading.order import permuted, unpermuted

LENGTH = 96


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Three sources, each under three paths: its own, a link and a copy."""
    root, found = tmp_path_factory.mktemp("stages"), []
    for seed, (format, count) in enumerate({"raw": 40, "megatron": 17, "arrow": 8}.items()):
        own = source(root, format, count, seed, format=format)
        (link := root / f"link-{seed}").symlink_to(own)
        found.append([own, link, shutil.copytree(own, root / f"copy-{seed}")])
    return found


def ids_in(data):
    return [window["input_ids"].tobytes() for window in data]


@pytest.mark.filterwarnings("ignore:.* is repeated")
@pytest.mark.parametrize("case", range(60))
def test_across_stages_no_window_repeats_before_its_source_is_used_up(case, folders):
    rng, stage, drawn = random.Random(case), None, defaultdict(list)
    numbers = {path: number for number, paths in enumerate(folders) for path in paths}
    for _ in range(3 + case % 2):
        names = [rng.choice(paths) for paths in rng.sample(folders, rng.randint(1, 3))]
        weights = {name: rng.choice([0, 1, 2, 5]) for name in names} | {names[0]: 1}
        size = rng.choice([1, 3, 10, 25, 60]) * LENGTH
        options = {"seed": rng.choice([None, 0, 1, 2]), "tokens": size, "after": stage}
        stage = windows(rng.choice([weights, weights, names]), LENGTH, **options)
        for window in stage:
            drawn[numbers[window["source"]]].append(window["input_ids"].tobytes())
    for number, found in drawn.items():
        every = ids_in(windows(folders[number][0], LENGTH))
        assert len(set(every)) == len(every)
        for start in range(0, len(found), len(every)):
            one_pass = found[start : start + len(every)]
            assert len(set(one_pass)) == len(one_pass)
            assert set(one_pass) <= set(every)


@pytest.mark.parametrize("seed", [None, 3])
def test_with_one_seed_stages_are_one_longer_run(seed, folders):
    web = folders[0][0]
    first = windows(web, LENGTH, seed=seed, tokens=7 * LENGTH)
    second = windows(web, LENGTH, seed=seed, tokens=60 * LENGTH, after=first)
    second = pickle.loads(pickle.dumps(second))
    whole = windows(web, LENGTH, seed=seed, tokens=67 * LENGTH)
    assert ids_in(first) + ids_in(second) == ids_in(whole)


def test_a_new_seed_shuffles_what_is_left(folders):
    web = folders[0][0]
    first = windows(web, LENGTH, seed=None, tokens=5 * LENGTH)
    orders = [ids_in(windows(web, LENGTH, seed=seed, after=first)) for seed in (None, 1, 2)]
    assert orders[0] == ids_in(windows(web, LENGTH, seed=None))[5:]
    assert len({tuple(order) for order in orders}) == 3
    assert len({frozenset(order) for order in orders}) == 1


def test_without_tokens_a_stage_takes_what_no_stage_has_read(folders):
    names = [paths[0] for paths in folders]
    first = windows({names[0]: 1, names[2]: 1}, LENGTH)  # which uses up the small one
    rest = windows(names, LENGTH, after=first)
    assert sorted(ids_in(first) + ids_in(rest)) == sorted(ids_in(windows(names, LENGTH)))
    longer = windows(names, LENGTH, after=first, tokens=(len(rest) + 30) * LENGTH)
    assert ids_in(longer)[: len(rest)] == ids_in(rest)
    assert {window["source"] for window in longer} == {*names}

    weighted = windows({names[0]: 3, names[1]: 1}, LENGTH, after=first)
    assert len({*ids_in(first), *ids_in(weighted)}) == len(first) + len(weighted)
    for sources, after in [({names[1]: 9, names[2]: 1}, first), (names, rest)]:
        with pytest.raises(StreamtokError, match=r"have used up .* or give tokens"):
            windows(sources, LENGTH, after=after)


def test_what_cannot_go_on_is_refused(folders, tmp_path):
    web, code = folders[0][0], folders[1][0]
    first = windows({web: 1, code: 0}, LENGTH, tokens=LENGTH)
    other_length = windows({web: 0, code: 1}, 50, tokens=50, after=first)
    with pytest.raises(StreamtokError, match="raw into windows of 96"):
        windows(web, 50, after=other_length)
    with pytest.raises(StreamtokError, match=r"after must be .* not str"):
        windows(web, LENGTH, after="stage1")
    first = windows(source(tmp_path, "a", 9), LENGTH, tokens=LENGTH)
    with pytest.raises(StreamtokError, match="has changed since an earlier stage"):
        windows(source(tmp_path, "a", 9, seed=1, overwrite=True), LENGTH, after=first)


def test_a_source_that_is_repeated_over_four_times_is_named(folders):
    web, small = folders[0][0], folders[2][0]
    count = len(windows(small, LENGTH))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first = windows({web: 1, small: 1}, LENGTH, tokens=8 * count * LENGTH)
    with pytest.warns(UserWarning, match=r"arrow is repeated 5\.00 times, with the earl") as caught:
        windows({web: 1, small: 1}, LENGTH, tokens=2 * count * LENGTH, after=first)
    assert len(caught) == 1


def test_the_fingerprint_changes_if_any_window_would(folders, tmp_path):
    (web, _, moved), code = folders[0], folders[1][0]

    def fingerprint(**changes):
        arguments = {"sources": {web: 2, code: 1}, "length": LENGTH, "seed": 1} | changes
        return windows(**arguments).fingerprint

    assert fingerprint() == fingerprint(sources={moved: 0.5, code: 0.25}, tokens=5000)
    # The same bytes in the shards, with other borders between the documents.
    bare = {"format": "raw", "eos": "none"}
    cut = [source(tmp_path, a, texts=[a, b], **bare) for a, b in [("ab", "c"), ("a", "bc")]]
    others = [
        {},
        {"seed": 2},
        {"seed": None},
        {"length": 50},
        {"pad_seq_lengths": True},
        {"sources": {web: 3, code: 1}},
        {"sources": {code: 1, web: 2}},
        {"sources": {web: 2, code: 1, labelled_source(tmp_path, "tuned", 9): 0}},
        *({"sources": each, "length": 3} for each in cut),
        *({"after": windows(web, LENGTH, seed=1, tokens=n * LENGTH)} for n in (1, 2)),
        {"after": windows(web, LENGTH, seed=2, tokens=LENGTH)},
    ]
    assert len({fingerprint(**changes) for changes in others}) == len(others)


def test_a_permutation_can_be_undone():
    for count in (1, 2, 65, 1000, 10**12):
        for at in range(0, count, count // 50 + 1):
            assert unpermuted(permuted(at, count, "key"), count, "key") == at
