"""Encodes one file with gigatoken, on all cores, and writes its bare ids. `formats.py` times it.

python benchmarks/formats_gigatoken.py INPUT TOKENIZER OUTPUT
"""

import sys
from pathlib import Path

import gigatoken

source, tokenizer_file, output = map(Path, sys.argv[1:])
kind = gigatoken.ParquetFileSource if source.suffix == ".parquet" else gigatoken.JsonlFileSource
rows = gigatoken.Tokenizer.from_json(tokenizer_file.read_bytes()).encode_files(kind([source]))
output.mkdir()
rows.layout.content.data.tofile(output / "ids.bin")
