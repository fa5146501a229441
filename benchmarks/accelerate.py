"""Times `tokenizer(texts, truncation=True)` of `transformers`, before and after `accelerate`.

    python benchmarks/accelerate.py [--models A,B] [--megabytes N]

Batches have 1,000 English documents or lines, cut at 512 tokens. Each figure is CPU time over text
that the tokenizer has not seen, garbage collection included. The answers are compared.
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


def batches(unit, megabytes):
    documents = (
        text for group in material.row_groups("en-00") for text in group["text"].to_pylist()
    )
    if unit == "lines":
        documents = (line for text in documents for line in text.splitlines() if line)
    texts, size = [], 0
    for text in documents:
        if (size := size + len(text.encode())) > megabytes * 1e6:
            break
        texts.append(text)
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
    for texts in work:
        start = time.process_time()
        answer = dict(tokenizer(texts, truncation=True))
        seconds += time.process_time() - start
        digest.update(json.dumps(answer).encode())
        del answer
    return seconds, digest.digest()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--megabytes", type=float, default=0.3 if material.QUICK else 2)
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its threads would only add to its CPU time
    work = {unit: batches(unit, options.megabytes) for unit in ("documents", "lines")}
    print("| Tokenizer | Texts | Before, MB/s | After, MB/s | Ratio |\n|---|---|--:|--:|--:|")
    for model in options.models.split(","):
        for unit, texts in work.items():
            before, after = (options.megabytes / seconds for seconds in measure(model, texts))
            print(f"| {model} | {unit} | {before:.1f} | {after:.0f} | {after / before:.1f}× |")


if __name__ == "__main__":
    main()
