"""Times one contender on one tokenizer and one kind of text, in this process."""

import argparse
import json
import math
import time
import zlib

import numpy as np
from contenders import CONTENDERS
from material import row_groups


def measure(name: str, path: str, kind: str, patience: float) -> dict[str, object]:
    """Return MB per CPU second for each pass, and a checksum of each row group's ids.

    A first pass that uses up `patience` seconds ends there, and has no second pass.
    """
    contender = CONTENDERS[name](path)
    tables = row_groups(kind)
    sizes = [table["text"].chunk(0).buffers()[2].size for table in tables]
    batches = [contender.prepare(table) for table in tables]
    speeds, checksums, times = [], [], []
    for _ in range(2):
        seconds, sums = 0.0, []
        for batch in batches:
            start = time.process_time()
            result = contender.encode(batch)
            seconds += time.process_time() - start
            sums.append(zlib.crc32(np.asarray(contender.flat_ids(result)).view(np.uint8)))
            del result
            if seconds > patience and not speeds:
                break
        speeds.append(sum(sizes[: len(sums)]) / seconds / 1e6)
        checksums.append(sums)
        times.append(seconds)
        if len(sums) < len(batches):
            break
    return {"speeds": speeds, "checksums": checksums, "seconds": times[0]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contender", choices=CONTENDERS)
    parser.add_argument("tokenizer")
    parser.add_argument("kind")
    parser.add_argument("--patience", type=float, default=math.inf)
    options = parser.parse_args()
    print(json.dumps(measure(options.contender, options.tokenizer, options.kind, options.patience)))
