"""The reference, the Python stages and the kernel agree on random tokenizers and text.

This is the evidence that the kernel cuts text only where a cut changes nothing. Each case comes
from one seed. For the long form, which tries seed after seed:

    STREAMTOK_SEED=1000 STREAMTOK_SECONDS=1200 pytest tests/engine/test_random_pipelines.py -s
"""

import json
import reprlib
from collections import Counter

import pytest
from support.engines import Disagreement, check_engines, seeds
from support.random_pipelines import random_case, simpler_cases

from streamtok import kernel

QUICK_CASES = 150


def disagreement(case):
    try:
        check_engines(*case)
    except Disagreement as error:
        return error


def shrunk(case):
    while simpler := next(filter(disagreement, simpler_cases(case)), None):
        case = simpler
    return case


def report(seed, case, path):
    path.write_text(json.dumps(case.document))
    brief = reprlib.Repr()
    brief.maxdict, brief.maxlist, brief.maxstring = 12, 12, 300
    parts = "\n".join(f"{name}: {brief.repr(part)}" for name, part in case.document.items())
    return (
        f"{disagreement(case)}\n{parts}\ntexts: {case.texts!a}\n"
        f"This tokenizer is saved as {path}\n"
        f"Replay with STREAMTOK_SEED={seed} STREAMTOK_SECONDS=0"
    )


def test_engines_agree_on_random_pipelines(tmp_path):
    engines = Counter()
    for seed in seeds(QUICK_CASES):
        case = random_case(seed)
        try:
            engines[check_engines(*case)] += 1
        except Disagreement:
            pytest.fail(report(seed, shrunk(case), tmp_path / "tokenizer.json"), pytrace=False)
        except BaseException:
            print(f"Replay with STREAMTOK_SEED={seed} STREAMTOK_SECONDS=0")
            raise
    print(f"Cases by engine: {dict(engines)}")
    if kernel.AVAILABLE and engines.total() >= QUICK_CASES:
        assert engines["kernel"] > 0.75 * engines.total()
