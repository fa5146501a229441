"""The step that `streamtok.decontaminator` returns, and where it stands in a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ...errors import InputError
from ...options import Names, as_names, check_number, counted, in_use, names_option, option
from ..chat.step import ChatEncoder
from ..encode.step import Encoder
from ..pack.loss_masks import LOSS_COLUMNS
from ..pack.step import Packer
from ..step import Context, Operator, Step

if TYPE_CHECKING:
    from .benchmark import Benchmark
    from .index import OverlapIndex

# Raise this when the same benchmarks and options give other rows, to void users' cached maps.
RULES = 1
_MOST_WORDS = 1000


@dataclass(frozen=True)
class OverlapOptions:
    """The options of decontamination: the benchmarks, what an overlap is, and what to do."""

    decontaminate: Any = option(
        None,
        "A benchmark whose text is to be kept out: a file, a folder, a pattern or a URL. Can be "
        "repeated.",
        "BENCHMARK",
        parse=tuple,
        repeats=True,
    )
    decontaminate_column: Names = names_option(
        "The benchmarks' column of text. Of several, each benchmark needs one. Default: text."
    )
    on_overlap: Literal["drop", "mask"] = option(
        "drop",
        "Drop a document that overlaps a benchmark (the default), or keep it and set labels to "
        "-100 in the overlap.",
        "drop|mask",
    )
    overlap_words: int = option(
        13, "How many words in a row make an overlap. Default: 13.", "N", parse=int
    )

    def __post_init__(self) -> None:
        """Raise `InputError` for an unknown `on_overlap`, or `overlap_words` out of range."""
        if self.on_overlap not in ("drop", "mask"):
            raise InputError(f"on_overlap must be 'drop' or 'mask', not {self.on_overlap!r}")
        meaning = f"a number of words from 1 to {_MOST_WORDS:,}"
        check_number("the length of an overlap", self.overlap_words, meaning, 1, _MOST_WORDS + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Decontaminator(OverlapOptions, Step):
    """The step that `decontaminator` returns. Its options are named as in a job."""

    name: ClassVar = "decontaminate"

    benchmarks: tuple[Benchmark, ...] = ()
    text_column: tuple[str, ...] = ()
    rules: int = 0

    __eq__, __hash__ = object.__eq__, object.__hash__

    @cached_property
    def index(self) -> OverlapIndex:
        """The index of the benchmarks' runs of words, which is built on first use."""
        from .index import OverlapIndex

        return OverlapIndex.of(self.benchmarks, self.overlap_words)

    def arranged(self, steps: Sequence[Step]) -> Sequence[Step]:
        """Return the steps as they are or, to mask, with this one moved after the encoders.

        Later packers then split long documents by default, unless prompts are masked. Raises
        `InputError` if the move would pass a chunker.
        """
        if self.on_overlap != "mask":
            return steps
        others, at = [*steps], steps.index(self)
        del others[at]
        encoders = [n for n, step in enumerate(others) if isinstance(step, Encoder | ChatEncoder)]
        last = max([at - 1, *encoders])
        if any(map(_cuts_text, others[at:last])):
            raise InputError(
                "on_overlap='mask' sees the text that is encoded, and would miss an overlap that "
                "the chunker cuts: set it to drop, which searches whole documents"
            )
        if encoders and not any(_masks_prompts(others[n]) for n in encoders):
            # Otherwise an overlap at the start of a long document would pass for a prompt.
            others[last + 1 :] = (
                step.choosing({"pack_overlong": "split"})
                if isinstance(step, Packer) and step.pack_overlong is None
                else step
                for step in others[last + 1 :]
            )
        return [*others[: last + 1], self, *others[last + 1 :]]

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return the operators that drop or mask overlaps. Raises `InputError` after a packer."""
        from .binding import dropping, masking

        if any(step.packs for step in context.earlier):
            raise InputError("packed rows have no text: put the decontaminator before the packer")
        before = takewhile(lambda step: not _cuts_text(step), reversed(context.earlier))
        encoders = [step for step in before if isinstance(step, Encoder | ChatEncoder)][::-1]
        if self.on_overlap == "mask":
            context.check_stores_labels("set on_overlap to drop")
            return masking(self.name, self.index, encoders, self._named(), context)
        readers: list[Step] = [*encoders]
        for step in context.later:
            if isinstance(step, Encoder | ChatEncoder) or _cuts_text(step):
                readers.append(step)
            if _cuts_text(step):
                break
        is_expanded = any(step.reads_any_column or _cuts_text(step) for step in context.earlier)
        by_origin = bool(encoders) and not is_expanded
        return [dropping(self.name, self.index, readers, self._named(), context, by_origin)]

    def _named(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the column names that the user gave: the rows', and then the benchmarks'."""
        return self.text_column, as_names(self.decontaminate_column)

    def identity(self, operators: Sequence[Operator]) -> dict[str, Any]:
        """Return the settings that decide the rows. Benchmarks go by checksum, so they may move."""
        contents = [
            f"{counted(len(each.items), 'text')} with the checksum {each.checksum}"
            for each in self.benchmarks
        ]
        own: dict[str, Any] = {"on_overlap": self.on_overlap, "overlap_words": self.overlap_words}
        own |= {"overlap_columns": [*self.text_column], "overlap_rules": self.rules}
        return in_use({"decontaminate": contents, **own})

    def __repr__(self) -> str:
        names = [each.name for each in self.benchmarks]
        return (
            f"decontaminator({names}, on_overlap={self.on_overlap!r}, words={self.overlap_words})"
        )


def _cuts_text(step: Step) -> bool:
    """Tell whether a step is a chunker, which replaces each text by its parts."""
    from ..chunk.step import Chunker

    return isinstance(step, Chunker)


def _masks_prompts(step: Any) -> bool:
    """Tell whether an encoder's own labels may leave out the start of a document."""
    if step.fields is not None and {*as_names(step.fields)}.isdisjoint(LOSS_COLUMNS):
        return False
    if isinstance(step, ChatEncoder):
        return step.train_on != "all"
    return step.completion_column is not None
