"""Runs the kernel in each of its forms, and the reference beside it."""

from contextlib import contextmanager
from itertools import pairwise

import pytest

from streamtok import kernel
from streamtok.engine.interface import Request

needs_kernel = pytest.mark.skipif(not kernel.AVAILABLE, reason="the kernel is not built")


@contextmanager
def portable_only():
    """Within this, the whole kernel runs its portable versions in place of vector code."""
    from streamtok.kernel import _native

    _native.use_portable(True)
    try:
        yield
    finally:
        _native.use_portable(False)


def kernels_of(tokenizer):
    """The usual kernel, and its portable version with a memo that is soon full."""
    from streamtok.engine.kernel import KernelEngine

    pipeline = tokenizer._pipeline()
    return [KernelEngine(pipeline), KernelEngine(pipeline, portable=True, memo_bytes=48 << 10)]


def rows_of(engine, texts):
    """The ids and offsets of each row."""
    tokens = engine.encode(texts, Request(offsets="char"))
    ids, offsets = tokens.ids.tolist(), list(map(tuple, tokens.offsets.tolist()))
    assert engine.encode(texts, Request()).ids.tolist() == ids
    return [(ids[a:b], offsets[a:b]) for a, b in pairwise(tokens.starts.tolist())]


def reference_rows(reference, texts):
    """The same from the reference, which is stripped of what comes after the model."""
    reference.no_padding()
    reference.no_truncation()
    reference.post_processor = None
    return [(encoding.ids, encoding.offsets) for encoding in map(reference.encode, texts)]
