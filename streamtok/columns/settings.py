"""Checks an encoder's options and settles them against its tokenizer's own settings."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pyarrow as pa

from ..encoding.padding import Padding
from ..encoding.truncation import Truncation
from ..errors import InputError
from ..errors.warning import warn
from .arrays import LIMIT, SPAN

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer
    from ..tokenizer.loaders.defaults import Defaults
    from .options import EncodeOptions

FIELD_TYPES = {
    "input_ids": pa.list_(pa.int32()),
    "offset_mapping": pa.list_(SPAN),
    "attention_mask": pa.list_(pa.int8()),
    "token_type_ids": pa.list_(pa.int8()),
    "special_tokens_mask": pa.list_(pa.int8()),
    "word_ids": pa.list_(pa.int32()),
    "sequence_ids": pa.list_(pa.int8()),
    "labels": pa.list_(pa.int32()),
    "tokens": pa.list_(pa.string()),
    "length": pa.int32(),
    "overflow_to_sample_mapping": pa.int32(),
}

_TRUNCATIONS = (None, True, False, "longest_first", "only_first", "only_second", "do_not_truncate")
_PADDINGS = (None, True, False, "longest", "max_length", "do_not_pad")
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>", "<PAD>", "<|pad|>", "<|padding|>")


class Settings(NamedTuple):
    """With the tokenizer's JSON, all that an encoder's answers depend on."""

    fields: tuple[str, ...] = ("input_ids", "offset_mapping")
    offset_unit: Literal["char", "byte"] = "char"
    add_special_tokens: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    bos: int | None = None
    eos: int | None = None
    split_special_tokens: bool = False
    exact_offsets: bool = False

    def to_json(self) -> str:
        """Leave out what is at its default, so that a new setting changes no cache key."""
        defaults = self._field_defaults
        changed = {name: value for name, value in self._asdict().items() if value != defaults[name]}
        return json.dumps(changed, default=astuple, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Settings:
        """Pickles of the first release hold a list of all values."""
        stored = json.loads(text)
        raw = cls(*stored) if isinstance(stored, list) else cls(**stored)
        parts: dict[str, Any] = raw._asdict()
        return raw._replace(
            fields=tuple(raw.fields),
            truncation=parts["truncation"] and Truncation(*parts["truncation"]),
            padding=parts["padding"] and Padding(*parts["padding"]),
        )


def settle(tokenizer: Tokenizer, defaults: Defaults, asked: EncodeOptions) -> Settings:
    truncation, padding, max_length = asked.truncation, asked.padding, asked.max_length
    _check_choice("offset_unit", asked.offset_unit, ("char", "byte"))
    _check_choice("truncation", truncation, _TRUNCATIONS)
    _check_choice("padding", padding, _PADDINGS)
    _check_choice("padding_side", asked.padding_side, (None, "left", "right"))
    stride = whole_number("stride", asked.stride)
    if max_length is not None:
        max_length = whole_number("max_length", max_length)

    if padding == "do_not_pad" or (padding is None and defaults.has_config):
        padding = False
    own_truncation = truncation is None and max_length is None
    if own_truncation and defaults.has_config:
        truncation = False
    if (
        truncation is None
        and not own_truncation
        and (defaults.has_config or not tokenizer.truncation)
    ):
        # As in `transformers`, a length implies truncation only where there is no padding.
        truncation = not padding
        if padding and padding != "max_length":
            warn("max_length has no effect: pass truncation=True, or padding='max_length'")
    cut = _truncation(tokenizer, defaults, truncation, max_length, stride)
    pad = _padding(tokenizer, defaults, padding, max_length)
    _warn_of_own_settings(cut if own_truncation else None, pad if padding is None else None)
    if pad is None and asked.padding is None and asked.pad_to_multiple_of is not None:
        pad = _padding(tokenizer, defaults, True, max_length)
    pad = _shaped(pad, cut, asked)
    return Settings(
        fields=_fields(asked.fields, padded=pad is not None),
        offset_unit=asked.offset_unit,
        add_special_tokens=bool(asked.add_special_tokens),
        truncation=cut,
        padding=pad,
        bos=_token_id(tokenizer, defaults, "bos", asked.bos),
        eos=_token_id(tokenizer, defaults, "eos", asked.eos),
        split_special_tokens=bool(asked.split_special_tokens or tokenizer.encode_special_tokens),
        exact_offsets=bool(asked.exact_offsets),
    )


def keeping_documents(tokenizer: Tokenizer, asked: EncodeOptions) -> EncodeOptions:
    """Turn off the tokenizer's own truncation and padding."""
    if asked.truncation is None and asked.max_length is not None:
        asked = replace(asked, truncation=True)
    if asked.padding is None and asked.pad_to_multiple_of is not None:
        asked = replace(asked, padding=True)
    unused = [
        name
        for name in ("truncation", "padding")
        if getattr(asked, name) is None and getattr(tokenizer, name)
    ]
    if unused:
        warn(
            f"the tokenizer's own {' and '.join(unused)} will not be applied, since a job "
            f"keeps documents as they are unless asked with --{' or --'.join(unused)}"
        )
    return replace(asked, truncation=asked.truncation or False, padding=asked.padding or False)


def _check_choice(option: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(option: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= LIMIT:
        raise InputError(f"{option} must be a whole number from {least} to {LIMIT}, not {value!r}")
    return int(value)


def _fields(fields: str | Iterable[str] | None, padded: bool) -> tuple[str, ...]:
    if fields is None:
        return ("input_ids", "offset_mapping", *(["attention_mask"] if padded else []))
    if isinstance(fields, str):
        fields = [name.strip() for name in fields.split(",")]
    # A set's order changes from one interpreter to the next, and the fingerprint must not.
    names = tuple(sorted(fields) if isinstance(fields, set | frozenset) else dict.fromkeys(fields))
    unknown = [name for name in names if name not in FIELD_TYPES]
    if unknown or not names:
        fault = f"there is no field {unknown[0]!r}" if unknown else "fields is empty"
        raise InputError(f"{fault}: choose from {', '.join(FIELD_TYPES)}")
    return names


def _token_id(
    tokenizer: Tokenizer, defaults: Defaults, option: str, token: str | int | None
) -> int | None:
    if token is None:
        return None
    if token == "auto" and (token := defaults.token(option)) is None:
        raise InputError(
            f"{option}='auto' needs a config that names the {option.upper()} token: pass the "
            f"model's folder or Hub id, or the token itself. {_specials(tokenizer)}"
        )
    if isinstance(token, str):
        found = tokenizer.token_to_id(token)
    elif isinstance(token, bool):
        raise InputError(f"{option} takes a token or its id, not {token}. {_specials(tokenizer)}")
    else:
        found = None if tokenizer.id_to_token(whole_number(option, token)) is None else int(token)
    if found is None:
        raise InputError(f"{option}={token!r} is not in the vocabulary. {_specials(tokenizer)}")
    return found


def _specials(tokenizer: Tokenizer) -> str:
    added = tokenizer.get_added_tokens_decoder().values()
    shown = [repr(token.content) for token in added if token.special][:12]
    return f"Special tokens include {', '.join(shown)}" if shown else "It has no special tokens"


def _usual_length(tokenizer: Tokenizer, defaults: Defaults, option: str) -> int:
    """Return the length to use when `max_length` is not given."""
    if defaults.max_length:
        return defaults.max_length
    if tokenizer.truncation:
        return int(tokenizer.truncation["max_length"])
    raise InputError(f"{option} needs max_length, since the tokenizer states no length of its own")


def _truncation(
    tokenizer: Tokenizer,
    defaults: Defaults,
    asked: bool | str | None,
    max_length: int | None,
    stride: int,
) -> Truncation | None:
    own = Truncation(**tokenizer.truncation) if tokenizer.truncation else None
    if asked is None and own:
        length = own.max_length if max_length is None else max_length
        return replace(own, max_length=length, stride=stride or own.stride)
    if not asked or asked == "do_not_truncate":
        return None
    if max_length is None:
        max_length = _usual_length(tokenizer, defaults, f"truncation={asked!r}")
    strategy = asked if isinstance(asked, str) else "longest_first"
    direction = defaults.truncation_side or (own.direction if own else "right")
    return Truncation(max_length, stride, strategy, direction)


def _padding(
    tokenizer: Tokenizer, defaults: Defaults, asked: bool | str | None, max_length: int | None
) -> Padding | None:
    own = Padding(**tokenizer.padding) if tokenizer.padding else None
    if asked is None:
        fixed = own and own.length is not None and max_length is not None
        return replace(own, length=max_length) if own and fixed else own
    if not asked:
        return None
    length = None
    if asked == "max_length":
        length = defaults.max_length if max_length is None else max_length
        if length is None and own:
            length = own.length
        if length is None:
            length = _usual_length(tokenizer, defaults, "padding='max_length'")
    token = defaults.token("pad")
    if token is not None and (id := tokenizer.token_to_id(token)) is not None:
        own = replace(own or Padding(), pad_id=id, pad_token=token)
    pad = own or _usual_padding(tokenizer)
    if defaults.pad_type_id is not None:
        pad = replace(pad, pad_type_id=defaults.pad_type_id)
    direction = defaults.padding_side or pad.direction
    return replace(pad, length=length, pad_to_multiple_of=None, direction=direction)


def _shaped(pad: Padding | None, cut: Truncation | None, asked: EncodeOptions) -> Padding | None:
    """Apply `padding_side` and `pad_to_multiple_of`."""
    side, multiple = asked.padding_side, asked.pad_to_multiple_of
    if multiple is not None:
        multiple = whole_number("pad_to_multiple_of", multiple, least=1)
    if pad is None:
        if side or multiple:
            option = "pad_to_multiple_of" if multiple else "padding_side"
            warn(f"{option} has no effect: pass padding=True, or padding='max_length'")
        return None
    if multiple and cut and cut.max_length % multiple:
        raise InputError(
            f"rows cut at {cut.max_length} tokens would be padded past that: make max_length a "
            f"multiple of pad_to_multiple_of={multiple}"
        )
    return replace(
        pad, direction=side or pad.direction, pad_to_multiple_of=multiple or pad.pad_to_multiple_of
    )


def _usual_padding(tokenizer: Tokenizer) -> Padding:
    for token in _USUAL_PAD_TOKENS:
        if (found := tokenizer.token_to_id(token)) is not None:
            return Padding(pad_id=found, pad_token=token)
    warn(
        "the tokenizer has no padding token, so rows are padded with id 0. To choose another, pass "
        "a Tokenizer after enable_padding(pad_id=..., pad_token=...)"
    )
    return Padding()


def _warn_of_own_settings(truncation: Truncation | None, padding: Padding | None) -> None:
    effects = []
    if truncation:
        effects.append(
            f"cut each text at {truncation.max_length} tokens (pass truncation=False to keep all "
            "of it, or truncation=True to agree)"
        )
    if padding:
        target = (
            "the longest in its batch" if padding.length is None else f"{padding.length} tokens"
        )
        agree = True if padding.length is None else "max_length"
        effects.append(
            f"pad each row to {target} (pass padding=False to stop that, or padding={agree!r} to "
            "agree)"
        )
    if effects:
        warn(f"the tokenizer's own settings {' and '.join(effects)}")
