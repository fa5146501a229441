"""The examples give what the usual loops over a `transformers` tokenizer's answer give."""

import runpy

import datasets
import pytest
import transformers
from support.material import ROOT, model_path, reference


@pytest.fixture(scope="module", params=["bert-base-uncased", "roberta-base"])
def tokenizer(request):
    backend = reference(model_path(request.param))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def prepared(name, tokenizer, **options):
    example = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    dataset = datasets.Dataset.from_dict(example["ROWS"])
    return example["ROWS"], example["prepare"](dataset, tokenizer, **options).to_dict()


def test_named_entities(tokenizer):
    rows, ours = prepared("map_named_entities", tokenizer, max_length=12)
    words = [[f" {word}" for word in row] for row in rows["tokens"]]
    theirs = tokenizer(words, is_split_into_words=True, truncation=True, max_length=12)
    assert ours["input_ids"] == theirs["input_ids"]
    for row, tags in enumerate(rows["ner_tags"]):
        words = theirs.word_ids(row)
        assert ours["labels"][row] == [
            -100 if word in (None, before) else tags[word]
            for before, word in zip([None, *words], words, strict=False)
        ]


def test_question_answering(tokenizer):
    sizes = {"max_length": 24, "stride": 8}
    rows, ours = prepared("map_question_windows", tokenizer, **sizes)
    theirs = tokenizer(
        rows["question"],
        rows["context"],
        truncation="only_second",
        return_overflowing_tokens=True,
        **sizes,
    )
    assert ours["input_ids"] == theirs["input_ids"]
    wanted = []
    for window, row in enumerate(theirs["overflow_to_sample_mapping"]):
        answers, ends = rows["answers"][row], [None]
        for start, text in zip(answers["answer_start"], answers["text"], strict=True):
            ends = [theirs.char_to_token(window, at, 1) for at in (start, start + len(text) - 1)]
        wanted.append((0, 0) if None in ends else tuple(ends))
    assert list(zip(ours["start_positions"], ours["end_positions"], strict=True)) == wanted
    assert sum(first > 0 for first, _ in wanted) >= 2
