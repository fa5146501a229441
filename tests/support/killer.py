"""Runs jobs that are killed, with all their workers, at a seeded write to their folder."""

import json
import os
import random
import signal
import subprocess
import sys
import traceback
from itertools import count

_MOST_STEPS = 150


class Killer:
    """One process makes the imports, and forks each job."""

    def __init__(self, seed):
        self.kills = 0
        self._random = random.Random(seed)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._server = subprocess.Popen([sys.executable, __file__], text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._server.communicate(timeout=60)

    def shuffled(self, items):
        return self._random.sample(items, len(items))

    def run(self, inputs, output, options):
        """Tell whether the job is complete."""
        options = options | {"workers": self._random.randint(1, 3)}
        request = str(inputs), str(output), options, self._random.randrange(_MOST_STEPS)
        print(json.dumps(request), file=self._server.stdin, flush=True)
        status = int(self._server.stdout.readline())
        assert status in (0, 1, -signal.SIGKILL), "the job failed"
        self.kills += status < 0
        return status == 0


def _die_at(step):
    """Any process kills the whole group once it has come to that many calls that change a file."""
    steps = count()

    def watched(call):
        def watch(*arguments, **options):
            if next(steps) == step:
                os.killpg(0, signal.SIGKILL)
            return call(*arguments, **options)

        return watch

    for name in ("fsync", "replace", "link", "unlink"):
        setattr(os, name, watched(getattr(os, name)))


def _serve():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import pyarrow.compute
    import pyarrow.parquet  # noqa: F401

    from streamtok import encode_files

    for line in sys.stdin:
        inputs, output, options, step = json.loads(line)
        if not (child := os.fork()):
            try:
                os.setsid()
                _die_at(step)
                os._exit(not encode_files(inputs, output, **options).complete)
            except BaseException:
                traceback.print_exc()
                os._exit(2)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(status, flush=True)


if __name__ == "__main__":
    _serve()
