"""Prepare extractive question answering: windows of each context, and the answer's place in them.

python examples/map_question_windows.py [FacebookAI/roberta-base]
"""

import sys
from pathlib import Path

import datasets

import streamtok

TOKENIZER = Path(__file__).parents[1] / "fixtures" / "sample-tokenizer.json"
CONTEXT = (
    "The ferry leaves the north pier at seven and calls at two islands on its way. "
    "It reaches Zanzibar by noon, where the crew unloads rice, timber and the mail."
)
# The columns of SQuAD. The last question has no answer.
ROWS = {
    "question": ["When does it leave?", "What is unloaded?", "Who owns it?"],
    "context": [CONTEXT] * 3,
    "answers": [
        {"text": texts, "answer_start": [CONTEXT.index(text) for text in texts]}
        for texts in (["seven"], ["rice, timber and the mail"], [])
    ],
}


def locate_answer(row: dict) -> dict:
    """Return the answer's first and last token, or 0 for both if this window lacks any of it."""
    spans, answers = row["offset_mapping"], row["answers"]
    # Not token_type_ids: RoBERTa's are 0 for both texts.
    context = [place for place, side in enumerate(row["sequence_ids"]) if side == 1]
    first = last = 0
    if answers["text"] and context:
        start = answers["answer_start"][0]
        end = start + len(answers["text"][0])
        if spans[context[0]][0] <= start and end <= spans[context[-1]][1]:
            first = max(place for place in context if spans[place][0] <= start)
            last = min(place for place in context if spans[place][1] >= end)
    return {"start_positions": first, "end_positions": last}


def prepare(dataset: datasets.Dataset, tokenizer, max_length=384, stride=128) -> datasets.Dataset:
    encode = streamtok.encoder(
        tokenizer,
        column="question",
        pair_column="context",
        truncation="only_second",
        max_length=max_length,
        stride=stride,
        fields=[
            "input_ids",
            "attention_mask",
            "token_type_ids",
            "offset_mapping",
            "sequence_ids",
            "overflow_to_sample_mapping",  # makes each window a row, repeating the other columns
        ],
    )
    return dataset.map(encode, batched=True).map(locate_answer)


def main() -> None:
    tokenizer = sys.argv[1] if len(sys.argv) > 1 else TOKENIZER
    for row in prepare(datasets.Dataset.from_dict(ROWS), tokenizer, max_length=40, stride=16):
        first, last, spans = row["start_positions"], row["end_positions"], row["offset_mapping"]
        answer = row["context"][spans[first][0] : spans[last][1]] if last else None
        print(row["question"], first, last, repr(answer))


if __name__ == "__main__":
    main()
