"""Checks an encoder's options and settles them against its tokenizer's own settings."""

from __future__ import annotations

import json
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pyarrow as pa

from ...adapters.arrays import LIMIT, SPAN
from ...errors import InputError, StreamtokError, warn
from ...options import as_names
from ...processors.base import layout_of
from ...processors.layout import Special
from ...text.encoding.padding import Padding
from ...text.encoding.truncation import Truncation
from .special_tokens import Ends, Purpose, choose_ends, no_pad_token, template_ends, token_id

if TYPE_CHECKING:
    from ...tokenizer import Tokenizer
    from ...tokenizer.loaders.defaults import Defaults
    from .options import EncodeOptions

OVERFLOW = "overflow_to_sample_mapping"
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
    OVERFLOW: pa.int32(),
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
    exact_offsets: bool = True
    # Whether a text that starts with the template's BOS has it once, where `bos` is not set.
    template_bos_once: bool = False
    # Whether `bos` and `eos` are plain text in the middle of a text.
    markers_as_text: bool = False
    # Whether the words of a list get a space before them. None: if the tokenizer needs that.
    add_prefix_space: bool | None = None

    def to_json(self) -> str:
        """Return the settings as JSON, without defaults, so that a new one changes no cache key."""
        defaults = self._field_defaults
        changed = {name: value for name, value in self._asdict().items() if value != defaults[name]}
        return json.dumps(changed, default=astuple, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Settings:
        """Return the settings that `to_json` wrote, with defaults for what it left out."""
        raw = cls(**json.loads(text))
        parts: dict[str, Any] = raw._asdict()
        return raw._replace(
            fields=tuple(raw.fields),
            truncation=parts["truncation"] and Truncation(*parts["truncation"]),
            padding=parts["padding"] and Padding(*parts["padding"]),
        )


class Use(NamedTuple):
    """Facts that decide an encoder's defaults, such as whether it encodes pairs or labels."""

    purpose: Purpose = None
    paired: bool = False
    labelled: bool = False
    ids_alone: bool = False  # whether offsets and type ids would be thrown away


def settle(tokenizer: Tokenizer, defaults: Defaults, asked: EncodeOptions, use: Use) -> Settings:
    """Return the settings, with a value chosen for each open option, or raise `InputError`.

    `defaults` are those of the tokenizer's config, `asked` the user's options, and `use` what the
    caller knows of the rows.
    """
    _check_choice("offset_unit", asked.offset_unit, ("char", "byte"))
    if use.ids_alone and asked.fields is None:
        asked = replace(asked, fields=("input_ids", *["labels"] * use.labelled))
    cut, pad = _truncation_and_padding(tokenizer, defaults, asked)
    ends = choose_ends(tokenizer, defaults, asked, use.purpose)
    split = asked.split_special_tokens
    marks = ends != Ends()
    begins = template_ends(tokenizer, asked.add_special_tokens).bos is not None
    return Settings(
        fields=_fields(tokenizer, asked, use, padded=pad is not None),
        offset_unit=asked.offset_unit,
        add_special_tokens=bool(asked.add_special_tokens),
        truncation=cut,
        padding=pad,
        bos=ends.bos,
        eos=ends.eos,
        split_special_tokens=tokenizer.encode_special_tokens if split is None else bool(split),
        exact_offsets=bool(asked.exact_offsets),
        template_bos_once=begins and not marks and asked.bos is None,
        markers_as_text=marks and split is None and not tokenizer.encode_special_tokens,
    )


def _truncation_and_padding(
    tokenizer: Tokenizer, defaults: Defaults, asked: EncodeOptions
) -> tuple[Truncation | None, Padding | None]:
    """Return the truncation and the padding that the options ask for, or None for each.

    The tokenizer's own settings turn on neither. They give only a length, side or token.
    """
    truncation, padding, max_length = asked.truncation, asked.padding, asked.max_length
    _check_choice("truncation", truncation, _TRUNCATIONS)
    _check_choice("padding", padding, _PADDINGS)
    _check_choice("padding_side", asked.padding_side, (None, "left", "right"))
    stride = whole_number("stride", asked.stride)
    if padding == "do_not_pad":
        padding = False
    if max_length is not None:
        max_length = whole_number("max_length", max_length)
        if truncation is None:
            # As in `transformers`, a length implies truncation only where there is no padding.
            truncation = not padding
            if padding and padding != "max_length":
                warn("max_length has no effect: pass truncation=True, or padding='max_length'")
    if padding is None and asked.pad_to_multiple_of is not None:
        padding = True
    cut = _truncation(tokenizer, defaults, truncation, max_length, stride)
    pad = _padding(tokenizer, defaults, padding, max_length) if padding else None
    pad = pad and _with_pad_token(pad, tokenizer, defaults, asked)
    return cut, _shaped(pad, cut, asked)


def _check_choice(option: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Raise `InputError` unless an option's value is one of the `choices`."""
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(option: str, value: Any, least: int = 0) -> int:
    """Return an option's value. Raise `InputError` unless it is an integer of `least` or more."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= LIMIT:
        raise InputError(f"{option} must be a whole number from {least} to {LIMIT}, not {value!r}")
    return int(value)


def _fields(tokenizer: Tokenizer, asked: EncodeOptions, use: Use, padded: bool) -> tuple[str, ...]:
    """Return the names of the fields to make: those that were asked for, or the default ones.

    Raises `InputError` for an unknown name, or an empty list.
    """
    if asked.fields is None:
        wanted = {
            "attention_mask": padded,
            "token_type_ids": use.paired and _has_type_ids(tokenizer),
            "labels": use.labelled,
        }
        return ("input_ids", "offset_mapping", *filter(wanted.get, wanted))
    names = as_names(asked.fields)
    unknown = [name for name in names if name not in FIELD_TYPES]
    if unknown or not names:
        fault = f"there is no field {unknown[0]!r}" if unknown else "fields is empty"
        raise InputError(f"{fault}: choose from {', '.join(FIELD_TYPES)}")
    return names


def _has_type_ids(tokenizer: Tokenizer) -> bool:
    """Tell whether a template parts the texts of a pair, and gives the second another type."""
    try:
        items = layout_of(tokenizer.post_processor, True, True).items
    except StreamtokError:  # it has no form for pairs, which the first pair will say
        return False
    return any(item.type_id for item in items) and any(isinstance(i, Special) for i in items)


def _usual_length(tokenizer: Tokenizer, defaults: Defaults, option: str) -> int:
    """Return the `max_length` to use when none is given: the config's, or the truncation's own.

    Raises an `InputError` that names `option` if the tokenizer states neither.
    """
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
    """Return the truncation that is `asked` for, or None. The tokenizer gives length and side.

    A given `max_length` wins. Raises `InputError` if nothing gives a length.
    """
    own = Truncation(**tokenizer.truncation) if tokenizer.truncation else None
    if not asked or asked == "do_not_truncate":
        return None
    if max_length is None:
        max_length = _usual_length(tokenizer, defaults, f"truncation={asked!r}")
    strategy = asked if isinstance(asked, str) else "longest_first"
    direction = defaults.truncation_side or (own.direction if own else "right")
    return Truncation(max_length, stride, strategy, direction)


def _padding(
    tokenizer: Tokenizer, defaults: Defaults, asked: bool | str, max_length: int | None
) -> Padding:
    """Return padding to the longest row, or to a fixed length if `asked` is "max_length".

    Its side and type id are the config's, or else the tokenizer's. Raises `InputError` if a fixed
    length is wanted and nothing gives one.
    """
    own = Padding(**tokenizer.padding) if tokenizer.padding else Padding()
    length = None
    if asked == "max_length":
        lengths = (max_length, defaults.max_length, own.length)
        length = next((each for each in lengths if each is not None), None)
        if length is None:
            length = _usual_length(tokenizer, defaults, "padding='max_length'")
    return replace(
        own,
        length=length,
        pad_to_multiple_of=None,
        pad_type_id=own.pad_type_id if defaults.pad_type_id is None else defaults.pad_type_id,
        direction=defaults.padding_side or own.direction,
    )


def _with_pad_token(
    pad: Padding, tokenizer: Tokenizer, defaults: Defaults, asked: EncodeOptions
) -> Padding:
    """Return the padding with the token that was asked for, the tokenizer's own, or its EOS.

    Raises `InputError` if there is none, or if the EOS would pad with no mask or labels beside it.
    """

    def first_known(*tokens: str | None) -> int | None:
        """Return the id of the first of these tokens that the tokenizer has, or None."""
        ids = (tokenizer.token_to_id(token) for token in tokens if token is not None)
        return next((id for id in ids if id is not None), None)

    id = token_id(tokenizer, defaults, "pad", asked.pad_token)
    if id is None and (id := first_known(defaults.token("pad"))) is None:
        if tokenizer.padding:
            return pad
        id = first_known(*_USUAL_PAD_TOKENS)
    if id is None:
        id = token_id(tokenizer, defaults, "eos", asked.eos)
        if id is None and (id := first_known(defaults.token("eos"))) is None:
            raise no_pad_token(tokenizer)
        if asked.fields is not None and {"attention_mask", "labels"}.isdisjoint(
            as_names(asked.fields)
        ):
            raise InputError(
                "the tokenizer has no padding token, and its EOS can pad only beside a mask: add "
                "attention_mask to the fields, or give --pad-token TOKEN (pad_token= in Python)"
            )
    return replace(pad, pad_id=id, pad_token=tokenizer.id_to_token(id) or "")


def _shaped(pad: Padding | None, cut: Truncation | None, asked: EncodeOptions) -> Padding | None:
    """Return the padding with `padding_side` and `pad_to_multiple_of` applied, or None if off.

    Without padding, it warns of an option that then has no effect. Raises `InputError` if the
    multiple would pad rows past their truncation.
    """
    side, multiple = asked.padding_side, asked.pad_to_multiple_of
    if multiple is not None:
        multiple = whole_number("pad_to_multiple_of", multiple, least=1)
    if pad is None:
        given = {"pad_to_multiple_of": multiple, "padding_side": side, "pad_token": asked.pad_token}
        for option in [name for name, value in given.items() if value is not None][:1]:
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
