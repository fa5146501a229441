import pytest
from support.jobs import byte_reference


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def tokenizer_file(tmp_path):
    byte_reference().save(str(tmp_path / "bytes.json"))
    return tmp_path / "bytes.json"
