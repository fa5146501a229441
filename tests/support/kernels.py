"""Runs the kernel in each of its forms, and the reference beside it."""

from contextlib import contextmanager
from itertools import pairwise

import pytest

from streamtok import kernel
from streamtok.engine.interface import Request

needs_kernel = pytest.mark.skipif(not kernel.AVAILABLE, reason="the kernel is not built")


@contextmanager
def at_most(isa):
    """Within this, the kernel runs no better instructions. What is compiled then keeps to them."""
    from streamtok.kernel import _native

    before = _native.limit_isa(_native.Isa[isa])
    try:
        yield
    finally:
        _native.limit_isa(before)


def kernels_of(tokenizer):
    """The usual kernel, its lesser versions, and last the portable one, whose memo is soon full."""
    from streamtok.engine.kernel import KernelEngine
    from streamtok.kernel import _native

    pipeline = tokenizer._pipeline()
    engines = [KernelEngine(pipeline)]
    if _native.best_isa() is _native.Isa.AVX512:
        with at_most("AVX2"):
            engines.append(KernelEngine(pipeline))
    with at_most("PORTABLE"):
        return [*engines, KernelEngine(pipeline, memo_bytes=48 << 10)]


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
