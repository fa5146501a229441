"""Tokenize a Hugging Face dataset in two worker processes, and read the tokens back."""

from pathlib import Path

import datasets

import streamtok

TOKENIZER = Path(__file__).parents[1] / "fixtures" / "katakana-wordlevel-tokenizer.json"


def main() -> None:
    dataset = datasets.Dataset.from_dict({"text": ["アメ", "コーヒー", None, "トマトスープ"]})

    encode = streamtok.encoder(TOKENIZER, eos="</s>")
    dataset = dataset.map(encode, batched=True, num_proc=2)

    for row in dataset:
        if row["text"] is not None:
            pieces = [row["text"][start:end] for start, end in row["offset_mapping"]]
            print(row["input_ids"], pieces)


# Where workers are spawned, as on Windows, each of them imports this file.
if __name__ == "__main__":
    main()
