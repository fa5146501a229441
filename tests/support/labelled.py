"""Small finished jobs that have labels, and what those must be."""

from .jobs import EOS, byte_reference, documents
from .sources import source

LABELLED_FORMATS = ["parquet", "arrow", "datasets", "olmo"]


def pairs(count, seed=0):
    """Prompts and their answers."""
    return [(f"Q{text}?", f"A{text}") for text in documents(count, seed, words=4)]


def ids_and_labels(prompt, answer):
    asked, answered = (byte_reference().encode(text).ids for text in (prompt, answer + EOS))
    return asked + answered, [-100] * len(asked) + answered


def labelled_source(folder, name, count=120, seed=0, **options):
    """Encode `pairs`, of which only the answers are learned, and return the folder."""
    prompts, answers = zip(*pairs(count, seed), strict=True)
    options = {
        "completion_column": "answer",
        "fields": "input_ids,labels",
        "shard_size": 2000,
    } | options
    return source(folder, name, texts=[*prompts], columns={"answer": [*answers]}, **options)
