"""Times one case of interfaces.py, and compares the results of its contenders."""

import gc
import hashlib
import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# Loads what a user would have loaded, and returns the call to time. If that call returns an
# iterator, running through it is timed too.
Contender = Callable[[], Callable[[], object]]

# A first round with this lead over every peer is the only one.
CLEAR_LEAD = 1.5


@dataclass
class Case:
    """A row of a table: one call on one input."""

    call: str
    input: str
    rows: int  # the time is divided by this
    ours: Contender
    peers: dict[str, Contender] = field(default_factory=dict)
    # Yields the parts of a result on which all contenders must agree, or raises if it is wrong.
    view: Callable = iter
    clock: Callable[[], float] = time.process_time


def measure(case, rounds):
    """Return the best seconds of streamtok, and then of each peer. Only close races repeat."""
    contenders = [case.ours, *case.peers.values()]
    first = [_in_new_process(case, each, checks=True) for each in contenders]
    if len({digest for _, digest in first}) > 1:
        raise SystemExit(f"{case.call}, {case.input}: the results differ")
    best = [seconds for seconds, _ in first]
    is_close = any(theirs < CLEAR_LEAD * best[0] for theirs in best[1:])
    for _ in range(rounds - 1 if is_close else 0):
        for at, contender in enumerate(contenders):
            best[at] = min(best[at], _in_new_process(case, contender, checks=False)[0])
    return best


def _in_new_process(case, contender, checks):
    """Return the result of `_timed` from a fork, which has the imports and none of the caches."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(_timed(case, contender, checks)))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{case.call}, {case.input}: a contender failed")
    return receiver.recv()


def _timed(case, contender, checks):
    """Return the seconds of a contender's call and, if it `checks`, a digest of its result."""
    call = contender()
    gc.collect()  # it also copies the pages of the parent's objects, before the clock starts
    start = case.clock()
    if is_lazy := isinstance(result := call(), Iterator):
        deque(result, maxlen=0)
    seconds = case.clock() - start
    digest = hashlib.sha256()
    for part in case.view(call() if is_lazy else result) if checks else ():
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return seconds, digest.digest()
