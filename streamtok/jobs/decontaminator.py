"""`streamtok.decontaminator`, and the same step for the flags of a job."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError, warn
from ..options import Names, as_names, build, changed, counted, given_of, taking
from ..pipeline.decontaminate.step import RULES, Decontaminator, OverlapOptions
from ..storage.access import Access

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import DecontaminatorKeywords


@taking(Access)
def decontaminator(
    benchmarks: Any,
    column: Names = "text",
    on_overlap: Literal["drop", "mask"] = "drop",
    words: int = 13,
    *,
    text_column: Names = None,
    **options: Unpack[DecontaminatorKeywords],
) -> Decontaminator:
    """Return a step that drops the rows that overlap a benchmark, or masks the overlap.

        dataset.map(streamtok.decontaminator("test.jsonl", column="question"), batched=True)

    An overlap is a run of words that a row shares with an item of a benchmark, compared without
    case, accents, punctuation or white space. A shorter item is found whole. One of under five
    words matches only a row that has no others, and a warning counts those.

    Args:
        benchmarks: A file, folder, pattern, URL or `datasets.Dataset`, a list of them, or a dict
            of them by name. All their splits are read, and they are read now.
        column: The benchmarks' column of text. Of several, each benchmark needs one.
        on_overlap: "mask" keeps the row, and sets `labels` to -100 for the tokens of the overlap.
            It needs an encoder in its pipeline, or the fields `input_ids` and `offset_mapping`.
        words: How many words in a row make an overlap.
        text_column: The columns of the rows to search. Default: all that the pipeline encodes or,
            without an encoder, "text" or else `column`.
    """
    own = {"decontaminate_column": column, "on_overlap": on_overlap, "overlap_words": words}
    asked = {"decontaminate": benchmarks, **own}
    return _loaded(asked, as_names(text_column), build(Access, options)).checked()


def decontaminator_for_flags(options: Mapping[str, Any]) -> list[Decontaminator]:
    """Return a list of the decontaminator that the options call for, or an empty one.

    Raises `InputError` if they have one of its options, but name no benchmark.
    """
    asked = {n: v for n, v in given_of(options, OverlapOptions).items() if v is not None}
    if "decontaminate" in asked:
        return [_loaded(asked, (), build(Access, options))]
    for name in changed(OverlapOptions(**asked)):
        raise InputError(f"{name} needs decontaminate, the benchmark to look for")
    return []


def _loaded(asked: dict[str, Any], text_column: tuple[str, ...], access: Access) -> Decontaminator:
    """Read and index the benchmarks, and return the step. Warn of short or empty items.

    `asked` has the values of `OverlapOptions`, and `text_column` the columns of the rows to search.

    Raises `InputError` for a benchmark that cannot be read, or has no words.
    """
    from .benchmarks import read_benchmarks

    options = OverlapOptions(**asked)
    columns = as_names(options.decontaminate_column) or ("text",)
    benchmarks = read_benchmarks(options.decontaminate, columns, access)
    # The names take the place of the inputs, which may be datasets or hold secrets.
    read = {"decontaminate": [each.name for each in benchmarks], "decontaminate_column": columns}
    step = Decontaminator.of(
        **asked | read, benchmarks=tuple(benchmarks), text_column=text_column, rules=RULES
    )
    least, named = counted(step.index.least, "word"), " or ".join(map(repr, columns))
    for benchmark, (items, too_short, empty) in zip(
        benchmarks, step.index.item_counts(), strict=True
    ):
        if items == empty:
            raise InputError(
                f"the benchmark {benchmark.name} has no words in {named}: "
                "name another column, or leave that benchmark out"
            )
        if too_short:
            warn(
                f"too short to be found within a text, with under {least}: {too_short:,} of the "
                f"{counted(items, 'item')} of {benchmark.name}. Such an item matches only a row "
                "that has no other words: name a column with more text, or lower --overlap-words "
                "(words= in Python)"
            )
        if empty:
            warn(f"{benchmark.name} has no words in {empty:,} of its {counted(items, 'item')}")
    return step
