"""Small vocabularies of each kind, written as the files of a model's folder."""

import base64
import io
import json
from functools import cache

import sentencepiece
import tokenizers

from streamtok.text.byte_alphabet import BYTE_CHARS
from streamtok.tokenizer.loaders.byte_level import TEKKEN_PATTERN
from support.material import ROOT

LINES = [line.strip() for line in (ROOT / "LICENSE").read_text().splitlines() if line.strip()]
CODE = ["def f(x):\n\n  return self.y + 12345 # It'S", "cafe\u0301 thé 你好 नमस्ते"]
SPECIALS = [
    "<s>",
    "<pad>",
    "</s>",
    "<unk>",
    "<mask>",
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "<|endoftext|>",
]
LIKE_LLAMA = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
}
PIECES = {
    "llama": LIKE_LLAMA | {"control_symbols": "[INST]"},
    "gemma": LIKE_LLAMA
    | {"add_dummy_prefix": False, "bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3}
    | {"user_defined_symbols": "<mask>,<table>"},
    "t5": {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "fairseq": {},
    "deberta": {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    | {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
}


@cache
def pieces(style):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=model,
        vocab_size=450,
        num_threads=1,
        minloglevel=2,
        **PIECES[style],
    )
    return model.getvalue()


@cache
def byte_level():
    """Its merges reach across words, so that the ids show where text was split."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    stage = tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=SPECIALS,
        initial_alphabet=stage.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(LINES + CODE * 30, trainer)
    return tokenizer


@cache
def word_piece():
    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(LINES + CODE, 400, special_tokens=SPECIALS, show_progress=False)
    return tokenizer


def tekken(size=560, specials=30, **parts):
    """Return the content of a tekken.json."""
    vocab = sorted(byte_level().get_vocab().items(), key=lambda item: item[1])
    merged = [bytes(map(BYTE_CHARS.index, token)) for token, _ in vocab[len(SPECIALS) + 256 :]]
    tokens = [*(bytes([byte]) for byte in range(256)), *merged]
    config = {
        "pattern": TEKKEN_PATTERN,
        "num_vocab_tokens": len(tokens),
        "default_vocab_size": size,
        "default_num_special_tokens": specials,
        "version": "v3",
    }
    entries = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for rank, token in enumerate(tokens)
    ]
    return {"config": config, "vocab": entries} | parts


def write_vocabulary(folder, kind, name=None):
    """`kind` is "merges", "vocab.txt" or a key of `PIECES`."""
    if kind in PIECES:
        usual = {"t5": "spiece", "fairseq": "sentencepiece.bpe", "deberta": "spm"}
        (folder / (name or f"{usual.get(kind, 'tokenizer')}.model")).write_bytes(pieces(kind))
    else:
        (byte_level() if kind == "merges" else word_piece()).model.save(str(folder))


def write_json(folder, name, content):
    (folder / name).write_text(json.dumps(content))
