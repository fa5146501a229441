import os
import sys
import warnings

import pytest
from support.jobs import contents, encode, mixed_corpus, run

from streamtok.errors import InputError
from streamtok.jobs.executors import pool
from streamtok.jobs.executors.pool import Pool


def add_up(tasks):
    yield os.getpid(), sum(tasks)


def fail_with(error):
    def work(tasks):
        for task in tasks:
            if task == 3:
                raise error
            yield task

    return work


def test_each_worker_keeps_its_state_across_tasks():
    sums = dict(Pool(3).run(add_up, range(100)))
    assert (len(sums), sum(sums.values())) == (3, 4950)
    assert os.getpid() not in sums


def test_a_users_error_arrives_as_it_is_and_a_fault_with_its_traceback():
    with pytest.raises(InputError, match=r"^bad row$"):
        list(Pool(2).run(fail_with(InputError("bad row")), range(9)))
    with pytest.raises(RuntimeError, match=r"(?s)in work.*KeyError: 'x'"):
        list(Pool(2).run(fail_with(KeyError("x")), range(9)))


def test_spawned_workers_write_the_same_bytes(data, out, tmp_path, tokenizer_file):
    mixed_corpus(data, rows=30)
    encode(data, out)
    script = (
        "import multiprocess, streamtok, sys; multiprocess.set_start_method('spawn');"
        "streamtok.encode_files(*sys.argv[1:3], tokenizer=sys.argv[3], workers=2)"
    )
    done = run([sys.executable, "-c", script, data, tmp_path / "spawned", tokenizer_file])
    assert (done.returncode, done.stderr) == (0, "")
    assert contents(tmp_path / "spawned") == contents(out)


def test_workers_are_not_forked_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert pool._start_method()[1].get_start_method() == "spawn"


def warn_of_each(tasks):
    for task in tasks:
        warnings.warn("the same for all", stacklevel=1)
        yield task


def test_a_warning_of_many_workers_is_shown_once():
    with pytest.warns(UserWarning, match="the same for all") as told:
        assert sorted(Pool(3).run(warn_of_each, range(9))) == [*range(9)]
    assert [each.category for each in told].count(UserWarning) == 1
