"""Times one contender on one tokenizer and one kind of text, in this process."""

import argparse
import json
import math
import time
import zlib

import numpy as np
import pyarrow as pa
from contenders import CONTENDERS, REFERENCE, TOKENIZERS_1
from material import row_groups

SAMPLE_BYTES = 1_500_000


def sample_of(tables: list[pa.Table]) -> pa.Table:
    """Rows from all through the text."""
    step = sum(table.nbytes for table in tables) // SAMPLE_BYTES
    return pa.concat_tables(
        table.slice(row, 1) for table in tables for row in range(0, len(table), step)
    ).combine_chunks()


def measure(name: str, path: str, kind: str, patience: float) -> dict[str, object]:
    """Return MB per CPU second for each pass, and checksums of the ids.

    A first pass that uses up `patience` seconds ends there, and has no second pass. The reference
    is so slow that it gets only the sample.
    """
    contender = CONTENDERS[name](path)
    tables = row_groups(kind)
    sample = sample_of(tables)
    tables, passes = ([sample], 1) if name == REFERENCE else (tables, 2)
    sizes = [table["text"].chunk(0).buffers()[2].size for table in tables]
    batches = [contender.prepare(table) for table in tables]

    def checksum(result: object) -> int:
        return zlib.crc32(np.asarray(contender.flat_ids(result)).view(np.uint8))

    times, speeds, checksums = [], [], set()
    for _ in range(passes):
        seconds = done = 0
        for number, batch in enumerate(batches):
            start = time.process_time()
            result = contender.encode(batch)
            seconds += time.process_time() - start
            done += sizes[number]
            if name != TOKENIZERS_1:  # reading its ids takes longer than making them
                checksums.add(("sample" if name == REFERENCE else number, checksum(result)))
            del result
            if seconds > patience and not speeds:
                break
        times.append(seconds)
        speeds.append(done / seconds / 1e6)
        if done < sum(sizes):
            break
    if name != REFERENCE:
        checksums.add(("sample", checksum(contender.encode(contender.prepare(sample)))))
    return {"speeds": speeds, "checksums": list(checksums), "seconds": times[0]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contender", choices=CONTENDERS)
    parser.add_argument("tokenizer")
    parser.add_argument("kind")
    parser.add_argument("--patience", type=float, default=math.inf)
    options = parser.parse_args()
    print(json.dumps(measure(options.contender, options.tokenizer, options.kind, options.patience)))
