"""Finds a corpus's files, divides them into parts, and reads those as Arrow batches."""

from .columns import Selection
from .corpus import Corpus, Source, survey_corpus
from .finding import Inputs, find_inputs, is_dataset
from .interface import Batch, Problem
from .units import Finished, Part, Reader, Unit, plan_units

__all__ = [
    "Batch",
    "Corpus",
    "Finished",
    "Inputs",
    "Part",
    "Problem",
    "Reader",
    "Selection",
    "Source",
    "Unit",
    "find_inputs",
    "is_dataset",
    "plan_units",
    "survey_corpus",
]
