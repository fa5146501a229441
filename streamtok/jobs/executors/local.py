"""What the pools of processes and of threads share: how their workers ask for tasks and report."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, NamedTuple

from .interface import Result, Task, Work, show_warnings
from .threads import MOST_THREADS


class MessageKind(Enum):
    """The kinds of message from a worker: ready for a task, a result, failed or finished."""

    READY = auto()  # for a task
    RESULT = auto()
    FAILED = auto()
    FINISHED = auto()


class WorkerMessage(NamedTuple):
    """A message from a worker to the dispatcher, with the function that sends it a task."""

    kind: MessageKind
    content: Any
    reply: Callable[[list[Any]], object]  # takes one task, or none at the end


class LocalPool(ABC):
    """An executor on this machine, whose workers draw their tasks one at a time."""

    workers: int
    most_threads: int = MOST_THREADS

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """Hand out the tasks as workers ask for them, and yield their results as they come.

        Tasks are drawn in this thread, since a user's iterator may belong to it. A worker's
        exception is raised here. However this ends, the workers have stopped by then. Work for one
        worker is done in this thread.
        """
        rest = iter(tasks)
        first = list(islice(rest, self.workers))
        needed, waiting = len(first), chain(first, rest)
        del first
        if needed <= 1:
            yield from work(waiting)
            return
        with self._started(work, needed) as messages:
            yield from show_warnings(_dispatch(messages, waiting, needed))

    @abstractmethod
    def _started(
        self, work: Work[Any, Any], count: int
    ) -> AbstractContextManager[Iterator[WorkerMessage]]:
        """Start workers that `serve`, and give their messages. Leaving `with` stops them."""


def serve(
    work: Work[Any, Any], send: Callable[[MessageKind, Any], None], receive: Callable[[], list[Any]]
) -> None:
    """Run `work` on the tasks that `receive` gives, and `send` each result and then the end."""

    def draw_tasks() -> Iterator[Any]:
        """Ask for a task and yield it, until there are no more."""
        while True:
            send(MessageKind.READY, None)
            if not (drawn := receive()):
                return
            yield drawn.pop()

    for result in work(draw_tasks()):
        send(MessageKind.RESULT, result)
    send(MessageKind.FINISHED, None)


def _dispatch(messages: Iterator[WorkerMessage], tasks: Iterator[Any], busy: int) -> Iterator[Any]:
    """Hand out tasks and yield results until `busy` workers have ended. Raise their errors."""
    while busy:
        kind, content, reply = next(messages)
        if kind is MessageKind.READY:
            reply(list(islice(tasks, 1)))
        elif kind is MessageKind.RESULT:
            yield content
        elif kind is MessageKind.FAILED:
            raise content
        else:
            busy -= 1
