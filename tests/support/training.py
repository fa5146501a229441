"""Trains the same way with streamtok and with the reference."""

import json
import random

import tokenizers

import streamtok


def trained(library, kind, texts, *, split="Whitespace", added=(), model=None, **options):
    """Train a `kind` of model with `library`, which is streamtok or tokenizers."""
    models = {"Bpe": "BPE"}
    tokenizer = library.Tokenizer(getattr(library.models, models.get(kind, kind))(**model or {}))
    if split:
        tokenizer.pre_tokenizer = getattr(library.pre_tokenizers, split)()
    tokenizer.add_tokens([library.AddedToken(content, **flags) for content, flags in added])
    trainer = getattr(library.trainers, f"{kind}Trainer")(show_progress=False, **options)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def trained_by_both(*arguments, **options):
    return [trained(library, *arguments, **options) for library in (streamtok, tokenizers)]


def as_json(tokenizer):
    return json.loads(tokenizer.to_str())


def built(texts, vocab_size, **options):
    trainer = streamtok.StreamingBpeTrainer(**options)
    trainer.feed({"text": texts})
    return trainer.build(vocab_size)


def token_count(tokenizer, texts):
    return sum(len(encoding.ids) for encoding in tokenizer.encode_batch(texts))


def assert_reference_agrees(tokenizer, texts):
    """The saved file loads in the reference, and gives the same ids there."""
    theirs = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    assert theirs.get_vocab() == tokenizer.get_vocab()
    for text in texts:
        assert tokenizer.encode(text).ids == theirs.encode(text).ids


def made_up_texts(rows, seed=0, letters="etaoinshrdlu", words=40):
    """Rows in which a few words are frequent and most are rare."""
    rng = random.Random(seed)

    def word():
        length = min(int(rng.paretovariate(0.9)) + 1, 9)
        return "".join(rng.choices(letters, range(len(letters), 0, -1), k=length))

    return [" ".join(word() for _ in range(words)) for _ in range(rows)]
