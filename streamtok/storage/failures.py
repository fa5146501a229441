"""Tells transient storage failures from permanent ones, and retries the transient ones."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from ..errors import JobError, StreamtokError, warn
from .access import current_access

T = TypeVar("T")

_ATTEMPTS = 12
_FIRST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 8.0
# A client that retries by itself makes each attempt slow. After this long, fewer attempts are made.
_PATIENCE_SECONDS = 60.0
_FEWEST_ATTEMPTS = 3
# A server may say how long to wait. A wait above the first bound gives a warning, and one above the
# second ends the retries.
_SILENT_SECONDS, _LONGEST_ASKED_SECONDS = 10.0, 3600.0

# Transient exceptions, by class name, since each client has its own and few clients are installed.
_TRANSIENT_TYPES = {
    *("ConnectionError", "TimeoutError", "IncompleteRead", "error_temp"),  # the standard library
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("HTTPClientError", "IncompleteReadError", "ResponseParserError"),  # botocore
    *("TransportError", "ChunkedEncodingError", "Timeout"),  # httpx and requests
    *("ServiceRequestError", "ServiceResponseError"),  # Azure
}
_TRANSIENT_STATUSES = {408, 409, 429, *range(500, 600)} - {501, 505, 507}

# An event that is set once nobody needs this thread's requests any more, which ends their retries.
DROPPED: ContextVar[threading.Event | None] = ContextVar("dropped", default=None)


class TransientError(JobError):
    """A transient storage failure outlasted the retries. The task is worth running again."""


class ChangedError(JobError):
    """A file has changed since the job listed it."""

    @classmethod
    def of(cls, url: str, how: str = "has changed") -> ChangedError:
        """Return the error for a URL, with `how` as the verb of its message."""
        return cls(
            f"{url} {how} since the job listed it: "
            "once nothing writes to it, run the same command again"
        )


def status_of(error: BaseException) -> int | None:
    """Return the HTTP error status behind any storage client's exception, or None."""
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


def retry_after(error: BaseException) -> float:
    """Return the seconds that the server behind an error asks us to wait before a retry, or 0."""
    from email.utils import mktime_tz, parsedate_tz

    for cause in _causes(error):
        response = getattr(cause, "response", cause)
        if isinstance(response, dict):
            headers = response.get("ResponseMetadata", {}).get("HTTPHeaders")
        else:
            headers = getattr(response, "headers", None)
        told = {name.lower(): value.strip() for name, value in (headers or {}).items()}
        if re.fullmatch(r"\d+(\.\d*)?", after := told.get("retry-after", "")):
            return float(after)
        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(after):
                return max(0, mktime_tz(date) - time.time())
        # The Hub gives the calls that remain and the seconds to the next window, rounded down.
        if window := re.search(r"\br=0\s*;\s*t=(\d+)", told.get("ratelimit", "")):
            return float(window[1]) + 1
    return 0


def is_transient(error: BaseException) -> bool:
    """Whether an error is a timeout, lost connection or server fault that a retry may cure."""
    if isinstance(error, StreamtokError):
        return False
    if status := status_of(error):
        return status in _TRANSIENT_STATUSES
    names = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    return bool(names & _TRANSIENT_TYPES) and "SSLCertVerificationError" not in names


def is_missing(error: BaseException) -> bool:
    """Whether an error means that the file does not exist.

    The type alone cannot tell: some clients raise `FileNotFoundError` when access is denied.
    """
    missing = isinstance(error, FileNotFoundError | NotADirectoryError)
    return missing and status_of(error) in (None, 404) and not is_transient(error)


def retried(request: Callable[[], T]) -> T:
    """Call `request` and return its result, retrying transient failures with backoff.

    It also waits for as long as the server asks, up to an hour. The last error is raised after 12
    attempts, or after as few as 3 if they are slow.
    """
    import tenacity

    dropped = DROPPED.get() or threading.Event()
    backoff = tenacity.wait_random_exponential(_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)
    excused = 0.0  # seconds of waiting that the server asked for, which do not count as slowness

    def wait(state: Any) -> float:
        """Return the seconds to sleep before the next attempt."""
        return retry_after(state.outcome.exception()) + backoff(state)

    def stop(state: Any) -> bool:
        """Whether to give up: after too many attempts, too long a wait, or cancellation."""
        slow = state.seconds_since_start - excused > _PATIENCE_SECONDS
        return (
            state.attempt_number >= (_FEWEST_ATTEMPTS if slow else _ATTEMPTS)
            or retry_after(state.outcome.exception()) > _LONGEST_ASKED_SECONDS
            or dropped.is_set()
        )

    def before_sleep(state: Any) -> None:
        """Note the wait that the server asked for, and warn if it is long."""
        nonlocal excused
        excused += (asked := retry_after(state.outcome.exception()))
        if asked > _SILENT_SECONDS:
            warn("the server limits the rate of requests, so the run waits as long as it asks")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=wait,
        stop=stop,
        before_sleep=before_sleep,
        sleep=dropped.wait,  # type: ignore[arg-type]
        reraise=True,
    )
    return retrying(request)


@contextmanager
def storage_errors(action: str, remedy: str) -> Iterator[None]:
    """Turn a failure in the block into a `JobError`: "cannot ACTION: cause. REMEDY".

    A `StreamtokError` passes unchanged, and a transient failure becomes a `TransientError`. Secrets
    are taken out of the message. Every other `Exception` is caught, since remote file systems raise
    types of their own.
    """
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
        # A traceback prints the whole chain of errors, so the chain is cut if any holds a secret.
        told = "\n".join(map(str, _causes(error, implicit=True)))
        kind = TransientError if is_transient(error) else JobError
        raise kind(f"cannot {action}: {cause}. {remedy}") from (
            error if redact(told) == told else None
        )


def _causes(error: BaseException | None, implicit: bool = False) -> list[BaseException]:
    """Return an error and its chain of causes. With `implicit`, follow `__context__` too."""
    causes: list[BaseException] = []
    while error is not None and not any(error is seen for seen in causes):
        causes.append(error)
        error = error.__cause__ or (error.__context__ if implicit else None)
    return causes
