from importlib.util import find_spec

import pytest
from support.material import ROOT, missing
from support.sandbox import run_beside_fixtures

# These start a cluster, so the tests of their own area run them with that cluster held in.
NEEDS_CLUSTER = ("ray", "spark")
# These download a model, so the tests of their own area give them a tiny one.
NEEDS_MODEL = ("chats", "embeddings")
EXAMPLES = [
    path
    for path in sorted((ROOT / "examples").glob("*.py"))
    if not any(word in NEEDS_CLUSTER + NEEDS_MODEL for word in path.stem.split("_"))
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs(example, tmp_path):
    if "import torch" in example.read_text("utf-8") and not find_spec("torch"):
        missing("torch")
    done = run_beside_fixtures(example, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip(), "an example shows what it made"
