import runpy
import shutil
import sys
from importlib.util import find_spec

import pyarrow.parquet as pq
import pytest
from support.loopback import on_loopback_only, ray_cluster
from support.material import FIXTURES, ROOT, reference


def run_and_check(example, output):
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    tokenizer = reference(FIXTURES / "poem-bpe-tokenizer.json")
    tokenizer.no_padding()
    texts = pq.read_table(FIXTURES / "corpus" / "stories.parquet")["text"].to_pylist()
    rows = pq.read_table(output).to_pylist()
    assert sorted(row["text"] for row in rows) == sorted(texts)
    for row in rows:
        expected = tokenizer.encode(row["text"])
        assert row["input_ids"] == expected.ids
        assert list(map(tuple, row["offset_mapping"])) == expected.offsets


@on_loopback_only("ray")
def test_ray_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ray_cluster(worker_nodes=1) as (cluster, _):
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        run_and_check("ray_data.py", tmp_path / "ray-tokens")


# Spark is a download of 450 MB, so no extra includes it.
@pytest.mark.skipif(not find_spec("pyspark") or not shutil.which("java"), reason="needs Spark")
@on_loopback_only()
def test_spark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    run_and_check("spark_map_in_arrow.py", tmp_path / "spark-tokens")
