"""One peer's training of the merges that train.py times. Each imports only what it needs.

python benchmarks/train_peers.py PEER MERGES OUTPUT INPUT...
"""

import os
import sys

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SPECIALS = ["<|endoftext|>"]


def batches(paths):
    import pyarrow.parquet as pq

    for path in paths:
        for batch in pq.ParquetFile(path).iter_batches(1000, columns=["text"]):
            yield batch["text"].to_pylist()


def train_gigabpe(merges, output, paths):
    import gigabpe

    threads = len(os.sched_getaffinity(0))
    options = {"special_tokens": SPECIALS, "pretokenizer": "bytelevel", "threads": threads}
    gigabpe.train_tokenizer(paths, len(SPECIALS) + 256 + merges, output, **options)


def train_rustbpe(merges, output, paths):
    """It has no tokenizer.json to write."""
    import rustbpe

    rows = (row for batch in batches(paths) for row in batch)
    rustbpe.Tokenizer().train_from_iterator(rows, 256 + merges, pattern=GPT2_PATTERN)


def train_tokenizers(merges, output, paths):
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=len(SPECIALS) + 256 + merges,
        special_tokens=SPECIALS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(batches(paths), trainer)
    tokenizer.save(output)


def train_gigatoken(merges, output, paths):
    """It has no tokenizer.json to write."""
    import gigatoken

    gigatoken.train_bpe(gigatoken.ParquetFileSource(paths), len(SPECIALS) + 256 + merges, SPECIALS)


def train_sentencepiece(merges, output, paths):
    options = {"byte_fallback": True, "normalization_rule_name": "identity"}
    run_sentencepiece("bpe", len(SPECIALS) + 256 + merges, output, paths, **options)


def train_sentencepiece_unigram(pieces, output, paths):
    """By default it would leave out long lines and rare characters, which streamtok keeps."""
    options = {"max_sentence_length": 1 << 30, "character_coverage": 1.0}
    run_sentencepiece("unigram", pieces, output, paths, **options)


def run_sentencepiece(model_type, vocab_size, output, paths, **options):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=paths,
        model_prefix=output,
        model_type=model_type,
        vocab_size=vocab_size,
        num_threads=len(os.sched_getaffinity(0)),
        **options,
    )


PEERS = {
    "gigabpe": train_gigabpe,
    "gigatoken": train_gigatoken,
    "rustbpe": train_rustbpe,
    "SentencePiece": train_sentencepiece,
    "SentencePiece-Unigram": train_sentencepiece_unigram,
    "tokenizers": train_tokenizers,
}

if __name__ == "__main__":
    peer, merges, output, *paths = sys.argv[1:]
    PEERS[peer](int(merges), output, paths)
