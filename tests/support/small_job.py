"""A job small enough that a test can state its figures."""

import pyarrow as pa
import pyarrow.parquet as pq

import streamtok
from streamtok import Tokenizer, models, pre_tokenizers

HOSTILE = "</td><script>alert(1)</script>[red]\x1b[2J\u202e"
WORDS = ["<unk>", "</s>", "a", "b", HOSTILE, "unused", "spare", "left"]
TEXTS = ["a a a b", None, "a what", "", f"{HOSTILE} b a a a a a a a", "a"]


def run_small_job(folder, texts=TEXTS, **options):
    """Encode `texts` with a vocabulary of `WORDS`, and return the output folder."""
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    inputs = [folder / "first.parquet", folder / "second.parquet"]
    for path, part in zip(inputs, (texts[:3], texts[3:]), strict=True):
        pq.write_table(pa.table({"text": pa.array(part, pa.string())}), path)
    options.setdefault("eos", "none")
    streamtok.encode_files(inputs, folder / "out", tokenizer=tokenizer, workers=1, **options)
    return folder / "out"
