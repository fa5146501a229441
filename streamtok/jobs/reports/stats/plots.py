"""Small SVG plots. They take their colours from the page's style sheet, and need no script."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 520, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 504, 10, 214
_MOST_LABELS = 10


class Mark(NamedTuple):
    """A bar or a point."""

    x: int
    y: float
    tip: str


def bars(marks: Sequence[Mark], x_title: str, shares: bool = False) -> str:
    """Return an SVG chart with a bar for each mark, side by side, labelled with its `x`."""
    top, axis = _y_axis(marks, shares)
    slot = (_RIGHT - _LEFT) / len(marks)
    width = min(slot * 0.82, 56)
    shapes = []
    for number, mark in enumerate(marks):
        centre = _LEFT + (number + 0.5) * slot
        # A rare outlier is worth seeing, so it gets a sliver.
        height = max(mark.y / top * (_BOTTOM - _TOP), 1.5) if mark.y else 0
        shapes.append(
            f'<rect x="{centre - width / 2:.1f}" y="{_BOTTOM - height:.1f}" width="{width:.1f}" '
            f'height="{height:.1f}" rx="1.5"><title>{escape(mark.tip)}</title></rect>'
        )
        if number % math.ceil(len(marks) / _MOST_LABELS) == 0:
            shapes.append(_x_label(centre, mark.x))
    return _svg(axis + shapes, x_title)


def share_curve(marks: Sequence[Mark], x_title: str) -> str:
    """Return an SVG curve of shares against a logarithmic `x` that starts at 1."""
    _, shapes = _y_axis(marks, shares=True)
    decades = max(math.log10(marks[-1].x), 1)

    def across(x: int) -> float:
        """Return the horizontal position of `x` on the logarithmic axis."""
        return _LEFT + math.log10(x) / decades * (_RIGHT - _LEFT)

    points = [(across(mark.x), _BOTTOM - mark.y * (_BOTTOM - _TOP)) for mark in marks]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    shapes.append(f'<polygon points="{_LEFT},{_BOTTOM} {line} {points[-1][0]:.1f},{_BOTTOM}"/>')
    shapes.append(f'<polyline points="{line}"/>')
    for (x, y), mark in zip(points, marks, strict=True):
        tip = f"<title>{escape(mark.tip)}</title>"
        shapes.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5">{tip}</circle>')
    shapes += [_x_label(across(10**power), 10**power) for power in range(int(decades) + 1)]
    return _svg(shapes, x_title)


def _y_axis(marks: Sequence[Mark], shares: bool) -> tuple[float, list[str]]:
    """Return the value at the top of the plot, and the grid lines with their labels."""
    highest = 1 if shares else max(mark.y for mark in marks)
    step = 0.25 if shares else _round_step(highest / 5)
    label: Callable[[float], str] = "{:.0%}".format if shares else _short
    steps = max(math.ceil(highest / step), 1)
    shapes = []
    for number in range(steps + 1):
        y = _BOTTOM - number / steps * (_BOTTOM - _TOP)
        shapes.append(
            f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>'
            f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{label(number * step)}</text>'
        )
    return steps * step, shapes


def _round_step(least: float) -> float:
    """Return the smallest whole number of the series 1, 2, 5, 10, 20, ... that reaches `least`."""
    unit = 10.0 ** math.floor(math.log10(max(least, 1)))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def _short(value: float) -> str:
    """Format a number for an axis, as 1.5k or 20M."""
    for suffix, unit in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= unit and (value >= 10_000 or value % 100 == 0):
            return f"{value / unit:.{0 if value >= 10 * unit else 1}f}".removesuffix(".0") + suffix
    return f"{value:.0f}"


def _x_label(x: float, value: int) -> str:
    """Return the SVG text that shows `value` under the x axis, at the position `x`."""
    return f'<text x="{x:.1f}" y="{_BOTTOM + 18}" text-anchor="middle">{_short(value)}</text>'


def _svg(shapes: list[str], x_title: str) -> str:
    """Return an SVG image of the shapes, with a title under its x axis."""
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(x_title)}">'
        f'{"".join(shapes)}<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}" '
        f'text-anchor="middle">{escape(x_title)}</text></svg>'
    )
