"""Answers a call of a `transformers` tokenizer with our engine.

We repeat none of its handling of options. Before the first call with some options, its own method
is tried on an empty text. That checks them, and shows the truncation, padding and fields that they
ask for, which are kept as a plan.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any

import transformers

from ...errors import StreamtokError
from ...text.encoding import Encoding
from ...text.encoding.padding import Padding
from ...text.encoding.truncation import Truncation
from ...text.stage.files import collector_paused
from ...tokenizer.batches import Batch
from ...tokenizer.snapshot import Snapshot
from .mirror import version_of

BatchEncoding: Any = transformers.BatchEncoding

_MOST_PLANS = 64
# A call that sets an option outside this set is left to `transformers`.
_KNOWN_OPTIONS = {
    *("add_special_tokens", "split_special_tokens", "is_split_into_words", "verbose"),
    *("truncation", "truncation_strategy", "max_length", "stride"),
    *("padding", "padding_strategy", "padding_side", "pad_to_multiple_of"),
    *("return_tensors", "return_token_type_ids", "return_attention_mask", "return_length"),
    *("return_special_tokens_mask", "return_offsets_mapping", "return_overflowing_tokens"),
}
_FORM_OPTIONS = {"return_tensors": None, "is_split_into_words": False}
# How each field of an answer is read from an `Encoding`.
_FIELDS: dict[str, Callable[[Any], Any]] = {
    "input_ids": attrgetter("ids"),
    "token_type_ids": attrgetter("type_ids"),
    "attention_mask": attrgetter("attention_mask"),
    "special_tokens_mask": attrgetter("special_tokens_mask"),
    "offset_mapping": attrgetter("offsets"),
    "length": len,
}
_SOURCE_ROWS = "overflow_to_sample_mapping"
# What a plan depends on beside the options, and what a call leaves set in the Rust object.
_settings = attrgetter(
    *("model_max_length", "padding_side", "truncation_side"),
    *("split_special_tokens", "model_input_names"),
)
_pad_settings = attrgetter("pad_token_id", "pad_token", "pad_token_type_id")
_left_set = attrgetter("truncation", "padding", "encode_special_tokens")
# What our engine raises for bad input. `transformers` then gives its own error.
_REFUSALS = (TypeError, UnicodeError, StreamtokError)
_new = object.__new__


def answer(
    tokenizer: Any, method: Callable[..., Any], text: Any, pair: Any, options: dict[str, Any]
) -> Any:
    """Encode a call on our engine, and return the `BatchEncoding` that `method` would.

    Return None if we cannot, and `transformers`' own `method` must run.
    """
    original = tokenizer._tokenizer
    version = version_of(original)
    if version.snapshot is None:
        return None
    key = (method, *options.items()) if options else method
    try:
        plan: CallPlan | None = version.plans.get(key)
    except TypeError:  # an option is a list or dict
        return None
    if (
        plan is None
        or plan.settings != _settings(tokenizer)
        or (plan.pad_settings and plan.pad_settings != _pad_settings(tokenizer))
    ):
        if (plan := _plan(tokenizer, method, options, version.snapshot)) is None:
            return None
        if len(version.plans) >= _MOST_PLANS:
            version.plans.clear()
        version.plans[key] = plan
    if plan.left_set != _left_set(original):
        plan.leave_set(original)
    try:
        if pair is None and type(text) is str and plan.encode:
            return plan.single(tokenizer, plan.encode(text, None))
        return plan.general(tokenizer, text, pair)
    except _REFUSALS:
        return None


def _plan(
    tokenizer: Any, method: Callable[..., Any], options: dict[str, Any], snapshot: Snapshot
) -> CallPlan | None:
    """Make a plan for these options by trying `method` on an empty text, or return None.

    It is None if an unknown option is set, the trial raises, or its answer has an unknown field.
    """
    if any(value for name, value in options.items() if name not in _KNOWN_OPTIONS):
        return None
    as_lists = {name: off for name, off in _FORM_OPTIONS.items() if name in options}
    trial: Any = _new(tokenizer.__class__)
    vars(trial).update(vars(tokenizer), _tokenizer=_StandIn(tokenizer._tokenizer))
    try:
        sample = method(trial, [""], **options | as_lists)
    except Exception:  # the real call raises it again
        return None
    # `encode` gives only the ids.
    names = [*sample] if isinstance(sample, BatchEncoding) else ["input_ids"]
    is_known = {*names} <= {*_FIELDS, _SOURCE_ROWS}
    return CallPlan(trial, options, snapshot, names) if is_known else None


class _StandIn:
    """Replaces the Rust tokenizer in a trial call, and records its truncation and padding.

    The real one must not be changed, since other threads may be using it.
    """

    _OWN = ("truncation", "padding", "encode_batch")

    def __init__(self, original: Any) -> None:
        """Keep the real tokenizer, and make an empty one that takes the trial's settings."""
        self._original = original
        self._empty = type(original)(sys.modules["tokenizers"].models.BPE())
        self.encode_special_tokens = False

    def __getattr__(self, name: str) -> Any:
        """Look up truncation, padding and `encode_batch` on the empty one, others on the real."""
        return getattr(self._empty if name.endswith(self._OWN) else self._original, name)


class CallPlan:
    """The encoder, output fields and settings for all calls that have the same options."""

    def __init__(
        self, tokenizer: Any, options: dict[str, Any], snapshot: Snapshot, names: list[str]
    ) -> None:
        """Build the encoders for the truncation and padding that a trial left in `tokenizer`.

        `names` are the fields that the trial's answer had.
        """
        self.left_set = truncation, padding, splits = _left_set(tokenizer._tokenizer)
        *settings, input_names = _settings(tokenizer)
        self.settings = (*settings, input_names[:])
        self.pad_settings = padding and _pad_settings(tokenizer)
        spec = replace(
            snapshot.origin,
            truncation=truncation and Truncation(**truncation),
            padding=padding and Padding(**padding),
        )
        snapshot = Snapshot(spec, snapshot)
        adds, are_words = (
            options.get("add_special_tokens", True),
            options.get("is_split_into_words"),
        )
        self._batch = Batch(snapshot, (bool(adds), splits, False), bool(are_words))
        self._fields = [(name, _FIELDS[name]) for name in names if name != _SOURCE_ROWS]
        self._overflows = bool(options.get("return_overflowing_tokens"))
        self._tensor_type = options.get("return_tensors")
        self._verbose = options.get("verbose", True)
        self._max_length = options.get("max_length") or (padding and padding["length"])
        self._longest = tokenizer.model_max_length
        # For one text, if its answer is a list of numbers in each field.
        is_flat = not (are_words or self._overflows or self._tensor_type or "length" in names)
        self.encode = snapshot.encoder(False, bool(adds), splits) if is_flat else None

    def leave_set(self, original: Any) -> None:
        """Set the Rust tokenizer's truncation and padding as `transformers` would have.

        That matters because saving the tokenizer writes them.
        """
        truncation, padding, original.encode_special_tokens = self.left_set
        original.enable_truncation(**truncation) if truncation else original.no_truncation()
        original.enable_padding(**padding) if padding else original.no_padding()

    def single(self, tokenizer: Any, encoding: Encoding) -> Any:
        """Return the `BatchEncoding` for one encoded text. This is the fast path."""
        data = {}
        for name, read in self._fields:
            data[name] = read(encoding)
        if len(ids := data["input_ids"]) > self._longest:
            tokenizer._eventual_warn_about_too_long_sequence(ids, self._max_length, self._verbose)
        # Its constructor would take a fifth of the call. `accelerate` checks that this equals it.
        result = _new(BatchEncoding)
        result.data, result._encodings, result._n_sequences = data, [encoding], 1
        return result

    def general(self, tokenizer: Any, text: Any, pair: Any) -> Any:
        """Encode a batch, pair or list of words as a `BatchEncoding`. None if we cannot."""
        is_batch = isinstance(text, list | tuple)
        if is_batch and self._batch.are_words:
            is_batch = bool(text) and isinstance(text[0], list | tuple)
        if not is_batch:
            items = [(text, pair) if pair else text]
        elif pair is None:
            items = list(text)
        elif isinstance(pair, list | tuple) and len(pair) == len(text):
            items = list(zip(text, pair, strict=True))
        else:
            return None
        kinds = {*map(type, items), type(text), *([] if pair is None else [type(pair)])}
        if not items or not kinds <= {str, list, tuple}:
            return None
        encodings = self._batch.snapshot.pad(self._batch.encode(items))
        with collector_paused():
            if self._overflows:
                windows = [[encoding, *encoding.overflowing] for encoding in encodings]
                encodings = list(chain.from_iterable(windows))
            data = {name: list(map(read, encodings)) for name, read in self._fields}
        if self._overflows:
            data[_SOURCE_ROWS] = [row for row, each in enumerate(windows) for _ in each]
        longest = max(data["input_ids"], key=len)
        tokenizer._eventual_warn_about_too_long_sequence(longest, self._max_length, self._verbose)
        if not (is_batch or self._overflows or self._tensor_type):
            data = {name: rows if name == "length" else rows[0] for name, rows in data.items()}
        return BatchEncoding(data, encodings, tensor_type=self._tensor_type)
