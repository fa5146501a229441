"""Times `tokenizer(texts, truncation=True)` of `transformers`, before and after `accelerate`.

    python benchmarks/accelerate.py [--models A,B] [--megabytes N]

Batches have 1,000 English documents or lines, cut at 512 tokens. Single texts, of about 70 bytes or
2 kB, get a call each. Each figure is CPU time over text that the tokenizer has not seen, garbage
collection included. The answers are compared.
"""

import argparse
import copy
import gc
import hashlib
import json
import os
import time

import material

MODELS = "gpt2" if material.QUICK else "gpt2,llama3_1,llama2,bert-base-uncased"
SINGLE_LENGTHS = {"short texts": 70, "long texts": 2000}


def calls(unit, megabytes):
    """Return the argument of each call: a batch, or one text."""
    documents = (
        text for group in material.row_groups("en-00") for text in group["text"].to_pylist()
    )
    if unit in ("lines", "short texts"):
        documents = (line for text in documents for line in text.splitlines() if line)
    if length := SINGLE_LENGTHS.get(unit):
        documents = (text[:length] for text in documents if len(text) >= length)
    texts, size = [], 0
    for text in documents:
        if (size := size + len(text.encode())) > megabytes * 1e6:
            break
        texts.append(text)
    if length:
        return texts
    return [texts[start : start + 1000] for start in range(0, len(texts), 1000)]


def measure(model, work):
    """Return the seconds of the plain and of the accelerated tokenizer."""
    import tokenizers
    import transformers

    import streamtok

    backend = tokenizers.Tokenizer.from_str(material.model_text(model))
    plain = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=512)
    fast = streamtok.accelerate(copy.deepcopy(plain))
    (before, wanted), (after, got) = (timed(tokenizer, work) for tokenizer in (plain, fast))
    if got != wanted:
        raise SystemExit(f"{model}: the answers differ")
    return before, after


def timed(tokenizer, work):
    """Return the seconds, and a digest of the answers."""
    tokenizer(["warm up"] * 100, truncation=True)
    gc.collect()
    seconds, digest = 0.0, hashlib.sha256()
    # Reading the clock takes as long as encoding a short text, so single texts are timed in runs.
    run = 200 if isinstance(work[0], str) else 1
    for at in range(0, len(work), run):
        start = time.process_time()
        answers = [tokenizer(texts, truncation=True).data for texts in work[at : at + run]]
        seconds += time.process_time() - start
        digest.update(json.dumps(answers).encode())
        del answers
    return seconds, digest.digest()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--megabytes", type=float, default=0.3 if material.QUICK else 2)
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its threads would only add to its CPU time
    units = ("documents", "lines", *SINGLE_LENGTHS)
    work = {unit: calls(unit, options.megabytes) for unit in units}
    print("| Tokenizer | Texts | Before, MB/s | After, MB/s | Ratio |\n|---|---|--:|--:|--:|")
    for model in options.models.split(","):
        for unit, texts in work.items():
            flat = texts if unit in SINGLE_LENGTHS else [text for rows in texts for text in rows]
            megabytes = sum(len(text.encode()) for text in flat) / 1e6
            before, after = (megabytes / seconds for seconds in measure(model, texts))
            print(f"| {model} | {unit} | {before:.1f} | {after:.0f} | {after / before:.1f}× |")


if __name__ == "__main__":
    main()
