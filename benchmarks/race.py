"""Measures one cell of the speed matrix: streamtok and its peers, on one tokenizer and text."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

from cell import SAMPLE, Runner, RunnerError
from contenders import OURS, OURS_WITH_OFFSETS, PEERS, REFERENCE

# A peer stops in its first pass once it trails another by this factor, both in all its batches
# together and in the last one, so that a slow start alone does not stop it.
HOPELESS = 2.5
# This factor stops it in its second pass. With it in both, it is not in the next round.
DISTANT = 1.3
# A pass that streamtok wins by this factor is not repeated, by any contender. A second pass then
# also ends for all, once a third of its batches are done.
DECIDED = 3


@dataclass
class Cell:
    tokenizer: str
    kind: str
    first: dict[str, float] = field(default_factory=dict)  # MB/s by contender, the best so far
    second: dict[str, float] = field(default_factory=dict)
    checksums: dict[str, set] = field(default_factory=lambda: defaultdict(set))

    def best_peer(self, speeds: dict[str, float]) -> str:
        return max(speeds.keys() & PEERS.keys(), key=speeds.__getitem__)

    def lead(self, speeds: dict[str, float]) -> float:
        return speeds[OURS] / speeds[self.best_peer(speeds)]

    def agrees(self, one: str, other: str) -> bool:
        """Whether they gave the same ids for every batch that both encoded, every time."""
        found = self.checksums[one] | self.checksums[other]
        return len(found) == len(dict(found))

    def open_passes(self) -> list[dict[str, float]]:
        """The passes of the next round. There is no second without a first."""
        passes = [self.first, self.second]
        while passes and passes[-1] and self.lead(passes[-1]) > DECIDED:
            passes.pop()
        return passes

    def is_close(self, peer: str) -> bool:
        """Whether the peer's best of several runs could be the best of all peers."""
        return any(
            speeds.get(peer, 0) * DISTANT > speeds[self.best_peer(speeds)]
            for speeds in self.open_passes()
        )


def start(cell: Cell, path: Path, pythons: dict[str, str], cores: list[int]) -> list[Runner]:
    """Load the contenders side by side, and return those that can read the tokenizer."""
    started = [
        Runner(name, python, path, cell.kind, core)
        for (name, python), core in zip(pythons.items(), cycle(cores))
    ]
    loaded = []
    for runner in started:
        try:
            runner.wait_until_loaded(cores[-1])
            loaded.append(runner)
        except RunnerError as error:
            report_failure(runner.name, error)
    return loaded


def report_failure(name: str, error: RunnerError) -> None:
    if name not in PEERS or "ModuleNotFoundError" in str(error):
        sys.exit(str(error))
    print(f"  {name} fails:", str(error).rpartition("\n")[2][:120], file=sys.stderr)


def encode_in_turn(runners: list[Runner], batch: int) -> list[Runner]:
    """Return those that survive. The order alternates, so that none always follows another."""
    failed = []
    for runner in runners[:: 1 if batch % 2 else -1]:
        try:
            runner.encode(batch)
        except RunnerError as error:
            report_failure(runner.name, error)
            failed.append(runner)
    return [runner for runner in runners if runner not in failed]


def fastest_peer(runners: list[Runner]) -> Runner:
    return min((runner for runner in runners if runner.name in PEERS), key=lambda r: r.seconds)


def within(factor: float, runners: list[Runner]) -> list[Runner]:
    best = fastest_peer(runners)
    return [
        runner
        for runner in runners
        if runner.name not in PEERS
        or runner.seconds < factor * best.seconds
        or runner.last_seconds < factor * best.last_seconds
    ]


def first_pass(runners: list[Runner]) -> list[Runner]:
    """Return those that finish."""
    for batch in range(runners[0].batches):
        runners = encode_in_turn(runners, batch)
        runners = within(HOPELESS, runners) if batch else runners
    return runners


def second_pass(runners: list[Runner]) -> list[Runner]:
    ours = runners[0]
    runners = [runner for runner in runners if runner.name != OURS_WITH_OFFSETS]
    for batch in range(ours.batches):
        runners = encode_in_turn(runners, batch)
        if batch >= ours.batches // 3:
            if fastest_peer(runners).seconds > DECIDED * ours.seconds:
                break
            runners = within(DISTANT, runners)
    return runners


def run_round(cell: Cell, everyone: list[Runner]) -> None:
    """Take turns batch by batch, so that a change in the machine's speed hits all alike."""
    runners = [runner for runner in everyone if runner.name != REFERENCE]
    for speeds in cell.open_passes():
        runners = first_pass(runners) if speeds is cell.first else second_pass(runners)
        found = {runner.name: runner.end_pass() for runner in runners}
        speeds |= {name: max(speed, speeds.get(name, 0)) for name, speed in found.items()}
        figures = ", ".join(f"{name} {speed:.0f}" for name, speed in found.items())
        print(f"{cell.tokenizer} {cell.kind}: {figures}", file=sys.stderr)
    if references := [runner for runner in everyone if runner.name == REFERENCE]:
        encode_in_turn(runners + references, SAMPLE)
        cell.first[REFERENCE] = references[0].end_pass()
    for runner in everyone:
        cell.checksums[runner.name] |= runner.checksums
        runner.close()


def measure(cell: Cell, path: Path, peers: dict[str, str], rounds: int, cores: list[int]) -> None:
    """`peers` holds the Python that runs each. All load on `cores`, and are timed on the last."""
    for number in range(rounds):
        others = [OURS, OURS_WITH_OFFSETS, *[REFERENCE] * (number == 0)]
        pythons = dict.fromkeys(others, sys.executable) | peers
        run_round(cell, start(cell, path, pythons, cores))
        if not cell.open_passes():
            break
        peers = {peer: python for peer, python in peers.items() if cell.is_close(peer)}
    if not (cell.agrees(OURS, REFERENCE) and cell.agrees(OURS, OURS_WITH_OFFSETS)):
        sys.exit(f"streamtok's ids are wrong for {cell.tokenizer} on {cell.kind}")
