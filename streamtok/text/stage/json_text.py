"""Reads and writes JSON with the same float values as `tokenizers`.

That library does not round decimals correctly: it takes the digits as a 64-bit integer, makes
that a float, and scales it by a power of ten. The last bit of a Unigram score can decide a
near-tie, so we read numbers the same way, and write digits that come back as the same float.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

_POWERS = [float(10**exponent) for exponent in range(309)]
_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_STRING_OR_FLOAT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d+[.e][-+e\d]+)')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# A few floats have no digits that `tokenizers` reads as them. This exponent, which it takes for 0,
# tells us to round correctly.
_EXACT = "E-0000"


def parse_float(text: str) -> float:
    """Convert a JSON number to the float that `tokenizers` reads, which may not be the nearest.

    Raises `ValueError` if the number is too large for a float.
    """
    whole, _, fraction = text.partition(".")
    if len(text) <= 20 and fraction.isdigit():
        # `int` is the quicker way to the nearest float, but it loses the sign of zero.
        return int(whole + fraction) / _POWERS[len(fraction)] or float(text)

    if text.endswith(_EXACT) and math.isfinite(float(text)):
        return float(text)
    sign, whole, fraction, power = _NUMBER.findall(text)[0]
    digits = (whole + fraction).lstrip("0") or "0"
    kept = digits[:20] if int(digits[:20]) < 2**64 else digits[:19]
    exponent = int(power or 0) - len(fraction) + len(digits) - len(kept)
    value = float(kept)
    while exponent < -308 and value:
        value /= 1e308
        exponent += 308
    if value and exponent < 0:
        value /= _POWERS[-exponent]
    elif value:
        value *= _POWERS[exponent] if exponent <= 308 else math.inf
    if math.isinf(value):
        raise ValueError(f"the number {text[:40]} is too large")
    return -value if sign else value


def _neighbours(value: float) -> tuple[float, float, float]:
    """Return a non-negative float, the float just below it and the one just above."""
    return value, math.nextafter(value, 0), math.nextafter(value, math.inf)


def _candidates(value: float) -> Iterator[str]:
    """Yield decimal strings that `parse_float` might read as `value`, which must be positive."""
    yield from (repr(near) for near in _neighbours(value)[1:] if math.isfinite(near))
    numerator, denominator = value.as_integer_ratio()
    leading = math.floor(math.log10(value))
    for exponent in range(leading - 19, leading - 13):
        scale = 10 ** abs(exponent)
        digits = numerator * scale / denominator if exponent < 0 else numerator / scale
        for near in _neighbours(digits):
            if near < 2**64:
                yield f"{round(near)}e{exponent}"


def spell_float(value: float) -> str:
    """Return digits that `parse_float` reads as `value`, or else as a float next to it."""
    if parse_float(shortest := repr(value)) == value:
        return shortest
    sign = "-" if math.copysign(1, value) < 0 else ""
    size = abs(value)
    return sign + next(
        (text for text in _candidates(size) if parse_float(text) == size), repr(size)
    )


def _refuse_constant(name: str) -> None:
    """Raise `ValueError` for NaN or Infinity, which Python's JSON parser would accept."""
    raise ValueError(f"{name} is not a JSON number")


def loads(text: str) -> Any:
    """Parse JSON. Raises `ValueError`, or `RecursionError` if it is nested very deeply."""
    value = json.loads(text, parse_float=parse_float, parse_constant=_refuse_constant)
    if _SURROGATE_ESCAPE.search(text):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise ValueError(f"the escape {half} is only half of a character") from None
    return value


def dumps(value: Any, *, pretty: bool = False, scores: bool = False) -> str:
    """Return a value as JSON text: compact, or indented if `pretty`.

    With `scores`, floats are written by `spell_float`, so that `loads` reads them back exactly
    wherever some digits allow it. That takes time, so it is only done when asked.
    """
    if pretty:
        text = _indented(value, "\n")
    else:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not scores:
        return text
    return _STRING_OR_FLOAT.sub(
        lambda match: spell_float(float(match[1])) if match[1] else match[0], text
    )


def _indented(value: Any, outer: str) -> str:
    """Return the JSON text that `indent=2` gives, but faster: flat lists and objects take one call.

    `outer` starts a line at the value's depth. No string holds a raw line break.
    """

    def joined(line: str) -> str:
        """Return the value's JSON with `line` after each comma."""
        return json.dumps(value, ensure_ascii=False, separators=(f",{line}", ": "))

    inner, innermost = f"{outer}  ", f"{outer}    "
    is_dict = isinstance(value, dict)
    if not (is_dict or isinstance(value, list | tuple)) or not value:
        return joined("")
    if _are_plain(value.values() if is_dict else value):
        body = joined(inner)[1:-1]
    elif is_dict:
        body = f",{inner}".join(
            json.dumps({key: 0}, ensure_ascii=False)[1:-2] + _indented(item, inner)
            for key, item in value.items()
        )
    elif set(map(type, value)) == {list} and all(value) and _are_plain(chain.from_iterable(value)):
        rows = joined(innermost)[2:-2].replace(f"],{innermost}[", f"{inner}],{inner}[{innermost}")
        body = f"[{innermost}{rows}{inner}]"
    else:
        body = f",{inner}".join(_indented(item, inner) for item in value)
    return f"{{{inner}{body}{outer}}}" if is_dict else f"[{inner}{body}{outer}]"


def _are_plain(values: Iterable[Any]) -> bool:
    """Whether all the values are JSON scalars."""
    return set(map(type, values)) <= {str, int, float, bool, type(None)}


def with_exact_floats(text: str) -> str:
    """Rewrite JSON whose floats are meant to be rounded correctly, so that `loads` keeps them."""
    from decimal import Decimal

    def rewritten(match: re.Match[str]) -> str:
        """Return a matched float in digits that `parse_float` reads exactly. Strings stay."""
        if not match[1] or parse_float(match[1]) == (value := float(match[1])):
            return match[0]
        digits = spell_float(value)
        return digits if parse_float(digits) == value else f"{Decimal(match[1]):f}{_EXACT}"

    return _STRING_OR_FLOAT.sub(rewritten, text)
