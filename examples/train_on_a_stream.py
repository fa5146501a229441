"""Train a tokenizer on a streaming dataset, stopping halfway and going on from a checkpoint."""

import tempfile
from pathlib import Path

import datasets

import streamtok

CORPUS = Path(__file__).parents[1] / "fixtures" / "corpus"


def stream(name: str) -> datasets.IterableDataset:
    """Stands for `datasets.load_dataset(..., streaming=True)` on a corpus of any size."""
    read = datasets.Dataset.from_json if name.endswith(".jsonl") else datasets.Dataset.from_parquet
    return read(str(CORPUS / name), streaming=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "trainer.counts")

        trainer = streamtok.StreamingBpeTrainer(memory="256MB")
        for batch in stream("stories.parquet").iter(batch_size=1000):
            trainer.feed(batch)
        trainer.save(checkpoint)

        # Another day, with more data. The stories are not read again.
        trainer = streamtok.StreamingBpeTrainer.load(checkpoint)
        for batch in stream("languages.jsonl").iter(batch_size=1000):
            trainer.feed(batch)

    tokenizer = trainer.build(600)
    print(trainer.report)
    print(tokenizer.encode("The morning was cold.").tokens)


if __name__ == "__main__":
    main()
