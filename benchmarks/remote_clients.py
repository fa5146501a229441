"""Streamtok's downloads and uploads on S3, against those of s3fs and obstore. See remote.py."""

import multiprocessing
import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tables import print_table

from streamtok.storage import download
from streamtok.storage.upload import S3Upload

MIB = 1 << 20
SIZE = 96 * MIB
SECTION = 16 * MIB  # what a unit reads of a JSON Lines file, at the least
BLOCK = 4 * MIB
# The pause after each block stands for tokenizing it, which a reader should overlap.
WORK_SECONDS = BLOCK / 200e6
GROUPS = 12


def serve(folder, delay, pipe):
    from support.file_server import file_server

    with file_server(folder) as server:
        server.delay = delay
        pipe.send(server.url)
        while pipe.recv():
            pipe.send(sum(server.sent))
            server.sent.clear()


@contextmanager
def server_process(folder, delay):
    """Yield the URL of a server that takes none of our CPU time, and a count of what it sends."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve, args=(folder, delay, theirs))
    process.start()
    try:
        yield ours.recv(), lambda: ours.send(True) or ours.recv()
    finally:
        ours.send(False)
        process.join()


def clients(url):
    """Return, for each client, a function that opens a file to read and one to write."""
    import fsspec
    import obstore

    os.environ["AWS_ENDPOINT_URL"] = url
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    fs = fsspec.filesystem("s3")
    store = obstore.store.S3Store("bucket", endpoint=url, client_options={"allow_http": True})

    def ours(name, size):
        download.seen.clear()
        return download.Download(f"s3://bucket/{name}", size, "", stream=name != "table")

    @contextmanager
    def our_upload(name):
        yield (file := S3Upload(f"s3://bucket/{name}"))
        file.close()
        file.commit()

    def s3fs(cache, name, size):
        return fs.open(f"bucket/{name}", size=size, cache_type=cache)

    @contextmanager
    def obstore_reader(name, size):
        yield Reader(obstore.open_reader(store, name, buffer_size=2 * BLOCK))

    @contextmanager
    def obstore_stream(name, size):
        yield OneRequest(partial(obstore.get, store, name))

    found = {"streamtok": (ours, our_upload)}
    for cache in ("readahead", "background", "adaptive"):
        upload = (lambda name: fs.open(f"bucket/{name}", "wb")) if cache == "readahead" else None
        found[f"s3fs, {cache}"] = partial(s3fs, cache), upload
    found["obstore, reader"] = obstore_reader, partial(obstore.open_writer, store)
    return found | {"obstore, one GET": (obstore_stream, None)}


class Reader:
    """Makes obstore's reader a file that Arrow takes."""

    closed = False

    def __init__(self, reader):
        self.seek, self.tell = reader.seek, reader.tell
        self.read = lambda size: memoryview(reader.read(size))


class OneRequest:
    """Reads a range in order from a single response."""

    def __init__(self, get):
        self._get = get

    def expect(self, start, stop):
        chunks = self._get(options={"range": (start, stop)}).stream(BLOCK)
        self.read = partial(_next_block, iter(chunks), bytearray())

    def seek(self, start):
        """`expect` has done that."""


def _next_block(chunks, buffer, size):
    while len(buffer) < size:
        buffer += next(chunks)
    block = buffer[:size]
    del buffer[:size]
    return block


def stream(open, folder, start=0, stop=SIZE):
    with open("stream", SIZE) as file:
        if hasattr(file, "expect"):
            file.expect(start, stop)
        file.seek(start)
        for _ in range(start, stop, BLOCK):
            assert len(file.read(BLOCK)) == BLOCK
            time.sleep(WORK_SECONDS)
    return stop - start


def column(open, folder):
    with open("table", (folder / "table").stat().st_size) as file:
        if isinstance(file, OneRequest):
            raise NotImplementedError
        table = pq.ParquetFile(file, pre_buffer=False, buffer_size=MIB)
        chunks = [table.metadata.row_group(at).column(0) for at in range(GROUPS)]
        spans = [(c.data_page_offset, c.data_page_offset + c.total_compressed_size) for c in chunks]
        if isinstance(file, download.Download):
            file.announce(spans)
        for at in range(GROUPS):
            assert table.read_row_group(at, ["text"], use_threads=False).num_rows
            time.sleep(WORK_SECONDS)
    return sum(stop - start for start, stop in spans)


def upload(open, size):
    block = os.urandom(BLOCK)
    with open("written") as file:
        for _ in range(size // BLOCK):
            file.write(block)


def timed(function, sent):
    """Return the best of two runs: seconds, CPU seconds, and the share of the needed bytes sent."""
    runs = []
    for _ in range(2):
        sent()
        start, cpu = time.perf_counter(), time.process_time()
        try:
            needed = function()
        except NotImplementedError:
            return ""
        seconds = time.perf_counter() - start, time.process_time() - cpu
        time.sleep(0.2)  # for requests that were made ahead
        runs.append((*seconds, f", {sent() / needed:.2f}×" if needed else ""))
    return "{:.2f} s, {:.2f} CPU{}".format(*min(runs))


def compare_clients(delay):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "bucket")).mkdir()
        (folder / "stream").write_bytes(os.urandom(SIZE))
        rows = {
            name: [os.urandom(4096) for _ in range(GROUPS * 1024)] for name in ("text", "other")
        }
        plain = {"compression": None, "use_dictionary": False}
        pq.write_table(pa.table(rows), folder / "table", row_group_size=1024, **plain)
        reads = {
            "A stream": stream,
            "A section": partial(stream, start=SECTION, stop=2 * SECTION),
            "One of two columns": column,
        }
        for added in (0, delay):
            with server_process(scratch, added) as (url, sent):
                rows = (
                    [
                        name,
                        *(timed(partial(each, read, folder), sent) for each in reads.values()),
                        *(
                            timed(partial(upload, write, size), sent) if write else ""
                            for size in (SECTION, SIZE)
                        ),
                    ]
                    for name, (read, write) in clients(url).items()
                )
                uploads = [f"Upload, {size // MIB} MiB" for size in (SECTION, SIZE)]
                print_table([f"{added * 1000:.0f} ms a request", *reads, *uploads], rows)
