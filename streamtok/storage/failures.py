"""Tells the failures of storage that pass from those that stay, and retries the first."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from ..errors import JobError, StreamtokError
from .access import current_access

T = TypeVar("T")

_ATTEMPTS = 12
_FIRST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 8.0
# A client that retries by itself makes each attempt slow, and then fewer are made.
_PATIENCE_SECONDS = 60.0
_FEWEST_ATTEMPTS = 3

# By name, since each client has types of its own and few of them are installed.
_TRANSIENT_TYPES = {
    *("ConnectionError", "TimeoutError", "IncompleteRead", "error_temp"),  # the standard library
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("HTTPClientError", "IncompleteReadError", "ResponseParserError"),  # botocore
    *("TransportError", "ChunkedEncodingError", "Timeout"),  # httpx and requests
    *("ServiceRequestError", "ServiceResponseError"),  # Azure
}
_TRANSIENT_STATUSES = {408, 409, 429, *range(500, 600)} - {501, 505, 507}

# Set once nobody waits for this thread's requests any more, which ends their retries.
DROPPED: ContextVar[threading.Event | None] = ContextVar("dropped", default=None)


class TransientError(JobError):
    """Storage kept failing in a way that may pass, so the same work is worth another try."""


class ChangedError(JobError):
    """A file is no longer the one that was listed."""

    @classmethod
    def of(cls, url: str, how: str = "has changed") -> ChangedError:
        return cls(
            f"{url} {how} since the job listed it: "
            "once nothing writes to it, run the same command again"
        )


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error, wherever its client keeps that."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict):
            if response.get("Error", {}).get("Code") == "RequestTimeout":  # S3 gives it a 400
                return 408
            statuses = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
        else:
            statuses = [getattr(response, "status_code", None)]
            statuses += [vars(cause).get(name) for name in ("status", "status_code", "code")]
        for status in statuses:
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def is_transient(error: BaseException) -> bool:
    if isinstance(error, StreamtokError):
        return False
    if status := status_of(error):
        return status in _TRANSIENT_STATUSES
    names = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    return bool(names & _TRANSIENT_TYPES) and "SSLCertVerificationError" not in names


def is_missing(error: BaseException) -> bool:
    """Some file systems also raise `FileNotFoundError` when they are refused, or cannot ask."""
    missing = isinstance(error, FileNotFoundError | NotADirectoryError)
    return missing and status_of(error) in (None, 404) and not is_transient(error)


def retried(request: Callable[[], T]) -> T:
    """Repeat a request while its failure may pass."""
    import tenacity

    dropped = DROPPED.get() or threading.Event()
    slow = tenacity.stop_after_delay(_PATIENCE_SECONDS)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=tenacity.wait_random_exponential(_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS),
        stop=tenacity.stop_after_attempt(_ATTEMPTS)
        | (slow & tenacity.stop_after_attempt(_FEWEST_ATTEMPTS))
        | tenacity.stop_when_event_set(dropped),
        sleep=dropped.wait,  # type: ignore[arg-type]
        reraise=True,
    )
    return retrying(request)


@contextmanager
def storage_errors(action: str, remedy: str) -> Iterator[None]:
    """Turn a file system's failure into a `JobError`. Remote ones raise types of their own."""
    try:
        yield
    except StreamtokError:
        raise
    except Exception as error:
        redact = current_access().redact
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        if (status := status_of(error)) and str(status) not in cause:
            cause = f"{cause} (HTTP {status})"
        cause = " ".join(redact(cause).split())[:500].rstrip(".")
        cause = "".join(letter if letter.isprintable() else "?" for letter in cause)
        # A traceback prints every error that led to this one.
        told = "\n".join(map(str, _causes(error, implicit=True)))
        kind = TransientError if is_transient(error) else JobError
        raise kind(f"cannot {action}: {cause}. {remedy}") from (
            error if redact(told) == told else None
        )


def _causes(error: BaseException | None, implicit: bool = False) -> list[BaseException]:
    causes: list[BaseException] = []
    while error is not None and not any(error is seen for seen in causes):
        causes.append(error)
        error = error.__cause__ or (error.__context__ if implicit else None)
    return causes
