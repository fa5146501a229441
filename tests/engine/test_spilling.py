"""The offsets of a huge row go through a temporary file."""

import pytest
from support.jobs import byte_tokenizer, contents, documents, encode, write_parquet

from streamtok import processors


@pytest.mark.parametrize("format", ["parquet", "arrow"])
@pytest.mark.parametrize("trims", [False, True])
def test_spilled_offsets_are_the_same(format, trims, data, out, tmp_path, monkeypatch):
    write_parquet(data / "a.parquet", ["first", " ".join(documents(6000)), None, "last"])
    tokenizer = byte_tokenizer()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=trims)
    monkeypatch.setattr("streamtok.shards.formats.parquet.pages._MOST_VALUES", 1000)
    monkeypatch.setattr("streamtok.shards.formats.interface._PIECE_BYTES", 100_000)
    encode(data, tmp_path / "held", tokenizer=tokenizer, format=format)
    monkeypatch.setattr("streamtok.engine.kernel._SPILLED_ROW_BYTES", 1000)
    assert encode(data, out, tokenizer=tokenizer, format=format).tokens > 200_000
    assert contents(out) == contents(tmp_path / "held")
