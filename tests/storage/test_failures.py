"""A server that says when to ask again is obeyed."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from streamtok.storage import failures
from streamtok.storage.failures import DROPPED, retried, retry_after
from streamtok.storage.folder import Folder


def refusal(**headers):
    error = OSError("too many requests")
    error.response = SimpleNamespace(status_code=429, headers=headers)
    return error


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "soon"}, 0),
        ({"RateLimit": '"api";r=0;t=55'}, 56),
        ({"RateLimit": '"api";r=40;t=55'}, 0),
    ],
)
def test_the_wait_is_read_from_the_headers(headers, seconds):
    assert retry_after(refusal(**headers)) == seconds


def test_the_wait_may_be_a_date_or_come_through_botocore():
    assert 50 < retry_after(refusal(**{"Retry-After": formatdate(time.time() + 60)})) <= 60
    cause = Exception()
    cause.response = {"ResponseMetadata": {"HTTPHeaders": {"retry-after": "7"}}}
    error = OSError()
    error.__cause__ = cause
    assert retry_after(error) == 7


@pytest.fixture
def waits(monkeypatch):
    """The waits between attempts, which pass at once."""
    waits = []
    monkeypatch.setattr(failures, "_LONGEST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + sum(waits))
    token = DROPPED.set(SimpleNamespace(wait=waits.append, is_set=lambda: False))
    yield waits
    DROPPED.reset(token)


def test_a_long_wait_is_told_and_uses_up_no_patience(server, data, waits):
    (data / "a").write_text("one")
    server.headers = {"Retry-After": "20"}
    server.fault = lambda request: 429 if len(waits) < 6 else None
    with pytest.warns(UserWarning, match="waits as long as it asks"):
        assert Folder.at(server.url).read("a") == b"one"
    assert [*map(round, waits)] == [20] * 6


def test_a_wait_of_hours_stops_the_run(waits):
    def request():
        raise refusal(**{"Retry-After": "86400"})

    with pytest.raises(OSError, match="too many"):
        retried(request)
    assert not waits
