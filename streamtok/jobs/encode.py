"""`encode_files`: builds a pipeline from the flags of `streamtok encode`, and runs it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..options import as_names, build, changed, given_of, option, taking
from ..pipeline.chat.options import ChatOptions
from ..pipeline.chat.step import ChatEncoder
from ..pipeline.decontaminate.step import OverlapOptions
from ..pipeline.encode.options import EncodeOptions
from ..pipeline.encode.settings import OVERFLOW
from ..pipeline.encode.step import Encoder
from ..pipeline.limits import TokenLimits
from ..pipeline.pack.step import Packer
from ..pipeline.pickling import StepTokenizer
from ..pipeline.rows import SOURCE_COLUMNS
from ..pipeline.step import Step
from ..pipeline.transform import Transform
from ..pipeline.where.step import Where
from ..shards import format_named
from ..storage.access import Access
from ..tokenizer.sources import LoadOptions
from . import pipeline
from .decontaminator import decontaminator_for_flags
from .output import OutputOptions
from .report import Report
from .scan.meter import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import EncodeFilesKeywords

# Packing has no place for a value that belongs to a whole document.
_NOT_PER_TOKEN = ("length", "text", OVERFLOW, *SOURCE_COLUMNS)


@dataclass(frozen=True)
class TextOptions:
    """The options that make a job encode chats, pairs of texts, or prompts with completions."""

    pair_column: str | None = option(None, "A second text to encode with the first.", "C")
    chat: bool = option(
        False,
        "The column, by default messages, holds conversations: render them with the chat "
        "template, and store input_ids and labels.",
    )
    completion_column: str | None = option(
        None,
        "The column of completions, which follow the prompts in the column to encode. Only they "
        "are learned.",
        "C",
    )


# The options of the steps that come before any packing.
STEP_OPTIONS = (
    *(Where, Transform, OverlapOptions, EncodeOptions, TextOptions, ChatOptions),
    *(LoadOptions, TokenLimits),
)
OPTIONS = (*STEP_OPTIONS, Packer, *pipeline.OPTIONS)


@taking(*OPTIONS)
def encode_files(
    inputs: Any,
    output: str | os.PathLike[str],
    *,
    tokenizer: Any,
    progress: Callable[[Progress], None] | None = None,
    **options: Unpack[EncodeFilesKeywords],
) -> Report:
    """Tokenize a corpus into shards in the folder `output`, or finish a job that was stopped.

        report = encode_files("corpus/", "tokens/", tokenizer="tokenizer.json", eos="</s>")
        print(report.rows, report.tokens)

    `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
    `tokenizer` is what `streamtok.encoder` takes. `progress` is called as the work advances. The
    options are the flags of `streamtok encode`, and `transform`. `where` may also be an expression
    of `pyarrow.compute`. For steps in another order, build a `Pipeline`.

    Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
    """
    steps, others = steps_of(tokenizer, options), given_of(options, *pipeline.OPTIONS)
    return pipeline.Pipeline(*steps).run(inputs, output, progress=progress, **others)


def steps_of(tokenizer: Any, options: Mapping[str, Any]) -> list[Step]:
    """Return the steps that the options of `encode_files` call for, in the order of their work."""
    packing = Packer.for_flags(options)
    fields = _fields(options, packs=bool(packing))
    options = {**options, "fields": fields or None}
    encoder, limits = _encoder(tokenizer, options), TokenLimits.for_flags(options)
    pads = options.get("padding") not in (None, False, "do_not_pad")
    pads = pads or bool(options.get("pad_to_multiple_of"))
    if limits and pads and fields and "attention_mask" not in fields:
        raise InputError(
            f"{next(iter(changed(*limits)))} needs attention_mask to tell padding from tokens: "
            "add that to the fields, or leave out padding"
        )
    packing = [step.choosing({"columns": fields[1:]}) for step in packing]
    first = *Where.for_flags(options), *Transform.for_flags(options)
    steps = *first, *decontaminator_for_flags(options), encoder, *limits, *packing
    return [*pipeline.Pipeline(*steps).steps]


def _encoder(tokenizer: Any, options: Mapping[str, Any]) -> Step:
    """Load the tokenizer, and return the step that encodes texts or chats, as `options` say.

    Raises `InputError` if the options conflict.
    """
    pair, chat, completion = vars(build(TextOptions, options)).values()
    column = options.get("column") or (ChatEncoder if chat else Encoder).column
    encoding = build(EncodeOptions, options)
    if chat:
        unused = changed(encoding).keys() - {"fields", "max_length"}
        if encoding.truncation is True and encoding.max_length is not None:
            unused.remove("truncation")
        if unused or pair is not None:
            raise InputError(f"{min(unused, default='pair_column')} is not for chats: leave it out")
    elif unused := {*changed(build(ChatOptions, options))}:
        raise InputError(f"{min(unused)} is for conversations: add chat")
    elif pair is not None and completion is not None:
        raise InputError("completion_column does not go with pair_column")
    with build(Access, options).applied():
        loaded = StepTokenizer(tokenizer, build(LoadOptions, options))
    own = {"column": column, "completion_column": completion}
    if chat:
        own |= {"max_length": encoding.max_length, "fields": encoding.fields}
        return ChatEncoder.loading(loaded, **own, **given_of(options, ChatOptions))
    own |= given_of(options, EncodeOptions)
    if encoding.truncation is None and encoding.max_length is not None:
        own["truncation"] = True
    return Encoder.of(tokenizer=loaded, pair_column=pair, **own)


def _fields(options: Mapping[str, Any], packs: bool) -> tuple[str, ...]:
    """Return the fields asked for. Raise `InputError` for one that the output cannot store.

    If the job `packs` or its format is a stream of ids, any fields begin with `input_ids` and lack
    `seq_lengths`.
    """
    asked = as_names(options.get("fields"))
    format = format_named(build(OutputOptions, options).format)
    if not asked or not (packs or format.is_stream):
        return asked
    others = [name for name in asked if name not in ("input_ids", "seq_lengths")]
    for name in others:
        if not format.keeps(name):
            fault = f"the {format.name} format stores ids alone"
        elif name in _NOT_PER_TOKEN:
            fault = "packing stores ids alone, or fields with a value for each token"
        else:
            continue
        raise InputError(f"{fault}: leave {name!r} out of the fields")
    return ("input_ids", *others)
