"""Tokenize a Spark DataFrame. Needs Java and `pip install pyspark`, and streamtok on each executor.

The encoder takes the iterator that `mapInArrow` hands over, so for ids alone this is enough:

    encode = streamtok.encoder("tokenizer.json", fields=["input_ids"])
    documents.mapInArrow(encode, "text string, input_ids array<int>")
"""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyspark.sql import SparkSession

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"

# Spark has no lists of fixed size, so each pair of offsets becomes an ordinary list.
INTEGERS = pa.list_(pa.int32())
SCHEMA = pa.schema(
    {"text": pa.string(), "input_ids": INTEGERS, "offset_mapping": pa.list_(INTEGERS)}
)
SPARK_SCHEMA = "text string, input_ids array<int>, offset_mapping array<array<int>>"


def main() -> None:
    spark = SparkSession.builder.appName("streamtok").getOrCreate()
    encode = streamtok.encoder(FIXTURES / "sample-tokenizer.json")

    def tokenize(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (encode(batch).cast(SCHEMA) for batch in batches)

    documents = spark.read.parquet(str(FIXTURES / "corpus" / "stories.parquet")).select("text")
    documents.mapInArrow(tokenize, SPARK_SCHEMA).write.parquet("spark-tokens", mode="overwrite")

    spark.read.parquet("spark-tokens").show(5, truncate=32)
    spark.stop()


if __name__ == "__main__":
    main()
