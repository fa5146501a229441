"""Random decoders and tokens, in both implementations."""

import json

import tokenizers

TOKENS = [
    *("a", "b", "aa", "é", "", " ", " a ", "▁", "▁a", "▁▁", "a▁b", "##", "##a", "####b", "a</w>"),
    *("</w>", ".", "'", "' ", "n't", "'s", "do not", " , ", "|", "<pad>", "a|<pad>", "\ufffd"),
    *("Ġ", "Ġa", "Ã", "©", "â", "Ĥ", "¬", "ð", "Ł", "í", "ł", "Ġ日", "x" * 14, "▁" + "y" * 20),
    *("<0x61>", "<0x20>", "<0xC3>", "<0xa9>", "<0xE2>", "<0x96>", "<0x81>", "<0xFF>", "<0x+A>"),
    *("▁<0x61>", "<0xZZ>", "<0X61>"),
]

_TOKENWISE = [
    {"type": "WordPiece", "prefix": "##", "cleanup": True},
    {"type": "WordPiece", "prefix": "", "cleanup": False},
    {"type": "BPEDecoder", "suffix": "</w>"},
    {"type": "BPEDecoder", "suffix": ""},
    {"type": "Replace", "pattern": {"Regex": r"a*|\s+"}, "content": r"\0"},
    {"type": "Replace", "pattern": {"String": ""}, "content": "-"},
]
_EDITS = [
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": True},
    {"type": "Metaspace", "replacement": "\ufffd", "prepend_scheme": "first", "split": False},
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "Replace", "pattern": {"String": "aa"}, "content": "é"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    {"type": "Strip", "content": "▁", "start": 2, "stop": 0},
]
_GATHERING = [
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False},
]
_CTC = [
    {"type": "CTC", "pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": cleanup}
    for cleanup in (True, False)
]
DECODERS = _TOKENWISE + _EDITS + _GATHERING + _CTC


def random_chain(rng, extra=()):
    choices = [*DECODERS, *_EDITS, *_GATHERING * 3, *extra]
    return {"type": "Sequence", "decoders": rng.choices(choices, k=rng.randrange(5))}


def random_ids(rng):
    """Indices into `TOKENS`, often with runs of bytes that do or do not make a character."""
    runs = [["<0xC3>", "<0xa9>"], ["<0xE2>", "<0x96>", "<0x81>"], ["Ã", "©"], ["â", "Ĥ", "¬"]]
    ids = []
    for _ in range(rng.randrange(6)):
        ids += map(TOKENS.index, rng.choice(runs) if rng.random() < 0.3 else [rng.choice(TOKENS)])
    return ids


def reference_tokenizer(decoder):
    vocab = {token: id for id, token in enumerate(TOKENS)}
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": "a"}
    return tokenizers.Tokenizer.from_str(json.dumps({"decoder": decoder, "model": model}))
