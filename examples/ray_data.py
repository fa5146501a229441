"""Tokenize inside a Ray Data pipeline. Needs `pip install "ray[data]"`.

The encoder goes to each worker process as its tokenizer's JSON, and is compiled there once. Ray
names its output files at random, so a second run adds a second copy. For a job that can resume, use
`streamtok encode --ray` instead.
"""

from pathlib import Path

import ray

import streamtok

FIXTURES = Path(__file__).parents[1] / "fixtures"


def main() -> None:
    encode = streamtok.encoder(FIXTURES / "sample-tokenizer.json")

    with ray.init(include_dashboard=False):  # joins the cluster at RAY_ADDRESS, if that is set
        documents = ray.data.read_parquet(str(FIXTURES / "corpus" / "stories.parquet"))
        tokenized = documents.map_batches(encode, batch_format="pyarrow", batch_size=1024)
        tokenized.write_parquet(str(Path("ray-tokens").resolve()))

    print("Wrote", *(path.name for path in Path("ray-tokens").iterdir()))


if __name__ == "__main__":
    main()
