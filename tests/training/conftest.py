import pytest

from streamtok import kernel


@pytest.fixture(params=["kernel", "python"])
def either_engine(request, monkeypatch):
    """Run a test on the kernel, and again as an install without a compiler would."""
    assert kernel.AVAILABLE
    monkeypatch.setattr(kernel, "AVAILABLE", request.param == "kernel")
