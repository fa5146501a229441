"""Counts the bad cuts that `streamtok.chunker` makes in Markdown and in Python.

    python benchmarks/chunk_cuts.py FOLDER... [--models A,B] [--max-tokens N] [--overlap N]

It reads the distinct `*.md` and `*.py` files in the folders, up to 3 MB of each kind. Headings,
fences and table rows are found by markdown-it-py, with which the chunker shares nothing. A line,
row or fence "fits" if it has at most `max_tokens` tokens alone. Each figure is a share of all cuts.
"""

import argparse
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from pathlib import Path

import material
from markdown_it import MarkdownIt

import streamtok

CHARACTERS = 3_000_000
BLOCKS = {"heading_open": "heading", "fence": "fence", "tr_open": "row"}
MARKDOWN = ("after a heading", "in a fence that fits", "in a table row that fits")
PYTHON = ("takes indentation", "in a line that fits")


def texts_in(folders, suffix):
    """Files taken evenly from all that the folders have."""
    paths = sorted(path for folder in folders for path in folder.rglob(f"*{suffix}"))
    texts = [*dict.fromkeys(path.read_text("utf-8", "replace") for path in paths if path.is_file())]
    return texts[:: sum(map(len, texts)) // CHARACTERS + 1]


def markdown_faults(text, cuts, fits):
    lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        if kind := BLOCKS.get(token.type):
            start = lines[token.map[0]]
            block = text[start : lines[token.map[1]]].rstrip()
            end = start + len(block)
            for cut in cuts[bisect_right(cuts, start) :][:1]:
                if kind == "heading" and not text[end:cut].strip():
                    yield "after a heading"
                elif kind != "heading" and cut < end and fits(block):
                    yield "in a fence that fits" if kind == "fence" else "in a table row that fits"


def python_faults(text, cuts, fits):
    for cut in cuts:
        before, after = text[:cut].rpartition("\n")[2], text[cut:].partition("\n")[0]
        if before.isspace() and after.strip():
            yield "takes indentation"
        elif before.strip() and after.strip() and fits(before + after):
            yield "in a line that fits"


def measure(model, texts, find_faults, names, max_tokens, overlap):
    path = material.model_path(model)
    chunk = streamtok.chunker(path, max_tokens=max_tokens, overlap=overlap)
    count = streamtok.encoder(path, fields="length", truncation=False, padding=False)

    def fits(text):
        return count({"text": text})["length"] <= max_tokens

    faults, total = Counter(), 0
    for text in texts:
        cuts = chunk({"text": [text]})["end"][:-1]
        faults.update(find_faults(text, cuts, fits))
        total += len(cuts)
    shares = ", ".join(f"{faults[name] / max(total, 1):.2%} {name}" for name in names)
    return f"{total:,} cuts: {shares}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--models", default="gpt2,llama3_1,bert-base-uncased")
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--overlap", type=int, default=0)
    options = parser.parse_args()
    for suffix, *kind in ((".md", markdown_faults, MARKDOWN), (".py", python_faults, PYTHON)):
        texts = texts_in(options.folders, suffix)
        for model in options.models.split(","):
            result = measure(model, texts, *kind, options.max_tokens, options.overlap)
            print(f"{len(texts)} {suffix} files, {model}, {result}", flush=True)


if __name__ == "__main__":
    main()
