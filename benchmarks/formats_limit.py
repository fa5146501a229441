"""`streamtok`, with an engine that does no work but gives as many ids. `formats.py` times it."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before NumPy is imported

import numpy as np

from streamtok.cli import main
from streamtok.engine.interface import Tokens
from streamtok.engine.kernel import KernelEngine

BYTES_A_TOKEN = 4


def encode(engine, texts, request):
    starts = (texts.starts - texts.starts[0]) // BYTES_A_TOKEN
    return Tokens(starts, np.zeros(starts[-1], np.int32))


KernelEngine.encode = encode
main()
