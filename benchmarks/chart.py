"""Draws the first pass of the speed matrix."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from contenders import OURS, OURS_WITH_OFFSETS
from material import KINDS

if TYPE_CHECKING:
    from matrix import Cell


def draw_chart(cells: list[Cell], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = figure.subplots(1, len(KINDS), sharex=True, sharey=True)
    for panel, (kind, title) in zip(panels, KINDS.items(), strict=True):
        shown = [cell for cell in cells if cell.kind == kind]
        peers = [cell.best_peer(cell.first) for cell in shown]
        series = [
            ("streamtok, ids", "#14598f", [OURS] * len(shown)),
            ("streamtok, ids and offsets", "#6db1e4", [OURS_WITH_OFFSETS] * len(shown)),
            ("fastest peer, ids", "#a6a6a6", peers),
        ]
        for place, (label, colour, names) in enumerate(series):
            speeds = [cell.first[name] for cell, name in zip(shown, names, strict=True)]
            rows = [row + 0.27 * (place - 1) for row in range(len(shown))]
            bars = panel.barh(rows, speeds, 0.27, color=colour, label=label)
            notes = [f" {name}" * (names is peers) for name in names]
            labels = [f"{speed:.0f}{note}" for speed, note in zip(speeds, notes, strict=True)]
            panel.bar_label(bars, labels, padding=2, fontsize=7.5)
        panel.set_yticks(range(len(shown)), [cell.tokenizer for cell in shown])
        panel.set_title(title)
        panel.margins(x=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("MB of text per CPU second, one core, first pass", fontsize=10)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=110)
