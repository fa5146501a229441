"""Measures a Python program from outside, with its start-up and all its processes."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

# Sampling takes time from the cores under test.
SAMPLE_SECONDS = 0.1


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: int  # the peak of the resident memory, summed over the processes
    largest_process: int


def measure(*words):
    """Run Python with these arguments."""
    peak, largest, ended = 0, 0, threading.Event()
    cpu_by_process = {}

    def watch(process):
        nonlocal peak, largest
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_by_process.update((p, sum(p.cpu_times()[:2])) for p in family)
                sizes = [p.memory_info().rss for p in family]
                peak, largest = max(peak, sum(sizes)), max(largest, *sizes)

    command = [sys.executable, *map(str, words)]
    with tempfile.TemporaryFile() as log:
        start, before = time.perf_counter(), sum(os.times()[2:4])
        process = subprocess.Popen(command, stdout=log, stderr=log)
        watcher = threading.Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True)
        watcher.start()
        failed = process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        watcher.join()
        if failed:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()}")
    # The system's count is exact, but lacks the processes that nobody waits for, such as those of a
    # fork server. The samples have them all, less the last moment of each.
    cpu_seconds = max(sum(os.times()[2:4]) - before, sum(cpu_by_process.values()))
    return Figures(seconds, cpu_seconds, peak, largest)
