"""One contender in a process of its own, which encodes a batch each time that it is asked."""

import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from contenders import CONTENDERS, TOKENIZERS_1
from material import row_groups

SAMPLE, SAMPLE_BYTES = -1, 1_500_000  # the number of a batch with rows from all through the text


class RunnerError(Exception):
    """The contender's process has died. This holds what it wrote to stderr."""


class Runner:
    """Starts the process, and adds up what it reports.

    The process sees one core from its start, since libraries size their thread pools by that.
    """

    def __init__(self, name: str, python: str, tokenizer: Path, kind: str, core: int) -> None:
        self.name = name
        self.checksums: set[tuple[int, int]] = set()  # a batch, and the checksum of its ids
        self.seconds = self.last_seconds = self.size = self.batches = 0
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        command = [python, __file__, name, tokenizer, kind]
        self._process = subprocess.Popen(command, text=True, **pipes)
        os.sched_setaffinity(self._process.pid, {core})

    def wait_until_loaded(self, core: int) -> None:
        """Then move all its threads to the core on which it is timed."""
        self.batches = self._receive()
        for thread in os.listdir(f"/proc/{self._process.pid}/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), {core})

    def encode(self, batch: int) -> None:
        print(batch, file=self._process.stdin, flush=True)
        self.last_seconds, size, checksum = self._receive()
        self.seconds += self.last_seconds
        self.size += size
        if checksum is not None:
            self.checksums.add((batch, checksum))

    def end_pass(self) -> float:
        """Return MB per CPU second."""
        speed = self.size / self.seconds / 1e6
        self.seconds = self.size = 0
        return speed

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._errors.close()

    def _receive(self):
        if line := self._process.stdout.readline():
            return json.loads(line)
        self._errors.seek(0)
        errors = self._errors.read().strip()
        self.close()
        raise RunnerError(errors)


def sample_of(tables: list[pa.Table]) -> pa.Table:
    step = max(sum(table.nbytes for table in tables) // SAMPLE_BYTES, 1)
    return pa.concat_tables(
        table.slice(row, 1) for table in tables for row in range(0, len(table), step)
    ).combine_chunks()


def serve(name: str, tokenizer: str, kind: str) -> None:
    contender = CONTENDERS[name](tokenizer)
    tables = row_groups(kind)
    tables.append(sample_of(tables))
    sizes = [table["text"].chunk(0).buffers()[2].size for table in tables]
    batches = [contender.prepare(table) for table in tables]
    print(len(batches) - 1, flush=True)
    for number in map(int, sys.stdin):
        start = time.process_time()
        result = contender.encode(batches[number])
        seconds = time.process_time() - start
        checksum = None
        if name != TOKENIZERS_1 or number == SAMPLE:  # reading its ids takes longer than encoding
            checksum = zlib.crc32(np.asarray(contender.flat_ids(result)).view(np.uint8))
        del result
        print(json.dumps([seconds, sizes[number], checksum]), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
