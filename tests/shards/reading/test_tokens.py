import pickle

import numpy as np
import pyarrow as pa
import pytest
from support.jobs import EOS, documents, encode, shard_paths, write_parquet
from support.sources import FORMATS, ids_with_eos, released, source

from streamtok import StreamtokError, open_tokens
from streamtok.corpus import interface
from streamtok.shards.reading.cache import Cache
from streamtok.shards.reading.folder import JobFolder
from streamtok.shards.reading.tokens import Tokens

CASES = [*({"format": each} for each in FORMATS), {"format": "arrow", "compression": "zstd"}]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("options", CASES, ids=str)
def test_rows_in_any_order(options, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(interface, "BLOCK_BYTES", 1500)  # several blocks in each shard
    texts = [None if at % 17 == 3 else text for at, text in enumerate(documents(200))]
    kinds = pa.array([f"kind {at // 9}" for at in range(200)]).dictionary_encode()
    file = write_parquet(tmp_path / "a.parquet", texts, {"kind": kinds}, row_group_size=10)
    url = f"memory://{tmp_path}/out" if remote else tmp_path / "out"
    report = encode(file, url, eos=EOS, shard_size=6000, **options)
    rows = [[] if text is None else ids_with_eos(text) for text in texts]
    rows = rows if options["format"] in ("parquet", "arrow", "datasets") else [*filter(None, rows)]

    for tokens in (open_tokens(url), Tokens(JobFolder(url, None), Cache(limit=1))):
        assert (len(tokens), tokens.total) == (len(rows), report.tokens)
        for at in np.random.default_rng(0).permutation(len(rows))[:40]:
            assert tokens[at].tolist() == tokens[at - len(rows)].tolist() == rows[at]
        assert tokens.read(5, tokens.total).tolist() == [id for row in rows for id in row][5:]
        lengths = [stop - start for start, stop in tokens.documents(0, tokens.total)]
        assert lengths == [len(row) for row in rows if row]
    with pytest.raises(IndexError):
        tokens[len(rows)]


def test_what_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(StreamtokError, match="half-finished is unfinished"):
        open_tokens(released(tmp_path) / "half-finished")
    with pytest.raises(StreamtokError, match="nothing has no"):
        open_tokens(tmp_path / "nothing")
    with pytest.raises(StreamtokError, match="has no input_ids"):
        open_tokens(source(tmp_path, "lengths", fields="length"))
    shard_paths(source(tmp_path, "cut"))[0].write_bytes(b"")
    with pytest.raises(StreamtokError, match=r"cut-00000\.parquet is not as it was written"):
        open_tokens(tmp_path / "cut")


def test_a_folder_that_is_replaced_is_not_read_on(tmp_path):
    options = {"format": "megatron", "join": True}
    tokens = open_tokens(source(tmp_path, "out", shuffle=1, **options))
    pickled = pickle.dumps(tokens)
    source(tmp_path, "out", shuffle=2, overwrite=True, **options)
    for use in (lambda: tokens[0], lambda: pickle.loads(pickled)):
        with pytest.raises(StreamtokError, match="another job has written"):
            use()


def test_a_pickle_has_no_secret(tmp_path):
    options = {"s3": {"secret": "hunter2", "anon": False, "endpoint_url": "http://127.0.0.1:9"}}
    tokens = open_tokens(source(tmp_path, "out"), storage_options=options)
    pickled = pickle.dumps(tokens)
    assert b"hunter2" not in pickled
    assert b"127.0.0.1:9" in pickled
    assert pickle.loads(pickled)[7].tolist() == tokens[7].tolist()


@pytest.mark.parametrize("format", FORMATS)
def test_no_file_stays_open(format, tmp_path):
    import psutil

    tokens = open_tokens(source(tmp_path, "out", format=format))
    assert sum(map(len, tokens)) == tokens.total
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
