"""A small tokenizer with every kind of token, and the reference's answers as columns."""

from functools import cache

import tokenizers

SPECIALS = ["<s>", "</s>", "<pad>"]
TEXTS = [
    "The rain in the hills  fell on the old tin roof.",
    "",
    " naïve café 🤗 <mask> ends</s>",
    None,
    "در باغ \u3000<mask>\u3000 باران\n\n",
    "one",
]
FIELDS = {
    "input_ids": "ids",
    "offset_mapping": "offsets",
    "attention_mask": "attention_mask",
    "token_type_ids": "type_ids",
    "special_tokens_mask": "special_tokens_mask",
    "word_ids": "word_ids",
    "tokens": "tokens",
}


@cache
def _small_json():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=310,
        special_tokens=SPECIALS,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*filter(None, TEXTS), "a    b    c    d"], trainer)
    mask = tokenizers.AddedToken("<mask>", lstrip=True, rstrip=True, special=True)
    tokenizer.add_special_tokens([mask])
    return tokenizer.to_str()


def small_reference():
    """Byte-level BPE with no post-processor, and `SPECIALS` as the ids 0, 1 and 2."""
    return tokenizers.Tokenizer.from_str(_small_json())


def as_reference(reference):
    """The options that make an encoder answer as this tokenizer does, stored settings included."""
    options = {"exact_offsets": False, "bos": "none", "truncation": False, "padding": False}
    if pad := reference.padding:
        options["padding"] = "longest" if pad["length"] is None else "max_length"
        options["pad_to_multiple_of"] = pad["pad_to_multiple_of"]
    if cut := reference.truncation:
        options |= {"truncation": cut["strategy"], "stride": cut["stride"]}
    return options


def expected(reference, texts, pairs=None, fields=("input_ids", "offset_mapping"), **options):
    """What an encoder must answer for a dict of lists."""
    inputs = texts if pairs is None else list(zip(texts, pairs, strict=True))
    present = [
        row
        for row, text in enumerate(texts)
        if text is not None and (not pairs or pairs[row] is not None)
    ]
    encodings = reference.encode_batch([inputs[row] for row in present], **options)
    by_row = dict(zip(present, encodings, strict=True))
    columns = {name: [] for name in fields}
    for row in range(len(texts)):
        windows = [by_row.get(row)]
        if row in by_row and "overflow_to_sample_mapping" in fields:
            windows += by_row[row].overflowing
        for window in windows:
            for name in fields:
                columns[name].append(_field(window, name, row))
    return columns


def _field(encoding, name, row):
    if name == "overflow_to_sample_mapping":
        return row
    if encoding is None:
        return None
    if name == "length":
        return len(encoding)
    values = getattr(encoding, FIELDS.get(name, name))
    return [list(span) for span in values] if name == "offset_mapping" else values
