"""Compressed files of several streams, against each codec's own command-line tool."""

import random
import shutil
import subprocess
import sys
from functools import cache

import pytest
from support.reading import texts

from streamtok import StreamtokError

TOOLS = {"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd", "lz4": "lz4"}
ROWS = [f"row {number}" for number in range(200)]
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x03\0\0\0abc"


@pytest.fixture(params=[*TOOLS, "gz without isal"])
def suffix(request, monkeypatch):
    suffix, *without = request.param.split()
    if without:
        monkeypatch.setitem(sys.modules, "isal", None)
    if not shutil.which(TOOLS[suffix]):
        pytest.skip(f"needs {TOOLS[suffix]}")
    return suffix


def tool(suffix, data, flag="-c"):
    return subprocess.run([TOOLS[suffix], flag], input=data, capture_output=True)


@cache
def streams(suffix):
    """Two streams that part within a line, and an empty one."""
    text = "\n".join(ROWS).encode()
    return [tool(suffix, part).stdout for part in (text[:703], text[703:], b"")]


def read(data, suffix, content):
    """Return the rows, or None if the file is refused as damaged."""
    (path := data / f"a.txt.{suffix}").write_bytes(content)
    try:
        return texts(path)
    except StreamtokError as error:
        assert "damaged" in str(error)
        return None


def flipped(stream, at):
    return stream[:at] + bytes([stream[at] ^ 0x55]) + stream[at + 1 :]


def test_several_and_empty_streams(suffix, data):
    first, second, empty = streams(suffix)
    for parts in ([first, second], [empty, first, empty, empty, second, empty]):
        assert tool(suffix, b"".join(parts), "-dc").stdout.decode().split("\n") == ROWS
        assert read(data, suffix, b"".join(parts)) == ROWS
    assert read(data, suffix, empty) == read(data, suffix, b"") == []


@pytest.mark.parametrize("zeros", [3, 4, 1 << 17])
def test_padding_gives_all_rows_or_fails_as_the_tool_does(suffix, zeros, data):
    first, second, _ = streams(suffix)
    at_the_end = first + second + bytes(zeros)
    expected = None if tool(suffix, at_the_end, "-dc").returncode else ROWS
    assert read(data, suffix, at_the_end) == expected
    # gzip and bzip2 stop at such zeros, with a warning. The rows after them must not be lost.
    assert read(data, suffix, first + bytes(zeros) + second) == expected


def test_a_damaged_stream_is_never_taken_for_the_end(suffix, data):
    first, second, _ = streams(suffix)
    places = [0, len(second) // 2, len(second) - 3]
    damaged = [flipped(second, at) + first for at in places]
    for rest in [*damaged, second[:1], second[:7], second[:-1], second + b"not compressed"]:
        done = tool(suffix, first + rest, "-dc")
        assert done.returncode or done.stderr
        assert read(data, suffix, first + rest) is None
    assert read(data, suffix, first[:-1]) is None


@pytest.mark.parametrize("suffix", ["zst", "lz4"], indirect=True)
def test_skippable_frames(suffix, data):
    first, second, _ = streams(suffix)
    assert read(data, suffix, SKIPPABLE_FRAME.join([b"", first, second, b""])) == ROWS


@pytest.mark.parametrize("suffix", ["bz2", "xz"], indirect=True)
def test_streams_that_end_where_a_read_does(suffix, data, monkeypatch):
    first, second, empty = streams(suffix)
    for size in (1, 5, len(first), len(first) + 4):
        monkeypatch.setattr("streamtok.corpus.decompression._INPUT_BYTES", size)
        assert read(data, suffix, first + bytes(4) + empty + second + bytes(8)) == ROWS


def test_streams_that_are_longer_than_a_read(suffix, data):
    rows = [random.Random(seed).randbytes(150_000).hex() for seed in range(2)]
    content = b"".join(tool(suffix, f"{row}\n".encode(), "-1c").stdout for row in rows)
    assert read(data, suffix, content) == rows
