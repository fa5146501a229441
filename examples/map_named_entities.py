"""Prepare named-entity recognition: each word's tag goes to its first token.

python examples/map_named_entities.py [google-bert/bert-base-cased]
"""

import sys
from pathlib import Path

import datasets

import streamtok

TOKENIZER = Path(__file__).parents[1] / "fixtures" / "sample-tokenizer.json"
TAGS = datasets.ClassLabel(names=["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])
# The columns of CoNLL-2003.
ROWS = {
    "tokens": [
        ["Amara", "Okonkwo", "sailed", "to", "Dar", "es", "Salaam", "."],
        ["It", "rained", "in", "Trondheim", "."],
    ],
    "ner_tags": [[1, 2, 0, 0, 3, 4, 4, 0], [0, 0, 0, 3, 0]],
}


def prepare(dataset: datasets.Dataset, tokenizer, max_length=512) -> datasets.Dataset:
    encode = streamtok.encoder(
        tokenizer,
        column="tokens",
        label_column="ner_tags",
        max_length=max_length,
        fields=["input_ids", "attention_mask", "word_ids", "labels"],
    )
    return dataset.map(encode, batched=True)


def main() -> None:
    tokenizer = sys.argv[1] if len(sys.argv) > 1 else TOKENIZER
    for row in prepare(datasets.Dataset.from_dict(ROWS), tokenizer):
        print(row["labels"])
        for word, label in zip(row["word_ids"], row["labels"], strict=True):
            if label > 0:
                print(" ", row["tokens"][word], TAGS.int2str(label))


if __name__ == "__main__":
    main()
