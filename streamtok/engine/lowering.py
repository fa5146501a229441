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
from .interface import Pipeline
from .steps.added import AddedTokens
from .steps.base import Place, Step
from .steps.ends import Prefix, Strip
from .steps.forms import Form
from .steps.mapping import ByteMap, Map
from .steps.patterns import FixedLength, Replace, Scripts, Split
from .steps.precompiled import Precompiled

MAX_STEPS = 500  # each takes a frame of the kernel's stack


def lower(pipeline: Pipeline) -> tuple[list[AddedTokens], list[Step]]:
    """Return the passes over the raw text, and the steps that each chunk then goes through."""
    normalizing = [
        step for json in _stages(pipeline.normalizer, "normalizers") for step in _normalizer(json)
    ]
    splitting: list[Step] = []
    for json in _stages(pipeline.pre_tokenizer, "pretokenizers"):
        is_split = any(isinstance(step, Split | FixedLength | Scripts) for step in splitting)
        splitting += _pre_tokenizer(json, is_split)
        if len(normalizing) + len(splitting) > MAX_STEPS:
            break

    raw = [token for token in pipeline.added if not token.normalized]
    normalized = [token for token in pipeline.added if token.normalized]
    outer = [AddedTokens(raw, is_outer=True)] if raw else []
    if normalized and normalizing:
        precedes_prefix = any(step.places & Place.STARTS_SEGMENT for step in splitting)
        normalizing.append(AddedTokens(normalized, False, precedes_prefix))
    elif normalized:
        outer.append(AddedTokens(normalized, is_outer=True))
    steps = normalizing + splitting
    _check(steps)
    return outer, steps


def _check(steps: list[Step]) -> None:
    if len(steps) > MAX_STEPS:
        raise UnsupportedError(f"the pipeline has more than {MAX_STEPS} steps")
    inserts = False
    for step in steps:
        # The reference then repeats part of the text, and only the Python stages copy that.
        if inserts and isinstance(step, Map | ByteMap | Form | Strip | Precompiled):
            raise UnsupportedError("text that replaces an empty match is rewritten again")
        if isinstance(step, Replace) and step.content and can_be_empty(step.automaton):
            inserts = True


def _stages(stage: Stage | None, members: str) -> Iterator[Json]:
    """Yield the JSON of each stage, with sequences flattened."""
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


def _normalizer(json: Json) -> list[Step]:
    match json["type"]:
        case "NFC" | "NFD" | "NFKC" | "NFKD" as form:
            return [Form(compat="K" in form, composes=form.endswith("C"))]
        case "Lowercase":
            return [Map(unicode.lowercase())]
        case "StripAccents":
            return [Map(deleted=unicode.charset("combining_mark"))]
        case "Nmt":
            return [Map(NMT_MAP)]
        case "ByteLevel":
            return [ByteMap()]
        case "Strip":
            return [Strip(json["strip_left"], json["strip_right"])]
        case "Prepend" if json["prepend"]:
            return [Prefix(json["prepend"], "segment", unless_present=False)]
        case "Prepend":
            raise UnsupportedError("a Prepend stage has nothing to prepend")
        case "Replace":
            pattern = Pattern.from_json(json["pattern"])
            if not pattern.is_regex and len(pattern.source) == 1:
                return [Map({ord(pattern.source): json["content"]})]
            return [Replace(build_automaton(pattern.tree), json["content"])]
        case "Precompiled":
            return [Precompiled(base64.b64decode(json["precompiled_charsmap"]))]
        case "BertNormalizer":
            return list(_bert(json))
    raise UnsupportedError(f"the kernel has no {json['type']} normalizer")


def _bert(json: Json) -> Iterator[Step]:
    deleted = spaces = padded = CharSet()
    if json["clean_text"]:
        deleted = unicode.charset("bert_control")
        spaces = unicode.charset("white_space") - deleted - CharSet.of(" ")
    if json["handle_chinese_chars"]:
        padded = unicode.charset("bert_chinese")
    yield Map({code: " " for span in spaces.ranges() for code in range(*span)}, deleted, padded)
    if json["lowercase"] if json["strip_accents"] is None else json["strip_accents"]:
        yield Form(compat=False, composes=False)
        yield Map(deleted=unicode.charset("nonspacing_mark"))
    if json["lowercase"]:
        yield Map(unicode.lowercase())


def _split_at(chars: CharSet | str, behavior: str) -> Split:
    members = unicode.charset(chars) if isinstance(chars, str) else chars
    return Split(build_automaton(Chars(members)), behavior)


def _pre_tokenizer(json: Json, is_split: bool) -> list[Step]:
    """`is_split` says whether an earlier step has made pieces of the segment."""
    steps: list[Step]
    match json["type"]:
        case "Split":
            automaton = build_automaton(Pattern.from_json(json["pattern"]).tree)
            return [Split(automaton, json["behavior"], json["invert"])]
        case "ByteLevel":
            steps = []
            if json["add_prefix_space"]:
                steps.append(Prefix(" ", "piece" if is_split else "segment"))
            if json["use_regex"]:
                steps.append(Split(build_automaton(Pattern.of(Regex(PATTERN)).tree), "Isolated"))
            return [*steps, ByteMap()]
        case "Metaspace":
            sign = json["replacement"]
            steps = [Map({ord(" "): sign})]
            if json["prepend_scheme"] == "always":
                steps.append(Prefix(sign, "piece" if is_split else "segment"))
            elif json["prepend_scheme"] == "first":
                steps.append(Prefix(sign, "row"))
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
            return [FixedLength(json["length"])]
        case "UnicodeScripts":
            return [Scripts()]
    raise UnsupportedError(f"the kernel has no {json['type']} pre-tokenizer")
