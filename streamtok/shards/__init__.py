"""The formats that a job can write."""

from ..errors import InputError
from .formats.arrow import ARROW
from .formats.datasets import DATASETS
from .formats.datatrove import DATATROVE
from .formats.interface import Format, Opener, WriteOptions, Writer, Written
from .formats.megatron import MEGATRON
from .formats.olmo import OLMO
from .formats.parquet import PARQUET
from .formats.raw import RAW

__all__ = ["FORMATS", "Format", "Opener", "WriteOptions", "Writer", "Written", "format_named"]

FORMATS = {
    format.name: format for format in (PARQUET, ARROW, MEGATRON, DATATROVE, RAW, OLMO, DATASETS)
}


def format_named(name: str) -> Format:
    """Return the output format of this name, or raise `InputError`."""
    if name not in FORMATS:
        raise InputError(f"unknown output format {name!r}: choose one of {', '.join(FORMATS)}")
    return FORMATS[name]
