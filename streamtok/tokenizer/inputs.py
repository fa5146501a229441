"""Checks what callers hand to a tokenizer, raising the types of error that `tokenizers` does."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..engine.interface import Text
from ..errors import InputError
from ..text.stage.files import StrPath
from .added_token import AddedToken


def as_list(items: Any, what: str) -> list[Any]:
    """Return an iterable as a list; `TypeError`, naming `what`, for text, a mapping or a scalar."""
    if isinstance(items, list):
        return items
    if isinstance(items, str | bytes | Mapping) or not hasattr(items, "__iter__"):
        raise TypeError(f"{what} must be a list, not {type(items).__name__}")
    return list(items.tolist() if hasattr(items, "tolist") else items)


def as_str(text: Any) -> str:
    """Return the text. Raises `TypeError` if it is no `str`, or has a lone surrogate."""
    if not isinstance(text, str):
        hint = "; for a list of words, pass is_pretokenized=True" if isinstance(text, list) else ""
        raise TypeError(f"a text must be str, not {type(text).__name__}{hint}")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise TypeError(
                f"character {error.start} of the text is a lone surrogate, which is not Unicode "
                'text; remove it with text.encode(errors="ignore").decode()'
            ) from None
    return text


def as_text(text: Any, is_pretokenized: bool) -> Text:
    """Return a text, or with `is_pretokenized` a tuple of its words, or raise `TypeError`."""
    if is_pretokenized:
        words = tuple(as_list(text, "a pre-tokenized text"))
        try:
            as_str("".join(words))
        except TypeError:
            return tuple(map(as_str, words))  # which names the word's own fault
        return words
    return as_str(text)


def as_texts(item: Any, is_pretokenized: bool) -> tuple[Text, ...]:
    """Return one item of a batch as a tuple of one text or two, or raise `TypeError`."""
    if isinstance(item, str) or not hasattr(item, "__iter__"):
        return (as_text(item, is_pretokenized),)
    parts = as_list(item, "an item of a batch")
    if is_pretokenized and all(isinstance(part, str) for part in parts):
        return (as_text(parts, is_pretokenized),)
    if len(parts) != 2:
        raise TypeError(f"an item of a batch must be one text or a pair, not {len(parts)} texts")
    return tuple(as_text(part, is_pretokenized) for part in parts)


def as_ids(ids: Any) -> "array[int]":
    """Return ids as an array. Raises `OverflowError` for one that is not unsigned 32-bit."""
    return array("I", as_list(ids, "ids"))


def as_added_tokens(tokens: Any, special: bool) -> list[AddedToken]:
    """Return a new `AddedToken` for each string or token, or raise `TypeError`.

    The caller's later changes do not reach them. With `special`, the given tokens are marked
    special too.
    """
    copies = []
    for token in as_list(tokens, "tokens"):
        if isinstance(token, AddedToken):
            if special:
                token.special = True  # `tokenizers` marks the caller's own token too
            fields = token.__getstate__()
        elif isinstance(token, str):
            fields = {"content": token, "special": special}
        else:
            raise TypeError(f"a token must be str or AddedToken, not {type(token).__name__}")
        as_str(fields["content"])
        copies.append(AddedToken(**fields))
    return copies


def lines_of(paths: Iterable[StrPath]) -> Iterator[str]:
    """Yield the lines of text files, with their endings. Raises `InputError` if not UTF-8."""
    for path in paths:
        try:
            with open(path, encoding="utf-8-sig", newline="\n") as stream:
                yield from stream
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: this is not UTF-8 ({error.reason}); convert it") from None
