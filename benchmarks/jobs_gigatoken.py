"""What one would write for a corpus job with gigatoken and pyarrow. `jobs.py` times it.

    python benchmarks/jobs_gigatoken.py plain|tuned CORPUS TOKENIZER OUTPUT

Both forms store every column but the text, and the ids. `plain` takes a file at a time, lets
gigatoken read and encode it on all cores, and writes with pyarrow's defaults. `tuned` keeps two
processes busy with a row group each, and writes the encoding that streamtok writes. Neither adds
the template's tokens, syncs its files, takes checksums or can resume.
"""

import gzip
import multiprocessing
import sys
from pathlib import Path

import awkward as ak
import gigatoken
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FORM = sys.argv[1]
CORPUS, TOKENIZER, OUTPUT = map(Path, sys.argv[2:])
tokenizer = gigatoken.Tokenizer.from_json(gzip.decompress(TOKENIZER.read_bytes()))


def with_ids(table, rows):
    def int32(values):
        return pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values)])

    starts, ids = rows.layout.offsets.data.astype(np.int32), rows.layout.content.data
    return table.append_column("input_ids", pa.ListArray.from_arrays(int32(starts), int32(ids)))


def encode_file(path):
    file = pq.ParquetFile(path)
    table = file.read([name for name in file.schema_arrow.names if name != "text"])
    rows = tokenizer.encode_files(gigatoken.ParquetFileSource([path]))
    pq.write_table(with_ids(table, rows), OUTPUT / path.name)


def encode_group(path, group):
    table = pq.ParquetFile(path).read_row_group(group, use_threads=False)
    _, starts, data = table["text"].chunk(0).buffers()
    texts = ak.contents.ListOffsetArray(
        ak.index.Index64(np.frombuffer(starts, np.int32, len(table) + 1).astype(np.int64)),
        ak.contents.NumpyArray(np.frombuffer(data, np.uint8), parameters={"__array__": "char"}),
        parameters={"__array__": "string"},
    )
    table = table.drop_columns("text")
    pq.write_table(
        with_ids(table, tokenizer.encode_batch(ak.Array(texts))),
        OUTPUT / f"{path.stem}-{group:05}.parquet",
        column_encoding={"input_ids.list.element": "DELTA_BINARY_PACKED"},
        compression=dict.fromkeys(table.column_names, "zstd"),
        use_dictionary=table.column_names,
        write_statistics=table.column_names,
    )


OUTPUT.mkdir()
paths = sorted(CORPUS.glob("*.parquet"))
if FORM == "plain":
    for path in paths:
        encode_file(path)
else:
    groups = [(path, at) for path in paths for at in range(pq.read_metadata(path).num_row_groups)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.starmap(encode_group, groups, chunksize=1)
