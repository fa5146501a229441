"""Draws the first pass of the speed matrix."""

from pathlib import Path

from matplotlib.figure import Figure
from tables import Table

SERIES = {
    "First pass": ("streamtok, ids", "#14598f"),
    "With offsets": ("streamtok, ids and offsets", "#6db1e4"),
    "Fastest peer": ("fastest peer, ids", "#a6a6a6"),
}


def draw_chart(cells: Table, path: Path) -> None:
    kinds = list(dict.fromkeys(cell["Text"] for cell in cells))
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    (panels,) = figure.subplots(1, len(kinds), sharex=True, sharey=True, squeeze=False)
    for panel, kind in zip(panels, kinds, strict=True):
        shown = [cell for cell in cells if cell["Text"] == kind]
        for place, (column, (label, colour)) in enumerate(SERIES.items()):
            texts = [cell[column] for cell in shown]  # a peer's speed has its name after it
            rows = [row + 0.27 * (place - 1) for row in range(len(shown))]
            speeds = [float(text.split()[0]) for text in texts]
            bars = panel.barh(rows, speeds, 0.27, color=colour, label=label)
            panel.bar_label(bars, texts, padding=2, fontsize=7.5)
        panel.set_yticks(range(len(shown)), [cell["Tokenizer"] for cell in shown])
        panel.set_title(kind)
        panel.margins(x=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("MB of text per CPU second, one core, first pass", fontsize=10)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=110)
