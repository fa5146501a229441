import pytest
from support.file_server import file_server

from streamtok.storage import download, failures, web


@pytest.fixture
def server(data, monkeypatch):
    """Serves `data`. Pieces are small and waits short, so that small files try everything."""
    monkeypatch.setattr(failures, "_LONGEST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(web, "_without_ranges", set())
    for name in ("PIECE", "AHEAD", "HELD", "SMALLEST", "LOOK"):
        monkeypatch.setattr(download, f"_{name}_BYTES", getattr(download, f"_{name}_BYTES") >> 7)
    with file_server(data) as server:
        yield server
