"""Workers in threads."""

import threading
from contextlib import closing
from itertools import count

import pytest

from streamtok.jobs.executors.pool import Pool
from streamtok.jobs.executors.thread_pool import ThreadPool, in_threads


def test_tasks_are_drawn_by_the_caller_and_each_is_done_once():
    drawers = set()

    def tasks():
        for task in range(50):
            drawers.add(threading.current_thread())
            yield task

    def work(drawn):
        yield sum(drawn)

    sums = list(ThreadPool(3).run(work, tasks()))
    assert (len(sums), sum(sums)) == (3, sum(range(50)))
    assert drawers == {threading.current_thread()}


def test_a_failure_reaches_the_caller_and_ends_the_others():
    def work(drawn):
        for task in drawn:
            yield 1 / (task - 20)

    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(ThreadPool(3).run(work, count()))
    assert set(threading.enumerate()) <= before


def test_workers_wait_for_their_results_to_be_used_and_stop_with_the_caller():
    made, ended = [], []

    def work(drawn):
        try:
            for number in count():
                made.append(number)
                yield number
        finally:
            ended.append(True)

    with closing(ThreadPool(2).run(work, range(2))) as results:
        next(results)
    assert len(made) <= 6
    assert ended == [True, True]


def test_many_workers_stay_processes():
    assert in_threads(Pool(2)) == ThreadPool(2)
    assert in_threads(Pool(64)) == Pool(64)
