"""Finds a corpus's files, divides them into parts, and reads those as Arrow batches."""

from .columns import Selection
from .corpus import Corpus, Source, survey_corpus
from .finding import Inputs, find_files, is_dataset
from .interface import Batch, Problem

__all__ = [
    "Batch",
    "Corpus",
    "Inputs",
    "Problem",
    "Selection",
    "Source",
    "find_files",
    "is_dataset",
    "survey_corpus",
]
