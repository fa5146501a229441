"""The formats that a job can write."""

from ..errors import InputError
from .arrow import ARROW
from .datatrove import DATATROVE
from .interface import Format, Opener, WriteOptions, Writer, Written
from .megatron import MEGATRON
from .parquet import PARQUET
from .raw import RAW

__all__ = ["FORMATS", "Format", "Opener", "WriteOptions", "Writer", "Written", "format_named"]

FORMATS = {format.name: format for format in (PARQUET, ARROW, MEGATRON, DATATROVE, RAW)}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"unknown output format {name!r}: choose one of {', '.join(FORMATS)}")
    return FORMATS[name]
