"""What an encoder of columns needs in order to trim offsets."""

from ..tokenizer.blanks import BlanksById
from ..tokenizer.compiled import Compiled


def blank_counter_of(compiled: Compiled) -> BlanksById:
    return compiled.blanks
