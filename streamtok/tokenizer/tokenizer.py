"""The `Tokenizer` of `tokenizers` 0.23: a pipeline that can be edited, and run."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from ..decoders import Decoder
from ..errors import InputError
from ..models import Model
from ..normalizers import Normalizer
from ..pre_tokenizers import PreTokenizer
from ..processors import PostProcessor
from ..text.encoding import Encoding, tables_of
from ..text.encoding.padding import Padding
from ..text.encoding.truncation import Truncation
from ..text.stage import Stage
from ..text.stage.fields import MAX_ID, any_id, ignore_options, unsigned
from ..text.stage.files import StrPath, blamed_on, read_bytes, unzipped, write_text
from ..text.stage.trainer import TrainerProtocol
from . import inputs, pickling
from .added_token import AddedToken
from .added_vocabulary import AddedVocabulary
from .batches import Batch
from .loaders import hub
from .reading import arrange
from .snapshot import Snapshot
from .spec import Spec, read_spec

if TYPE_CHECKING:
    from ..engine.decoding import BatchDecoder
    from ..engine.interface import Engine, TextStages

T = TypeVar("T")

_new = object.__new__

_RUN_TIME = ("_changing", "_spec", "_snapshot")


class _StageSlot(Generic[T]):
    """A settable attribute of a tokenizer that holds one kind of stage."""

    def __init__(self, kind: type[Stage], optional: bool = True) -> None:
        self._kind = kind
        self._optional = optional

    def __set_name__(self, owner: type, name: str) -> None:
        """Remember the attribute's name, which is also the stage's field in the `Spec`."""
        self._name = name

    def __get__(self, tokenizer: Tokenizer, owner: type | None = None) -> T:
        """Return the tokenizer's stage, or this slot when it is read from the class."""
        stage: T = getattr(tokenizer._spec, self._name) if tokenizer is not None else self
        return stage

    def __set__(self, tokenizer: Tokenizer, stage: T) -> None:
        """Replace the tokenizer's stage, or raise `TypeError` for one of another kind."""
        if not (isinstance(stage, self._kind) or (stage is None and self._optional)):
            raise TypeError(
                f"{self._name} must be a {self._kind.__name__} of streamtok, "
                f"not {type(stage).__module__}.{type(stage).__name__}"
            )
        tokenizer._change(**{self._name: stage})


class Tokenizer:
    """Turns text into tokens and back, exactly as `tokenizers` 0.23.3 does.

    It can be pickled, and used from several threads. Any change, to it or to one of its stages,
    holds from the next call on.
    """

    model = _StageSlot[Model](Model, optional=False)
    normalizer = _StageSlot[Normalizer | None](Normalizer)
    pre_tokenizer = _StageSlot[PreTokenizer | None](PreTokenizer)
    post_processor = _StageSlot[PostProcessor | None](PostProcessor)
    decoder = _StageSlot[Decoder | None](Decoder)

    # When true, special tokens in a text are plain text.
    encode_special_tokens: bool = False

    def __init__(self, model: Model) -> None:
        """Make a tokenizer with only this model. Raises `TypeError` unless it is a `Model`."""
        if not isinstance(model, Model):
            raise TypeError(
                f"Tokenizer() takes a Model, not {type(model).__name__}; "
                "to load a file, use Tokenizer.from_file"
            )
        self._start(Spec(model, AddedVocabulary()))

    def _start(self, spec: Spec, source: bytes | None = None) -> None:
        """Set up a new or unpickled tokenizer. `source` is the JSON that it was read from."""
        self._changing = threading.RLock()
        self._spec = spec
        self._snapshot = Snapshot(spec)
        self._snapshot.source = source

    def _change(self, **parts: Any) -> None:
        """Replace the named fields of the tokenizer's `Spec`, such as `padding`, under its lock."""
        with self._changing:
            self._spec = replace(self._spec, **parts)

    def _current(self) -> Snapshot:
        """Return the snapshot of the tokenizer as it is now, taking a new one after a change."""
        snapshot = self._snapshot
        if snapshot.origin is not self._spec or snapshot.edits != Stage.edits:
            snapshot = self._snapshot = snapshot.refreshed(self._spec)
        return snapshot

    def _engine(self) -> Engine:
        """Return the engine for the current stages, compiling it if needed."""
        return self._current().compiled.engine

    def _pipeline(self) -> TextStages:
        """Return the current added tokens, normalizer, pre-tokenizer and model, frozen."""
        return self._current().compiled.pipeline

    def _batch_decoder(self) -> BatchDecoder:
        """Return the decoder of ids for the current stages, building it if needed."""
        return self._current().batch_decoder

    def _json_bytes(self) -> bytes:
        """Return the tokenizer in format 1.0: while unchanged, the very text it was read from."""
        return self._current().json_bytes

    @property
    def engine(self) -> Literal["kernel", "python"]:
        """What runs this tokenizer: the compiled kernel, or the much slower Python stages."""
        return self._engine().name

    # Loading and saving

    @classmethod
    def from_buffer(cls, buffer: bytes) -> Tokenizer:
        """Load the bytes of a tokenizer.json, in format 1.0 or 2.0, gzipped or not."""
        with blamed_on("the tokenizer's JSON"):
            return cls._from_bytes(unzipped(memoryview(buffer).tobytes()))

    @classmethod
    def from_str(cls, json: str) -> Tokenizer:
        """Load a tokenizer from the text of a tokenizer.json."""
        return cls.from_buffer(str.encode(json, errors="surrogatepass"))

    @classmethod
    def from_file(cls, path: StrPath) -> Tokenizer:
        """Load a tokenizer.json, gzipped or not, or the one in a folder."""
        if os.path.isdir(path := os.fspath(path)):
            path = hub.in_folder(path)
        with blamed_on(path):
            return cls._from_bytes(read_bytes(path))

    @classmethod
    def from_pretrained(
        cls, identifier: str, revision: str = "main", token: str | bool | None = None
    ) -> Tokenizer:
        """Load the tokenizer of a model on the Hugging Face Hub, or in a local folder."""
        is_local = os.path.isdir(identifier)
        return cls.from_file(identifier if is_local else hub.download(identifier, revision, token))

    @classmethod
    def _from_bytes(cls, data: bytes) -> Tokenizer:
        """Return a new tokenizer from the uncompressed bytes of a tokenizer.json."""
        tokenizer = cls.__new__(cls)
        tokenizer._start(*read_spec(data))
        return tokenizer

    def to_str(self, pretty: bool = False) -> str:
        """Return the tokenizer as a tokenizer.json of format 1.0."""
        return self._current().spec.to_text(pretty)

    def save(self, path: StrPath, pretty: bool = True) -> None:
        """Write `to_str` to a file, all at once or not at all. A name ending .gz is gzipped."""
        write_text(path, self.to_str(pretty))

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle: the packed spec and other attributes, nothing compiled."""
        state = {key: value for key, value in vars(self).items() if key not in _RUN_TIME}
        return {**state, "_packed": pickling.pack(self._current())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Rebuild the tokenizer from the state that `__getstate__` returned."""
        vars(self).update(state)
        self._start(*pickling.unpack(vars(self).pop("_packed")))

    def __repr__(self) -> str:
        parts = [f"{name}={stage!r}" for name, stage in self._spec.stages().items()]
        return (
            f"Tokenizer({', '.join(parts)}, added_tokens={len(self._spec.added.tokens)}, "
            f"truncation={self.truncation}, padding={self.padding})"
        )

    # Encoding and decoding

    def encode(
        self,
        sequence: str | Sequence[str],
        pair: str | Sequence[str] | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
    ) -> Encoding:
        """Encode a text or a pair of texts. With `is_pretokenized`, each is a list of words."""
        # A call of a function costs a tenth of a short text's time, so that case makes none.
        snapshot = self._snapshot
        if snapshot.origin is not self._spec or snapshot.edits != Stage.edits:
            snapshot = self._current()
        short = snapshot.short_with_template if add_special_tokens else snapshot.short_bare
        if (
            short is not None
            and pair is None
            and type(sequence) is str
            and not (is_pretokenized or self.encode_special_tokens or short.reading.expects_more)
            and (ids := short.find_ids(sequence)) is not None
        ):
            encoding = _new(Encoding)
            encoding._source = short
            encoding._row = sequence
            encoding._known_ids = ids
            return encoding
        text: Any = sequence
        if is_pretokenized or type(text) is not str or not text.isascii():
            text = inputs.as_text(text, is_pretokenized)
        second = None if pair is None else inputs.as_text(pair, is_pretokenized)
        key = (pair is not None, not not add_special_tokens, not not self.encode_special_tokens)  # noqa: SIM208
        return (snapshot.encoders.get(key) or snapshot.encoder(*key))(text, second)

    def encode_batch(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """Encode texts and pairs, and pad them together. `streamtok.encoder` is faster still.

        A large batch uses threads, as `TOKENIZERS_PARALLELISM` and `RAYON_NUM_THREADS` allow.
        """
        return self._encode_batch(input, is_pretokenized, add_special_tokens, ids_only=False)

    def encode_batch_fast(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """Like `encode_batch`, but leave token strings, offsets and words blank."""
        return self._encode_batch(input, is_pretokenized, add_special_tokens, ids_only=True)

    def _encode_batch(
        self, items: Iterable[Any], is_pretokenized: bool, add_special_tokens: bool, ids_only: bool
    ) -> list[Encoding]:
        """Return the items' encodings, padded together. `ids_only` leaves the rest blank."""
        snapshot = self._current()
        options = (bool(add_special_tokens), bool(self.encode_special_tokens), ids_only)
        batch = Batch(snapshot, options, bool(is_pretokenized))
        return snapshot.pad(batch.encode(inputs.as_list(items, "a batch")))

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        """Truncate, post-process and pad, as `encode` does, and return a new encoding."""
        snapshot = self._current()
        layout = snapshot.layout(pair is not None, add_special_tokens)
        table = arrange(tables_of(encoding, pair), snapshot.spec.truncation, layout)
        return snapshot.pad([Encoding._of(table)])[0]

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return how many tokens the post-processor adds to a text, or to a pair."""
        processor = self.post_processor
        return 0 if processor is None else processor.num_special_tokens_to_add(is_pair)

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        """Turn ids into text. Ids that belong to no token are left out."""
        decoder = self._current().batch_decoder
        text = decoder.decode_list(ids, skip_special_tokens)
        return decoder.decode_row(inputs.as_ids(ids), skip_special_tokens) if text is None else text

    def decode_batch(
        self, sequences: Iterable[Sequence[int]], skip_special_tokens: bool = True
    ) -> list[str]:
        """Like `decode` for each list of ids. It uses threads as `encode_batch` does."""
        rows, decoder = inputs.as_list(sequences, "sequences"), self._batch_decoder()
        texts = decoder.decode_lists(rows, skip_special_tokens)
        if texts is None:
            arrays = list(map(inputs.as_ids, rows))
            texts = decoder.decode_lists([ids.tolist() for ids in arrays], skip_special_tokens)
        if texts is None:
            texts = [decoder.decode_row(ids, skip_special_tokens) for ids in arrays]
        return texts

    # Truncation and padding

    @property
    def truncation(self) -> dict[str, Any] | None:
        """The arguments of `enable_truncation`, or None."""
        return None if self._spec.truncation is None else asdict(self._spec.truncation)

    def enable_truncation(
        self,
        max_length: int,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
        **unknown: Any,
    ) -> None:
        """Cut encodings to `max_length`, special tokens included; the rest goes to `overflowing`.

        `strategy` says which side of a pair to cut: longest_first, only_first or only_second.
        """
        ignore_options("enable_truncation", unknown)
        truncation = Truncation(
            unsigned(max_length, "max_length"), unsigned(stride, "stride"), strategy, direction
        )
        room = truncation.max_length - self.num_special_tokens_to_add(is_pair=False)
        if 0 <= room < truncation.stride:
            raise InputError(
                f"stride {stride} is more than the {room} tokens that max_length leaves for text; "
                "lower stride or raise max_length"
            )
        self._change(truncation=truncation)

    def no_truncation(self) -> None:
        """Turn truncation off."""
        if self._spec.truncation is not None:
            self._change(truncation=None)

    @property
    def padding(self) -> dict[str, Any] | None:
        """The arguments of `enable_padding`, or None."""
        return None if self._spec.padding is None else asdict(self._spec.padding)

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
        **unknown: Any,
    ) -> None:
        """Pad encodings to `length`, or else to the longest of their batch."""
        if length is None:
            length = unknown.pop("max_length", None)  # its older name
        ignore_options("enable_padding", unknown)
        multiple = pad_to_multiple_of
        padding = Padding(
            None if length is None else unsigned(length, "length"),
            None if multiple is None else unsigned(multiple, "pad_to_multiple_of"),
            unsigned(pad_id, "pad_id", MAX_ID),
            pad_token,
            unsigned(pad_type_id, "pad_type_id", MAX_ID),
            direction,
        )
        self._change(padding=padding)

    def no_padding(self) -> None:
        """Turn padding off."""
        if self._spec.padding is not None:
            self._change(padding=None)

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        """Return a token's id, or None if it has none."""
        spec = self._spec
        return spec.added.ids.get(token, spec.model.token_to_id(token))

    def id_to_token(self, id: int) -> str | None:
        """Return the token of an id, or None if it has none."""
        return self._current().compiled.strings.get(any_id(id))

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        """Return the id of each token."""
        spec = self._spec
        return spec.model.vocab | (spec.added.ids if with_added_tokens else {})

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        """Return the number of tokens, by default with the added ones."""
        spec = self._spec
        added = spec.added.ids if with_added_tokens else {}
        return spec.model._size + sum(content not in spec.model.vocab for content in added)

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        """Return the added tokens by id."""
        tokens = sorted(self._spec.added.tokens.items())
        return {id: AddedToken(**token.__getstate__()) for id, token in tokens}

    def add_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        """Add tokens that the model may not split, and return how many were new or changed."""
        return self._add(inputs.as_added_tokens(tokens, special=False))

    def add_special_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        """Like `add_tokens`, for tokens that decoding can skip."""
        return self._add(inputs.as_added_tokens(tokens, special=True))

    def _add(self, tokens: list[AddedToken]) -> int:
        """Add tokens to the added vocabulary, and return how many were new or changed."""
        with self._changing:
            added, count = self._spec.added.extended(tokens, self.model)
            if count:
                self._change(added=added)
        return count

    # Training

    def train(self, files: Iterable[StrPath], trainer: TrainerProtocol | None = None) -> None:
        """Train the model on the lines of text files."""
        self.train_from_iterator(inputs.lines_of(inputs.as_list(files, "files")), trainer)

    def train_from_iterator(
        self,
        iterator: Iterable[str | list[str]],
        trainer: TrainerProtocol | None = None,
        length: int | None = None,
    ) -> None:
        """Train the model on texts, or on lists of texts. `length` has no effect."""
        if trainer is None:
            trainer = self.model.get_trainer()
        if not isinstance(trainer, TrainerProtocol):
            raise TypeError(
                f"trainer must be one of streamtok.trainers, not {type(trainer).__name__}"
            )
        trained = trainer._train_pipeline(self._pipeline(), iterator)
        with self._changing:
            self.model._become(trained)
            self.add_special_tokens(trainer.special_tokens)
