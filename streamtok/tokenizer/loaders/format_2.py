"""Rewrites format 2.0, which `tokenizers` 1.x saves, as format 1.0."""

import reprlib
from typing import Any

from ...errors import TokenizerError
from ...pre_tokenizers.byte_level import PATTERN
from ...text.stage import Json
from ...text.stage.fields import checked, checked_id, field, optional_field
from ...text.stage.files import blamed_on
from .fancy_regex import to_oniguruma

# Fields that 2.0 may leave out, by the stage's type.
_DEFAULTS: dict[str, Json] = {
    "Split": {"behavior": "Isolated", "invert": False},
    "ByteLevel": {"add_prefix_space": False, "trim_offsets": False, "use_regex": False},
}


def _split(pattern: Json, behavior: str) -> Json:
    """Return the JSON of a `Split` pre-tokenizer that is not inverted."""
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


def _byte_level(add_prefix_space: bool = False, use_regex: bool = False) -> Json:
    """Return the JSON of a `ByteLevel` stage that does not trim offsets."""
    options = {"add_prefix_space": add_prefix_space, "use_regex": use_regex}
    return {"type": "ByteLevel", "trim_offsets": False, **options}


def _metaspace(replacement: str, scheme: str, split: bool) -> Json:
    """Return the JSON of a `Metaspace` pre-tokenizer."""
    options = {"replacement": replacement, "prepend_scheme": scheme, "split": split}
    return {"type": "Metaspace", **options}


def to_format_1(document: Json) -> Json:
    """Return a tokenizer.json of format 2.0 with the stages of 1.0, or raise `TokenizerError`."""
    stages = {}
    for key in ("normalizer", "pre_tokenizer", "decoder"):
        with blamed_on(key):
            stages[key] = _respelled(document.get(key))
    document = {**document, **stages}
    steps = _steps(stages["pre_tokenizer"])

    with blamed_on("piece_normalizer"):
        rewriter = optional_field(document, "piece_normalizer", dict) or {}
        adds_space = rewriter.get("type") == "PrefixSpace"
        if rewriter and not adds_space:
            steps = _with_metaspace(rewriter, steps, document)
    if field(document["model"], "byte_level", bool, False):
        use_regex = steps[-1:] == [_split({"Regex": PATTERN}, "Isolated")]
        steps = steps[:-1] if use_regex else steps
        steps.append(_byte_level(adds_space and not steps, use_regex))
        adds_space = adds_space and len(steps) > 1
        document["decoder"] = document["decoder"] or _byte_level()
    if adds_space:
        steps.insert(0, _metaspace(" ", "always", split=False))

    sequence = {"type": "Sequence", "pretokenizers": steps}
    document["pre_tokenizer"] = sequence if len(steps) > 1 else next(iter(steps), None)
    with blamed_on("post_processor"):
        document["post_processor"] = _processor(document)
    return document


def _respelled(value: Any) -> Any:
    """Return a stage's JSON with its patterns in Oniguruma's dialect, and defaults filled in."""
    if isinstance(value, list):
        return [_respelled(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(regex := value.get("Regex"), dict):
        pattern, syntax = field(regex, "pattern", str), field(regex, "syntax", str, "fancy_regex")
        if syntax not in ("fancy_regex", "oniguruma"):
            raise TokenizerError('a pattern\'s "syntax" must be "fancy_regex" or "oniguruma"')
        return {"Regex": pattern if syntax == "oniguruma" else to_oniguruma(pattern)}
    defaults = _DEFAULTS.get(str(value.get("type")), {})
    return {**defaults, **{key: _respelled(item) for key, item in value.items()}}


def _steps(stage: Any) -> list[Any]:
    """Return the JSON of each pre-tokenizer, with sequences flattened."""
    if isinstance(stage, dict) and stage.get("type") == "Sequence":
        return [step for inner in field(stage, "pretokenizers", list) for step in _steps(inner)]
    return [] if stage is None else [stage]


def _with_metaspace(fields: Json, steps: list[Any], document: Json) -> list[Any]:
    """Return the pre-tokenizers that do the work of a Metaspace piece normalizer and `steps`.

    It may extend the document's normalizer, and raises `TokenizerError` if 1.0 has no such form.
    """
    if fields.get("type") != "Metaspace":
        name = reprlib.repr(fields.get("type"))
        raise TokenizerError(f"the type {name} is unknown; use Metaspace or PrefixSpace")
    replacement = field(fields, "replacement", str)
    scheme = field(fields, "prepend", str, "always")
    split = steps[:1] == [_split({"String": replacement}, "MergedWithNext")]
    steps = [_metaspace(replacement, scheme, split), *(steps[1:] if split else steps)]

    whitespace = field(fields, "whitespace_match", str, "only_space")
    if whitespace == "only_space":
        return steps
    if whitespace != "any_unicode":
        raise TokenizerError('"whitespace_match" must be "only_space" or "any_unicode"')
    if split and scheme == "always":
        return [{"type": "WhitespaceSplit"}, *steps]

    # Only a normalizer can shrink runs of white space. It runs before some added tokens are cut.
    if scheme == "first" or any(token.get("normalized") for token in _added_tokens(document)):
        raise TokenizerError(
            'format 1.0 cannot express "any_unicode" with "first", or with normalized added tokens '
            'and no split; use "only_space", or "always" and a Split before the replacement'
        )
    marker = "".join(f"\\x{{{ord(char):X}}}" for char in replacement)
    normalizers = [
        document["normalizer"],
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": rf"\s+{marker}?"}, "content": replacement},
    ]
    document["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, normalizers))}
    return steps


def _added_tokens(document: Json) -> list[Json]:
    """Return the entries of "added_tokens", or raise `TokenizerError` if one is no object."""
    tokens = field(document, "added_tokens", list, [])
    return [checked(token, dict, "an added token") for token in tokens]


def _token_names(document: Json) -> dict[int, str]:
    """Return the token of each id. Malformed entries are left for their own part to report."""
    vocab = document["model"].get("vocab")
    entries: list[tuple[Any, Any]] = []
    if isinstance(vocab, dict):
        entries += vocab.items()
    elif isinstance(vocab, list):
        entries += [(row[0], id) for id, row in enumerate(vocab) if isinstance(row, list) and row]
    entries += [(token.get("content"), token.get("id")) for token in _added_tokens(document)]
    return {id: name for name, id in entries if isinstance(id, int) and isinstance(name, str)}


def _processor(document: Json) -> Json | None:
    """Return the JSON of a document's post-processor in format 1.0, or None if it has none.

    Templates of 2.0 have only ids, so each id gets its token's name.
    """
    fields = optional_field(document, "post_processor", dict)
    if fields is None or fields.get("type") != "TemplateProcessing" or "special_tokens" in fields:
        return fields
    names = _token_names(document)
    specials: dict[str, Json] = {}

    def special(id: int) -> str:
        """Register the special token with this id under a unique name, and return the name."""
        name = token = names.get(id, f"<{id}>")
        while name in specials and specials[name]["ids"] != [id]:
            name += f"#{id}"
        specials.setdefault(name, {"id": name, "ids": [id], "tokens": [token]})
        return name

    def template(key: str) -> list[Json]:
        """Return the template "single" or "pair" as items of format 1.0, one for each id."""
        items = []
        for value in field(fields, key, list):
            item = checked(value, dict, "a template's item")
            type_id = field(item, "type_id", int, 0)
            if "seq" in item:
                items.append({"Sequence": {"id": item["seq"], "type_id": type_id}})
                continue
            for id in field(item, "ids", list):
                name = special(checked_id(id, "a special token's id"))
                items.append({"SpecialToken": {"id": name, "type_id": type_id}})
        return items

    templates = {key: template(key) for key in ("single", "pair")}
    return {"type": "TemplateProcessing", **templates, "special_tokens": specials}
