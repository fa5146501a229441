"""Times `streamtok.chunker` beside semantic-text-splitter and chonkie, for chunks of 256 tokens.

    python benchmarks/chunker.py [--models A,B] [--megabytes N]

Each figure is MB of UTF-8 per CPU second, on text that the chunker has not seen, with its tokenizer
loaded before the clock starts. chonkie's RecursiveChunker counts with tokie, its own default. Then
`tokenizers` encodes a sample of the chunks, to find how many are too long.
"""

import argparse
import os
import tempfile
import time
from functools import cache
from pathlib import Path

import material
import pyarrow as pa

MAX_TOKENS = 256
MODELS = "gpt2" if material.QUICK else "gpt2,bert-base-uncased"
# semantic-text-splitter gets every n-th of the texts, since it is so much slower.
SLOW_EVERY = 10


def with_streamtok(path):
    import streamtok

    chunk = streamtok.chunker(path, max_tokens=MAX_TOKENS)
    return lambda texts: chunk(pa.table({"text": texts}))["text"].to_pylist()


def with_semantic_text_splitter(path):
    from semantic_text_splitter import TextSplitter

    splitter = TextSplitter.from_huggingface_tokenizer_file(str(path), MAX_TOKENS)
    return lambda texts: [chunk for text in texts for chunk in splitter.chunks(text)]


def with_chonkie(path):
    import chonkie
    import tokie

    chunker = chonkie.RecursiveChunker(tokie.Tokenizer.from_json(str(path)), MAX_TOKENS)
    return lambda texts: [chunk.text for text in texts for chunk in chunker.chunk(text)]


CONTENDERS = {
    "streamtok": with_streamtok,
    "chonkie": with_chonkie,
    "semantic-text-splitter": with_semantic_text_splitter,
}


def texts_of(kind, megabytes):
    """Documents taken evenly from the whole corpus of this kind."""
    column = pa.concat_tables(material.row_groups(kind))["text"]
    return column.to_pylist()[:: max(round(column.nbytes / megabytes / 1e6), 1)]


@cache
def reference(path):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def measure(name, path, texts):
    if name == "semantic-text-splitter":
        texts = texts[::SLOW_EVERY]
    chunk = CONTENDERS[name](path)
    chunk(["Warm up. " * 200])
    start = time.process_time()
    chunks = chunk(texts)
    speed = sum(len(text.encode()) for text in texts) / 1e6 / (time.process_time() - start)
    sample = reference(path).encode_batch_fast(chunks[:: len(chunks) // 300 + 1])
    too_long = sum(len(encoding) > MAX_TOKENS for encoding in sample) / len(sample)
    if name == "streamtok" and (too_long or "".join(chunks) != "".join(texts)):
        raise SystemExit("streamtok's chunks are wrong")
    return f"{speed:.1f}" + (f" ({too_long:.1%} too long)" if too_long else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--megabytes", type=float, default=0.3 if material.QUICK else 3)
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    corpora = {kind: texts_of(kind, options.megabytes) for kind in material.KINDS}
    print(f"| Tokenizer | Text | {' | '.join(CONTENDERS)} |\n|---|---|{'--:|' * len(CONTENDERS)}")
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models.split(","):
            path = material.unpack_model(model, Path(folder))
            for kind, texts in corpora.items():
                cells = " | ".join(measure(name, path, texts) for name in CONTENDERS)
                print(f"| {model} | {material.KINDS[kind]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
