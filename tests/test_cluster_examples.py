import runpy
import shutil
import sys

import pyarrow.parquet as pq
import pytest
from support.loopback import on_loopback_only, ray_cluster
from support.material import FIXTURES, ROOT, missing, reference
from support.shards import varied_table, write_shard


def run_and_check(example, output):
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    tokenizer = reference(FIXTURES / "sample-tokenizer.json")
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


@pytest.fixture
def java():
    if not shutil.which("java"):
        missing("Java, for Spark")


@pytest.mark.usefixtures("java")
@on_loopback_only("pyspark")
def test_spark(tmp_path, monkeypatch):
    """Starting Java is slow, so the same test has Spark read one of our shards."""
    from pyspark.sql import SparkSession

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()

    table = varied_table()
    for compression in (None, "zstd"):
        write_shard(tmp_path / str(compression), "parquet", [table] * 2, compression=compression)
        rows = spark.read.parquet(f"{compression}.parquet").collect()
        assert [row.asDict() for row in rows] == table.to_pylist() * 2

    run_and_check("spark_map_in_arrow.py", tmp_path / "spark-tokens")
