"""Reads the wire format of Protocol Buffers, as far as a SentencePiece model needs."""

from collections.abc import Iterator

from ....errors import TokenizerError

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def damaged(cause: str) -> TokenizerError:
    """Return the error for a file that is no whole SentencePiece model."""
    return TokenizerError(
        f"this is no SentencePiece model, or a damaged one ({cause}); download it again"
    )


def fields(data: bytes, most: int) -> Iterator[tuple[int, int | bytes]]:
    """Yield the number and value of each field of a message. Only a varint gives an `int`.

    Raises `TokenizerError` if the message is damaged, or has more than `most` fields.
    """
    at = 0
    for _ in range(most + 1):
        if at == len(data):
            return
        key, at = _varint(data, at)
        number, kind = divmod(key, 8)
        if kind == _VARINT:
            value, at = _varint(data, at)
            yield number, value
            continue
        if kind == _DELIMITED:
            size, at = _varint(data, at)
        elif not (size := _FIXED_SIZES.get(kind, 0)):
            raise damaged("a field is of no known type")
        if at + size > len(data):
            raise damaged("it is cut off")
        yield number, data[at : at + size]
        at += size
    raise damaged(f"a part of it has more than {most:,} fields")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the variable-length integer at `at`, and where it ends."""
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = shift = 0
    for byte in data[at : at + 10]:
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
        shift += 7
    raise damaged("a number is cut off")
