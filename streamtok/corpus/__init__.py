"""Finds a corpus's files, divides them into parts, and reads those as Arrow batches."""

from .columns import Selection
from .finding.find import Inputs, find_files, is_dataset
from .interface import Batch, Problem
from .scanning import Corpus, Source, scan_corpus

__all__ = [
    "Batch",
    "Corpus",
    "Inputs",
    "Problem",
    "Selection",
    "Source",
    "find_files",
    "is_dataset",
    "scan_corpus",
]
