"""Finds a corpus's files, divides them into parts, and reads those as Arrow batches."""

from .columns import Selection
from .finding.find import Inputs, find_files, is_dataset
from .interface import FileBatch, Problem
from .survey import Corpus, SurveyedFile, survey_corpus

__all__ = [
    "Corpus",
    "FileBatch",
    "Inputs",
    "Problem",
    "Selection",
    "SurveyedFile",
    "find_files",
    "is_dataset",
    "survey_corpus",
]
