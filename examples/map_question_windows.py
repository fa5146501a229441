"""Pair each question with overlapping windows of its context, and find the answer's tokens."""

from pathlib import Path

import datasets

import streamtok

TOKENIZER = Path(__file__).parents[1] / "fixtures" / "katakana-wordlevel-tokenizer.json"


def locate_answer(row: dict) -> dict:
    """Return the tokens of this window that lie within the answer."""
    start = row["context"].index(row["answer"])
    end = start + len(row["answer"])
    tokens = enumerate(zip(row["offset_mapping"], row["token_type_ids"], strict=True))
    inside = [place for place, (span, side) in tokens if side and start <= span[0] < span[1] <= end]
    return {"answer_tokens": inside}


def main() -> None:
    dataset = datasets.Dataset.from_dict(
        {
            "question": ["ドコ"],
            "context": ["ワタシハアシタキョウトニイキマス"],
            "answer": ["キョウト"],
        }
    )
    encode = streamtok.encoder(
        TOKENIZER,
        column="question",
        pair_column="context",
        truncation="only_second",
        max_length=10,
        stride=4,
        # The last field turns each window into a row, and the other columns are repeated for it.
        fields=["tokens", "offset_mapping", "token_type_ids", "overflow_to_sample_mapping"],
    )
    for row in dataset.map(encode, batched=True).map(locate_answer):
        print("".join(row["tokens"]), row["answer_tokens"])


if __name__ == "__main__":
    main()
