"""The keywords of the public functions, for editors and type checkers. Nothing runs this module.

scripts/write_keywords.py writes it from the dataclasses that declare the options.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict


class _FindOptionsKeys(TypedDict, total=False):
    input_format: str | None
    split: str | None
    config: str | None
    exclude: str | Iterable[str] | None


class _ReadOptionsKeys(TypedDict, total=False):
    column: str
    whole_files: bool
    on_error: str
    template: str | None
    separator: str | None
    quoting: str | None
    column_names: str | Iterable[str] | None


class _CarryOptionsKeys(TypedDict, total=False):
    keep: str | Iterable[str] | None
    drop: str | Iterable[str] | None


class _LimitKeys(TypedDict, total=False):
    limit: int | None


class _DedupOptionsKeys(TypedDict, total=False):
    dedup: bool
    dedup_key: str | None


class _HoldoutOptionsKeys(TypedDict, total=False):
    holdout: float | None
    holdout_key: str | None


class _OutputOptionsKeys(TypedDict, total=False):
    format: str
    compression: str | None
    shard_size: int | str | None
    coalesce: bool


class _ShuffleKeys(TypedDict, total=False):
    shuffle: int | None


class _JoinKeys(TypedDict, total=False):
    join: bool


class _RunOptionsKeys(TypedDict, total=False):
    workers: int | None
    ray: bool | str | None
    overwrite: bool


class _RankKeys(TypedDict, total=False):
    rank: int | None
    world_size: int | None
    shuffle_by_rank: bool


class _AccessKeys(TypedDict, total=False):
    storage_options: Mapping[str, Any] | None


class _StreamOptionsKeys(TypedDict, total=False):
    seed: int | None
    epochs: int | None
    rank: int | None
    world_size: int | None
    shuffle_buffer: int | str | None
    own_loader: bool


class _ChatOptionsKeys(TypedDict, total=False):
    tools_column: str | None
    system_column: str | None
    chat_template_kwargs_column: str | None
    chat_template: str | PathLike[str] | None
    train_on: Literal["assistant", "last", "all"]
    add_generation_prompt: bool
    ignore: str | Iterable[str] | None
    chat_template_kwargs: Mapping[str, Any] | None
    chat_date: str | None


class _LoadOptionsKeys(TypedDict, total=False):
    revision: str | None
    pattern: str | None
    special_tokens: Mapping[str, int] | None


class _WhereKeys(TypedDict, total=False):
    where: Any


class _PoolOptionsKeys(TypedDict, total=False):
    workers: int | None


class _TransformKeys(TypedDict, total=False):
    transform: Callable[[Any], Any] | None
    transform_id: str | None


class _OverlapOptionsKeys(TypedDict, total=False):
    decontaminate: Any
    decontaminate_column: str | Iterable[str] | None
    on_overlap: Literal["drop", "mask"]
    overlap_words: int


class _EncodeOptionsKeys(TypedDict, total=False):
    fields: str | Iterable[str] | None
    offset_unit: Literal["char", "byte"]
    add_special_tokens: bool
    bos: str | int | None
    eos: str | int | None
    truncation: bool | str | None
    padding: bool | str | None
    pad_token: str | int | None
    padding_side: Literal["left", "right"] | None
    pad_to_multiple_of: int | None
    max_length: int | None
    stride: int
    split_special_tokens: bool | None
    exact_offsets: bool


class _TextOptionsKeys(TypedDict, total=False):
    pair_column: str | None
    chat: bool
    completion_column: str | None


class _TokenLimitsKeys(TypedDict, total=False):
    min_tokens: int | None
    max_tokens: int | None


class _ExecutorOptionsKeys(TypedDict, total=False):
    workers: int | None
    ray: bool | str | None


class _PackerKeys(TypedDict, total=False):
    pack: int | None
    pack_strategy: str | None
    pack_overlong: str | None
    position_ids: bool | None


class _MixKeys(TypedDict, total=False):
    tokens: int | float | str | None
    seed: int


class _MixSelectionKeys(TypedDict, total=False):
    where: Any
    after: str | PathLike[str] | None


class _MixOutputKeys(TypedDict, total=False):
    format: str
    compression: str | None
    shard_size: int | str | None


class _MixEosKeys(TypedDict, total=False):
    eos: str | int | None


class _SaveOptionsKeys(TypedDict, total=False):
    output: str | PathLike[str] | None
    id_map: str | PathLike[str] | None


class _TrainOptionsKeys(TypedDict, total=False):
    like: Any
    extend: Any
    special_tokens: Sequence[str | Any] | None
    split_at: str | Sequence[str] | None
    superwords: int | None
    min_frequency: int
    max_token_length: int | None
    limit_alphabet: int | None
    memory: int | str


class _CountOptionsKeys(TypedDict, total=False):
    checkpoint: str | PathLike[str] | Sequence[str | PathLike[str]] | None
    count_only: bool
    keep_counted: bool
    rank: int | None
    world_size: int | None


class RunKeywords(
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _CarryOptionsKeys,
    _LimitKeys,
    _DedupOptionsKeys,
    _HoldoutOptionsKeys,
    _OutputOptionsKeys,
    _ShuffleKeys,
    _JoinKeys,
    _RunOptionsKeys,
    _RankKeys,
    _AccessKeys,
):
    """The options of `run`."""


class StreamKeywords(
    _StreamOptionsKeys,
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _CarryOptionsKeys,
    _AccessKeys,
):
    """The options of `stream`."""


class ChatEncoderKeywords(
    _ChatOptionsKeys,
    _LoadOptionsKeys,
):
    """The options of `chat_encoder`."""


class ChunkerKeywords(
    _LoadOptionsKeys,
):
    """The options of `chunker`."""


class CompareKeywords(
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _WhereKeys,
    _PoolOptionsKeys,
    _AccessKeys,
):
    """The options of `compare`."""


class CountKeywords(
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _CarryOptionsKeys,
    _LimitKeys,
    _WhereKeys,
    _TransformKeys,
    _OverlapOptionsKeys,
    _EncodeOptionsKeys,
    _TextOptionsKeys,
    _ChatOptionsKeys,
    _LoadOptionsKeys,
    _TokenLimitsKeys,
    _DedupOptionsKeys,
    _ExecutorOptionsKeys,
    _AccessKeys,
):
    """The options of `count`."""


class DecoderKeywords(
    _LoadOptionsKeys,
):
    """The options of `decoder`."""


class DecontaminatorKeywords(
    _AccessKeys,
):
    """The options of `decontaminator`."""


class EncodeFilesKeywords(
    _WhereKeys,
    _TransformKeys,
    _OverlapOptionsKeys,
    _EncodeOptionsKeys,
    _TextOptionsKeys,
    _ChatOptionsKeys,
    _LoadOptionsKeys,
    _TokenLimitsKeys,
    _PackerKeys,
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _CarryOptionsKeys,
    _LimitKeys,
    _DedupOptionsKeys,
    _HoldoutOptionsKeys,
    _OutputOptionsKeys,
    _ShuffleKeys,
    _JoinKeys,
    _RunOptionsKeys,
    _RankKeys,
    _AccessKeys,
):
    """The options of `encode_files`."""


class EncoderKeywords(
    _EncodeOptionsKeys,
    _LoadOptionsKeys,
):
    """The options of `encoder`."""


class MixKeywords(
    _MixKeys,
    _MixSelectionKeys,
    _MixOutputKeys,
    _MixEosKeys,
    _JoinKeys,
    _PackerKeys,
    _RunOptionsKeys,
    _RankKeys,
    _AccessKeys,
):
    """The options of `mix`."""


class PruneKeywords(
    _SaveOptionsKeys,
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _WhereKeys,
    _PoolOptionsKeys,
    _AccessKeys,
):
    """The options of `prune`."""


class TrainKeywords(
    _SaveOptionsKeys,
    _TrainOptionsKeys,
    _CountOptionsKeys,
    _FindOptionsKeys,
    _ReadOptionsKeys,
    _WhereKeys,
    _ExecutorOptionsKeys,
    _AccessKeys,
):
    """The options of `train`."""
