"""Compiles a pipeline into the tables that the kernel runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..kernel._native import encode as native
from ..models import BPE, Unigram
from .cuts.cover import cover, cover_triples
from .cuts.merges import merge_cuts
from .cuts.pairs import SPACE, Pairs, everything
from .cuts.triples import Triples
from .interface import TextStages
from .lowering import lower
from .models import compile_model, reads_bytes
from .steps.added import AddedTokensStep
from .steps.base import KernelStep, Place
from .steps.mapping import ByteMapStep
from .steps.precompiled import PrecompiledStep
from .superwords import compile_superwords

# A proof takes time by the cube of the classes of characters that it tells apart.
_MAX_CLASSES = 400


@dataclass(frozen=True)
class Splitter:
    """A compiled pipeline without its model, which splits text into words for training."""

    program: native.Program
    byte_level: bool  # words come as raw bytes, which stand for their byte-level characters


@dataclass(frozen=True)
class KernelTables:
    """A compiled pipeline: the kernel's program and model, and what they can report."""

    program: native.Program
    model: native.Model
    has_inner_spellings: bool  # a token within a chunk may have a spelling
    can_number_words: bool  # it is known of each cut whether a word ends there


def compile_splitter(pipeline: TextStages) -> Splitter:
    """Compile the stages before the model. Raises `UnsupportedError` if the kernel cannot."""
    outer, steps = lower(pipeline)
    byte_level = _ends_in_bytes(steps)
    cuts = _cuts(steps, Pairs.none())
    return Splitter(_program(outer, steps[:-1] if byte_level else steps, cuts), byte_level)


def compile_pipeline(pipeline: TextStages) -> KernelTables:
    """Compile all stages and prove their cuts. Raises `UnsupportedError` if the kernel cannot."""
    outer, steps = lower(pipeline)
    model = pipeline.model
    takes_bytes = _ends_in_bytes(steps) and reads_bytes(model)
    compiled_model = compile_model(model, takes_bytes)
    cuts = _cuts(steps, Pairs.none())
    in_words = mixed = False
    # Reading the merges takes time, so it is done only where words are not split already.
    if isinstance(model, BPE) and not cuts.allows("e", " "):
        unmerged = merge_cuts(model, knows_every_char=takes_bytes)
        if not cuts and not _spaced_cuts(steps, SPACE):
            cuts = _pull_back([step.cuts_within_words for step in steps], unmerged)
            in_words = cuts.allows("e", " ")
        if not in_words:
            cuts, mixed = _cuts(steps, unmerged), True
        if takes_bytes and not cuts.allows("e", " "):
            compiled_model = compile_superwords(model) or compiled_model
    program = _program(outer, steps[:-1] if takes_bytes else steps, cuts, in_words)
    return KernelTables(
        program,
        compiled_model,
        isinstance(model, Unigram) or any(isinstance(step, AddedTokensStep) for step in steps),
        can_number_words=not mixed,
    )


def _ends_in_bytes(steps: list[KernelStep]) -> bool:
    """Whether the last step turns bytes into the byte-level alphabet."""
    return bool(steps) and isinstance(steps[-1], ByteMapStep)


def _cuts(steps: list[KernelStep], in_words: Pairs) -> Pairs:
    """Return the pairs of input characters between which all the steps allow a cut.

    `in_words` has the pairs between which the model allows a cut inside a word.
    """
    return _pull_back([step.cuts for step in steps], in_words)


def _spaced_cuts(steps: list[KernelStep], blank: int) -> Pairs:
    """Return the pairs (a, b) for which the input a, `blank`, b may be cut just after a.

    `blank` is the code point of a space or a tab.
    """
    return _pull_back([partial(step.spaced_cuts, blank=blank) for step in steps], Pairs.none())


def _triple_cuts(steps: list[KernelStep]) -> Triples:
    """Return the cuts in the input that are safe only after a certain character."""
    triples = Triples.none()
    for step in reversed(steps):
        triples = step.triple_cuts(triples)
        if max(triples.cuts.allowed.shape) > _MAX_CLASSES:
            triples = Triples.none()
    return triples


def _pull_back(rules: list[Callable[[Pairs], Pairs]], pairs: Pairs) -> Pairs:
    """Apply the steps' rules from last to first, turning safe output cuts into safe input cuts.

    Whenever the cuts so far need over `_MAX_CLASSES` classes of character, they are given up.
    """
    for rule in reversed(rules):
        pairs = rule(pairs)
        if max(pairs.allowed.shape) > _MAX_CLASSES:
            pairs = Pairs.none()
    return pairs


def _program(
    outer: list[AddedTokensStep], steps: list[KernelStep], cuts: Pairs, in_words: bool = False
) -> native.Program:
    """Build the kernel's program from the steps and their cuts.

    `in_words` says that all the cuts lie inside words.

    `outer` are the searches for added tokens that run before the text is cut.
    """
    places = Place(0)
    for step in steps:
        places |= step.places
    program = native.Program(places)
    program.cuts_lie_in_words = in_words
    for step in [*outer, *steps]:
        step.install(program)
    if cuts:
        starts = everything()
        # Precompiled shifts the offsets of a whole segment if it deletes the first character.
        if places or any(isinstance(step, PrecompiledStep) for step in steps):
            for step in reversed(steps):
                starts = step.starts(starts)
        # The cut in a triple lies between two words.
        triples = cover_triples(Triples.none() if in_words else _triple_cuts(steps))
        bits = cover(cuts, partial(_spaced_cuts, steps))
        program.set_cuts(*bits, triples, starts.view(np.uint8))
    return program
