"""What `windows` and `mix` share: folders with weights, a number of tokens, and stages' rules."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, TypeAlias

from ...errors import InputError, warn
from ...options import parse_count
from ...storage.redacting import clean
from .folder import JobFolder, place_of

Name: TypeAlias = "str | os.PathLike[str]"
Weighted: TypeAlias = "Name | Sequence[Name] | Mapping[Any, float]"
# A source is known by its content's digest. The number tells copies within one stage apart.
SourceKey: TypeAlias = tuple[str, int]

# A source that is repeated more often than this is named to the user.
MANY_EPOCHS = 4


def parse_tokens(tokens: int | float | str) -> int:
    """Return a count such as `10**9`, `1e9`, `"1_000"` or `"1.5B"`, or raise `InputError`."""
    if (count := parse_count(tokens)) and count < 2**63:
        return count
    raise InputError(
        f"tokens must be a positive whole number such as 5000, 300M or 1.5B, not {tokens!r}"
    )


def split_weights(sources: Weighted) -> tuple[list[Name], list[int] | None]:
    """Return the folders, and their weights as the least whole numbers of that ratio, or None.

    Only a dict gives weights. Raises `InputError` for no folder, a bad weight, or weights all 0.
    """
    names = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("name the sources: a job's folder, a list of them, or a dict of weights")
    if not isinstance(sources, Mapping):
        return names, None
    shares = [_share(name, weight) for name, weight in sources.items()]
    if not any(shares):
        raise InputError("all weights are 0: give a source more")
    unit = math.lcm(*(share.denominator for share in shares))
    weights = [int(share * unit) for share in shares]
    common = math.gcd(*weights)
    return names, [weight // common for weight in weights]


def check_sources(folders: Sequence[JobFolder]) -> None:
    """Raise `InputError` if a folder is named twice, or if two have different tokenizers."""
    first, seen = folders[0], set()
    for folder in folders:
        if (place := place_of(folder.folder)) in seen:
            raise InputError(f"{folder.url} is named twice: give it one weight")
        seen.add(place)
        if not first.shares_tokenizer(folder):
            ours, theirs = (each.manifest.tokenizer["name"] for each in (first, folder))
            raise InputError(
                f"{first.url} and {folder.url} were made with different tokenizers ({ours} and "
                f"{theirs}), so their ids mean different things: encode both with one"
            )


def warn_of_other_ends(options: Sequence[Mapping[str, Any]]) -> None:
    """Warn if the text jobs with these manifest options did not all add the same EOS, or none."""
    if len({each.get("eos") for each in options if "chat" not in each}) > 1:
        warn("the sources were not all encoded with the same --eos")


def repeat_warning(url: str, epochs: float, has_earlier_stages: bool) -> str:
    """Return the warning for a source that is repeated more than `MANY_EPOCHS` times."""
    stages = ", with the earlier stages" if has_earlier_stages else ""
    return (
        f"{url} is repeated {epochs:,.2f} times{stages}, and a model gains less from each time "
        f"beyond {MANY_EPOCHS}: give it less weight, or ask for fewer tokens"
    )


def source_keys(digests: Iterable[str]) -> list[SourceKey]:
    """Return a key for each source of a stage: its digest, and how many before it have the same.

    Later stages know the source by that key.
    """
    seen: Counter[str] = Counter()
    keys = []
    for digest in digests:
        keys.append((digest, seen[digest]))
        seen[digest] += 1
    return keys


def changed_source(url: str) -> InputError:
    """Return the error for a folder that holds other tokens than an earlier stage read there."""
    return InputError(
        f"{url} has changed since an earlier stage read it, so what was read is not known: put it "
        "back as it was, and keep new data in another folder"
    )


def used_up(url: str) -> InputError:
    """Return the error for a stage without `tokens`, whose source has nothing left unread."""
    return InputError(
        f"the earlier stages have used up {url}: leave it out, or give tokens to repeat it"
    )


def _share(name: Name, weight: Any) -> Fraction:
    """Return a source's weight as an exact fraction, or raise `InputError`."""
    with suppress(ValueError, TypeError, OverflowError):
        # By its digits, so that 0.7 and 0.3 are the same as 7 and 3.
        if (share := Fraction(str(float(weight)))) >= 0:
            return share
    raise InputError(
        f"the weight of {clean(os.fspath(name))} must be a number from 0, not {weight!r}"
    )
