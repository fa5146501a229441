"""The options of `streamtok.encoder` and of a job's encoding, as users give them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...options import Names, as_names, names_option, option


def _switch_or_name(text: str) -> bool | str:
    """Return a flag's "true" or "false", in any case, as a bool, and other text as it is."""
    return {"true": True, "false": False}.get(text.lower(), text)


def token_or_id(text: str) -> str | int:
    """Return a flag's text as an id if it is all ASCII digits, or else as it is."""
    return int(text) if text.isascii() and text.isdigit() else text


@dataclass(frozen=True)
class EncodeOptions:
    """The options of text encoding that `encoder` and a job share, as users give them."""

    fields: Names = names_option(
        "What to compute: input_ids, offset_mapping, attention_mask, token_type_ids, "
        "special_tokens_mask, word_ids, sequence_ids, labels, tokens, length or "
        "overflow_to_sample_mapping. The last turns what truncation cuts off into extra rows. "
        "Default: input_ids and offset_mapping, plus attention_mask when padding, and "
        "token_type_ids for pairs that have them."
    )
    offset_unit: Literal["char", "byte"] = option(
        "char", "Whether offsets count characters, the default, or bytes of UTF-8.", "char|byte"
    )
    add_special_tokens: bool = option(True, "Add the tokens of the tokenizer's template.")
    bos: str | int | None = option(
        None,
        "A token to begin each row with, once: its text, its id, or auto for the one that "
        "the tokenizer's config names. Default: the template's. none leaves both the text and "
        "the template as they are.",
        "TOKEN",
        parse=token_or_id,
    )
    eos: str | int | None = option(
        None,
        "A token to end each row with, once: its text, its id, auto for the one that the "
        "tokenizer's config names, or none. Default: auto for completions, packed rows and "
        "formats that store ids alone, and otherwise none.",
        "TOKEN",
        parse=token_or_id,
    )
    truncation: bool | str | None = option(
        None,
        "Cut rows at max_length, or at the tokenizer's length: true, false, longest_first, "
        "only_first or only_second, as in transformers.",
        "[STRATEGY]",
        parse=_switch_or_name,
        bare=(r"true|false|longest_first|only_\w+|do_not_truncate", "true"),
    )
    padding: bool | str | None = option(
        None,
        "Pad rows: true, false, longest or max_length, as in transformers.",
        "[longest|max_length]",
        parse=_switch_or_name,
        bare=(r"true|false|longest|max_length|do_not_pad", "true"),
    )
    pad_token: str | int | None = option(
        None,
        "The token to pad with, or its id. Default: the tokenizer's, or else its EOS.",
        "TOKEN",
        parse=token_or_id,
    )
    padding_side: Literal["left", "right"] | None = option(
        None, "The side to pad on. Default: the tokenizer's.", "left|right"
    )
    pad_to_multiple_of: int | None = option(
        None, "Round the padded length up to a multiple. It turns padding on.", "N", parse=int
    )
    max_length: int | None = option(
        None, "The length to cut or pad to, special tokens included.", "N", parse=int
    )
    stride: int = option(
        0, "How many tokens each overflow row repeats from the one before.", "N", parse=int
    )
    split_special_tokens: bool | None = option(
        None,
        "Read all special tokens in a text as plain text, or none of them. Default: only a BOS or "
        "EOS that marks documents is plain text, in the middle of one.",
    )
    exact_offsets: bool = option(
        True, "Give true offsets. Turned off, they drift where those of tokenizers do."
    )

    def __post_init__(self) -> None:
        """Turn `fields`, if given, into a tuple of names."""
        # One spelling, since the options make a map function's cache key.
        vars(self).update(fields=None if self.fields is None else as_names(self.fields))
