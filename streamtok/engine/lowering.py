"""Turns normalizers and pre-tokenizers into the kernel's steps."""

import base64
from collections.abc import Iterator

from ..errors import TokenizerError, UnsupportedError
from ..normalizers.nmt import NMT_MAP
from ..pre_tokenizers.byte_level import PATTERN
from ..text import unicode
from ..text.charset import CharSet
from ..text.pattern import Pattern, Regex
from ..text.pattern.tree import Chars
from ..text.stage import Json, Stage
from .automaton import build_automaton
from .cuts.matches import can_be_empty
from .interface import TextStages
from .steps.added import AddedTokensStep
from .steps.base import KernelStep, Place
from .steps.ends import PrefixStep, StripStep
from .steps.forms import FormStep
from .steps.mapping import ByteMapStep, MapStep
from .steps.patterns import FixedLengthStep, ReplaceStep, ScriptsStep, SplitStep
from .steps.precompiled import PrecompiledStep

MAX_STEPS = 500  # each takes a frame of the kernel's stack


def lower(pipeline: TextStages) -> tuple[list[AddedTokensStep], list[KernelStep]]:
    """Convert the stages before the model to the kernel's steps, or raise `UnsupportedError`.

    Return the searches for added tokens in raw text, and the steps that each chunk goes through.
    """
    normalizing = [
        step for json in _stages(pipeline.normalizer, "normalizers") for step in _normalizer(json)
    ]
    splitting: list[KernelStep] = []
    for json in _stages(pipeline.pre_tokenizer, "pretokenizers"):
        is_split = any(
            isinstance(step, SplitStep | FixedLengthStep | ScriptsStep) for step in splitting
        )
        splitting += _pre_tokenizer(json, is_split)
        if len(normalizing) + len(splitting) > MAX_STEPS:
            break

    raw = [token for token in pipeline.added if not token.normalized]
    normalized = [token for token in pipeline.added if token.normalized]
    outer = [AddedTokensStep(raw, is_outer=True)] if raw else []
    if normalized and normalizing:
        precedes_prefix = any(step.places & Place.STARTS_SEGMENT for step in splitting)
        normalizing.append(AddedTokensStep(normalized, False, precedes_prefix))
    elif normalized:
        outer.append(AddedTokensStep(normalized, is_outer=True))
    steps = normalizing + splitting
    _check(steps)
    return outer, steps


def _check(steps: list[KernelStep]) -> None:
    """Raise `UnsupportedError` for a list of steps that the kernel cannot run exactly."""
    if len(steps) > MAX_STEPS:
        raise UnsupportedError(f"the pipeline has more than {MAX_STEPS} steps")
    inserts = False
    for step in steps:
        # The reference then repeats part of the text, and only the Python stages copy that.
        if inserts and isinstance(
            step, MapStep | ByteMapStep | FormStep | StripStep | PrecompiledStep
        ):
            raise UnsupportedError("text that replaces an empty match is rewritten again")
        if isinstance(step, ReplaceStep) and step.content and can_be_empty(step.automaton):
            inserts = True


def _stages(stage: Stage | None, members: str) -> Iterator[Json]:
    """Yield the JSON of a stage or, for a Sequence, of each stage within it. None yields nothing.

    `members` is the key under which a Sequence's JSON lists its stages.

    Raises `UnsupportedError` for a stage that is written in Python.
    """
    try:
        waiting = [] if stage is None else [stage.to_json()]
    except TokenizerError:
        raise UnsupportedError("a stage is written in Python") from None
    while waiting:
        json = waiting.pop()
        if json["type"] == "Sequence":
            waiting += reversed(json[members])
        else:
            yield json


def _normalizer(json: Json) -> list[KernelStep]:
    """Return the kernel's steps for one normalizer's JSON, or raise `UnsupportedError`."""
    match json["type"]:
        case "NFC" | "NFD" | "NFKC" | "NFKD" as form:
            return [FormStep(compat="K" in form, composes=form.endswith("C"))]
        case "Lowercase":
            return [MapStep(unicode.lowercase())]
        case "StripAccents":
            return [MapStep(deleted=unicode.charset("combining_mark"))]
        case "Nmt":
            return [MapStep(NMT_MAP)]
        case "ByteLevel":
            return [ByteMapStep()]
        case "Strip":
            return [StripStep(json["strip_left"], json["strip_right"])]
        case "Prepend" if json["prepend"]:
            return [PrefixStep(json["prepend"], "segment", unless_present=False)]
        case "Prepend":
            raise UnsupportedError("a Prepend stage has nothing to prepend")
        case "Replace":
            pattern = Pattern.from_json(json["pattern"])
            if not pattern.is_regex and len(pattern.source) == 1:
                return [MapStep({ord(pattern.source): json["content"]})]
            return [ReplaceStep(build_automaton(pattern.tree), json["content"])]
        case "Precompiled":
            return [PrecompiledStep(base64.b64decode(json["precompiled_charsmap"]))]
        case "BertNormalizer":
            return list(_bert(json))
    raise UnsupportedError(f"the kernel has no {json['type']} normalizer")


def _bert(json: Json) -> Iterator[KernelStep]:
    """Yield the kernel's steps for a `BertNormalizer`."""
    deleted = spaces = padded = CharSet()
    if json["clean_text"]:
        deleted = unicode.charset("bert_control")
        spaces = unicode.charset("white_space") - deleted - CharSet.of(" ")
    if json["handle_chinese_chars"]:
        padded = unicode.charset("bert_chinese")
    yield MapStep({code: " " for span in spaces.ranges() for code in range(*span)}, deleted, padded)
    if json["lowercase"] if json["strip_accents"] is None else json["strip_accents"]:
        yield FormStep(compat=False, composes=False)
        yield MapStep(deleted=unicode.charset("nonspacing_mark"))
    if json["lowercase"]:
        yield MapStep(unicode.lowercase())


def _split_at(chars: CharSet | str, behavior: str) -> SplitStep:
    """Return the step that splits at each character of a set, or of a named Unicode set.

    `behavior` is that of a `Split` as tokenizer.json spells it, such as "Removed".
    """
    members = unicode.charset(chars) if isinstance(chars, str) else chars
    return SplitStep(build_automaton(Chars(members)), behavior)


def _pre_tokenizer(json: Json, is_split: bool) -> list[KernelStep]:
    """Return the kernel's steps for one pre-tokenizer's JSON, or raise `UnsupportedError`.

    `is_split` says whether an earlier step has made pieces of the segment.
    """
    steps: list[KernelStep]
    match json["type"]:
        case "Split":
            automaton = build_automaton(Pattern.from_json(json["pattern"]).tree)
            return [SplitStep(automaton, json["behavior"], json["invert"])]
        case "ByteLevel":
            steps = []
            if json["add_prefix_space"]:
                steps.append(PrefixStep(" ", "piece" if is_split else "segment"))
            if json["use_regex"]:
                steps.append(
                    SplitStep(build_automaton(Pattern.of(Regex(PATTERN)).tree), "Isolated")
                )
            return [*steps, ByteMapStep()]
        case "Metaspace":
            sign = json["replacement"]
            steps = [MapStep({ord(" "): sign})]
            if json["prepend_scheme"] == "always":
                steps.append(PrefixStep(sign, "piece" if is_split else "segment"))
            elif json["prepend_scheme"] == "first":
                steps.append(PrefixStep(sign, "row"))
            if json["split"]:
                steps.append(_split_at(CharSet.of(sign), "MergedWithNext"))
            return steps
        case "WhitespaceSplit":
            return [_split_at("white_space", "Removed")]
        case "Whitespace":
            return [_split_at("white_space", "Removed"), _split_at("rust_word", "Contiguous")]
        case "BertPreTokenizer":
            return [_split_at("white_space", "Removed"), _split_at("punctuation", "Isolated")]
        case "Punctuation":
            return [_split_at("punctuation", json["behavior"])]
        case "Digits":
            return [_split_at("numeric", "Isolated" if json["individual_digits"] else "Contiguous")]
        case "CharDelimiterSplit":
            return [_split_at(CharSet.of(json["delimiter"]), "Removed")]
        case "FixedLength":
            return [FixedLengthStep(json["length"])]
        case "UnicodeScripts":
            return [ScriptsStep()]
    raise UnsupportedError(f"the kernel has no {json['type']} pre-tokenizer")
