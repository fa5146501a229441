"""Parses and checks a SentencePiece .model file."""

import math
import re
import reprlib
import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, TypeVar

from ....errors import TokenizerError
from ....models.base import BYTE_TOKENS
from ....text.stage.files import decode_text
from ..ranks import MAX_TOKEN_BYTES, MAX_TOKENS
from .protobuf import damaged, fields

T = TypeVar("T", int, bytes)
Message = dict[int, int | bytes]

# They become patterns.
_MOST_SYMBOLS = 20_000
_ALGORITHMS = {1: "unigram", 2: "bpe", 3: "word", 4: "char"}


class Kind(IntEnum):
    """The type of a piece, numbered as in sentencepiece_model.proto."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class Piece(NamedTuple):
    """An entry of a SentencePiece vocabulary: its text, its score and its `Kind`."""

    text: str
    score: float
    kind: int


@dataclass(frozen=True)
class Proto:
    """The pieces and settings of a SentencePiece model."""

    pieces: list[Piece]
    algorithm: str
    byte_fallback: bool
    space_is_suffix: bool
    charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_spaces: bool
    space: str  # what stands for a space in pieces
    roles: dict[str, str]  # the pieces for bos, eos and pad, if it has them
    # Which segments get the dummy prefix unless they start with a space: "first" or "always", as
    # in `transformers`. With None all get it, as in `sentencepiece`.
    prepend_scheme: str | None = None

    def texts(self, *kinds: Kind) -> list[str]:
        """Return the text of each piece of these kinds."""
        return [piece.text for piece in self.pieces if piece.kind in kinds]

    @cached_property
    def spans_words(self) -> bool:
        """Whether a piece, or a run of unknown characters, may reach across a space."""
        space, pieces = self.space, self.texts(Kind.NORMAL, Kind.USER_DEFINED)
        inner = f"{space}[^{space}\0]" if self.space_is_suffix else f"[^{space}\0]{space}"
        return space not in pieces or bool(re.search(inner, "\0".join(pieces)))

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each piece, by its text."""
        return {piece.text: id for id, piece in enumerate(self.pieces)}


def unequal(cause: str) -> TokenizerError:
    """Return the error for a model whose ids no tokenizer.json can give."""
    return TokenizerError(
        f"{cause}, so a tokenizer.json cannot give the ids of sentencepiece; "
        "use the tokenizer.json that comes with the model, if there is one"
    )


def read_proto(data: bytes) -> Proto:
    """Parse and check a .model file. The field numbers are those of sentencepiece_model.proto."""
    if data.startswith(b"version "):
        decode_text(data)  # says so if it is a git-lfs pointer
    pieces: list[Piece] = []
    specs: dict[int, Message] = {}
    for number, value in fields(data, MAX_TOKENS):
        if number in (1, 2, 3) and not isinstance(value, bytes):
            raise damaged("a number stands in place of a message")
        if number == 1:
            pieces.append(_piece(value, len(pieces)))  # type: ignore[arg-type]
        elif number in (2, 3):
            if number in specs:
                raise damaged("it has its settings twice")
            specs[number] = dict(fields(value, MAX_TOKENS))  # type: ignore[arg-type]
    # They come last, so a file that is cut between two fields lacks them.
    if not pieces or len(specs) < 2:
        raise damaged("it lacks its pieces or its settings")
    trainer, normalizer = specs[2], specs[3]
    controls = {piece.text for piece in pieces if piece.kind == Kind.CONTROL}
    names = {"bos": (46, b"<s>"), "eos": (47, b"</s>"), "pad": (48, b"<pad>")}
    roles = {role: _get(trainer, *name).decode(errors="replace") for role, name in names.items()}
    proto = Proto(
        pieces,
        algorithm=_ALGORITHMS.get(_get(trainer, 3, 1), "unknown"),
        byte_fallback=bool(_get(trainer, 35, 0)),
        space_is_suffix=bool(_get(trainer, 24, 0)),
        charsmap=_get(normalizer, 2, b""),
        add_dummy_prefix=bool(_get(normalizer, 3, 1)),
        remove_extra_spaces=bool(_get(normalizer, 4, 1)),
        space="▁" if _get(normalizer, 5, 1) else " ",
        roles={role: text for role, text in roles.items() if text in controls},
    )
    _check(proto)
    return proto


def _get(message: Message, number: int, default: T) -> T:
    """Return a message's field `number`, or `default`; `TokenizerError` if their types differ."""
    value = message.get(number, default)
    if not isinstance(value, type(default)):
        raise damaged(f"field {number} has the wrong type")
    return value


def _piece(data: bytes, id: int) -> Piece:
    """Parse the message of the piece with this id, or raise `TokenizerError` if it is invalid."""
    message = dict(fields(data, 8))
    text, kind = _get(message, 1, b""), _get(message, 3, 1)
    if len(text) > MAX_TOKEN_BYTES:
        raise TokenizerError(f"piece {id} has more than {MAX_TOKEN_BYTES:,} bytes, the limit")
    try:
        piece = Piece(text.decode(), struct.unpack("<f", _get(message, 2, bytes(4)))[0], kind)
    except (UnicodeError, struct.error):
        raise damaged(f"piece {id} is not UTF-8 with a score") from None
    if not (text and math.isfinite(piece.score) and 1 <= kind <= 6):
        raise damaged(f"piece {id} is empty, or has no valid score or type")
    # sentencepiece passes over this one, so it needs a name that can be kept from being found.
    return Piece("<unused 0x00>", 0, Kind.UNUSED) if text == b"\0" else piece


def _check(proto: Proto) -> None:
    """Raise `TokenizerError` if the pieces are repeated, too many, or at odds with the settings."""
    for id, piece in enumerate(proto.pieces):
        if "\0" in piece.text:
            raise damaged(f"piece {id} has a null character")
        if proto.ids[piece.text] != id:
            raise unequal(f"it has the piece {reprlib.repr(piece.text)} twice")
    if len(proto.texts(Kind.CONTROL, Kind.USER_DEFINED, Kind.UNUSED)) > _MOST_SYMBOLS:
        raise TokenizerError(
            f"it has more than {_MOST_SYMBOLS:,} control, user-defined and unused pieces, the limit"
        )
    unknowns = len(proto.texts(Kind.UNKNOWN))
    if unknowns > 1 or not (unknowns or proto.byte_fallback):
        raise damaged(f"it has {unknowns} unknown pieces")
    if set(proto.texts(Kind.BYTE)) != set(BYTE_TOKENS if proto.byte_fallback else ()):
        raise damaged("its byte pieces do not agree with byte_fallback")
