"""Random normalizers and pre-tokenizers, as JSON."""

import unicodedata

from support.charsmap import precompiled
from support.random_text import FRAGMENTS

BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
FORMS = ["NFC", "NFD", "NFKC", "NFKD"]

_CLASSES = r"""
    \s \S \w \W \d . \x20 \n \p{L} \p{N} \p{M} \p{P} \p{Lu} \p{Ll} \p{Han} [\r\n] [a-z]
    [^\s\p{L}\p{N}] [^\r\n\p{L}\p{N}] [\p{L}\p{M}] [\p{P}\p{S}] [^\S\n] [\r\n/]
"""
_REPEATS = ["", "", "", "+", "+", "+", "*", "?", "{2}", "{1,3}", "{2,}", "+?", "++", "?+"]
_CONDITIONS = r"""
    ^ $ \A \z \Z \b \B (?!\S) (?=\s) (?=\p{L}) (?<=\s) (?<!\d) (?<=\p{Ll})(?=\p{Lu})
    (?=\s\S) (?!\w\w) (?=\p{L}+\s) (?=(?:\w\w)*\b)
"""
# The alternatives that the patterns of published tokenizers are made of, in their usual order.
_ALTERNATIVES = [
    ["'s|'t|'re|'ll", "(?i:'s|'t|'re|'ll)", "'(?i:[st]|ll|re)"],
    [
        r" ?\p{L}+",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        r"[^\r\n\p{L}\p{N}]?+\p{L}++",
        r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+",
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lo}\p{M}]*[\p{Ll}\p{Lo}\p{M}]+(?i:'s|'t)?"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lo}\p{M}]+[\p{Ll}\p{Lo}\p{M}]*(?i:'s|'t)?",
    ],
    [r" ?\p{N}+", r"\p{N}{1,3}", r"\p{N}", r"\p{N}{1,3}+", r"\p{N}{1,3}(?=(?:\p{N}{3})*\b)"],
    [r" ?[^\s\p{L}\p{N}]+", r" ?[^\s\p{L}\p{N}]+[\r\n]*", r" ?[^\s\p{L}\p{N}]+[\r\n/]*"],
    [r"\s*[\r\n]+", r"\s*[\r\n]", r"\s+$"],
    [r"\s+(?!\S)"],
    [r"\s+", r"\s"],
]


def chance(rng, probability=0.5):
    return rng.random() < probability


def _term(rng, alphabet):
    if chance(rng, 0.12):
        return rng.choice(_CONDITIONS.split())
    if chance(rng, 0.6):
        return rng.choice(_CLASSES.split()) + rng.choice(_REPEATS)
    words = ["".join(f"\\x{{{ord(c):x}}}" for c in rng.choice(alphabet)) for _ in range(2)]
    group = rng.choice(["(?:{})", "(?:{}|{})", "({}|{})"]).format(*words)
    return group + rng.choice(_REPEATS)


def random_pattern(rng, alphabet):
    if chance(rng, 0.35):
        return {"String": "".join(rng.choices(alphabet, k=rng.choice([0, *[1] * 12, 2, 2, 3])))}
    alternatives = [
        "".join(_term(rng, alphabet) for _ in range(rng.randint(1, 3)))
        for _ in range(rng.randint(1, 3))
    ]
    return {"Regex": "|".join(alternatives)}


def word_pattern(rng):
    """A pattern like those of published byte-level tokenizers."""
    return {"Regex": "|".join(rng.choice(group) for group in _ALTERNATIVES if chance(rng, 0.9))}


def random_precompiled(rng, alphabet):
    """A part of SentencePiece's usual table, sometimes with arbitrary entries as well."""
    keys = {*"".join(FRAGMENTS), "e\u0301", "a\u0323", "=\u0338", "ｶﾞ", "\u1100\u1161"} - {"\0"}
    table = {key: unicodedata.normalize("NFKC", key) for key in sorted(keys)}
    table |= dict.fromkeys("\x01\x0b\x1c\x7f", "") | dict.fromkeys("\t\n\r\u200b\u200d▁\ufffd", " ")
    table = {key: value for key, value in table.items() if key != value}
    for _ in range(rng.choice([0, 0, 2, 5])):
        key = rng.choice(alphabet) + rng.choice(["", "", "\u0301", "\n", "a"])
        value = "".join(rng.choices(alphabet, k=rng.randint(0, 2)))
        if "\0" not in key + value:
            table[key] = value
    return precompiled(table)


def replace(pattern, content):
    return {"type": "Replace", "pattern": pattern, "content": content}


def strip(rng):
    return {"type": "Strip", "strip_left": chance(rng), "strip_right": chance(rng)}


def bert_normalizer(rng):
    flags = {name: chance(rng, 0.7) for name in ("clean_text", "handle_chinese_chars", "lowercase")}
    return {"type": "BertNormalizer", **flags, "strip_accents": rng.choice([None, False, True])}


def random_normalizer(rng, alphabet):
    content = rng.choice(
        ["", " ", "▁", "▁", rng.choice(alphabet), "".join(rng.sample(alphabet, 2))]
    )
    makers = [
        lambda: {"type": rng.choice(FORMS)},
        lambda: {"type": rng.choice(FORMS)},
        lambda: {"type": rng.choice(["Lowercase", "StripAccents", "Nmt"])},
        lambda: {"type": rng.choice(["Lowercase", "StripAccents", "ByteLevel"])},
        lambda: {"type": "Prepend", "prepend": content if chance(rng) else "▁"},
        lambda: replace(random_pattern(rng, alphabet), content),
        lambda: replace(
            rng.choice([{"String": " "}, {"Regex": " {2,}"}, {"Regex": r"\s+"}]), content
        ),
        lambda: strip(rng),
        lambda: bert_normalizer(rng),
        lambda: random_precompiled(rng, alphabet),
    ]
    return rng.choice(makers)()


def split(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def byte_level(add_prefix_space, use_regex):
    flags = {"add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **flags}


def metaspace(rng, replacement="▁"):
    scheme = rng.choice(["always", "always", "first", "first", "never"])
    options = {"replacement": replacement, "prepend_scheme": scheme, "split": chance(rng, 0.6)}
    return {"type": "Metaspace", **options}


def random_pre_tokenizer(rng, alphabet):
    char = rng.choice(alphabet)[0]
    plain = ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]
    makers = [
        lambda: {"type": rng.choice(plain)},
        lambda: {"type": rng.choice(plain)},
        lambda: {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
        lambda: {"type": "Digits", "individual_digits": chance(rng)},
        lambda: {"type": "CharDelimiterSplit", "delimiter": char},
        lambda: {"type": "FixedLength", "length": rng.randint(1, 6)},
        lambda: split(random_pattern(rng, alphabet), rng.choice(BEHAVIORS), chance(rng, 0.3)),
        lambda: split(random_pattern(rng, alphabet), rng.choice(BEHAVIORS), chance(rng, 0.3)),
        lambda: split(word_pattern(rng), rng.choice(BEHAVIORS), chance(rng, 0.3)),
        lambda: byte_level(chance(rng), chance(rng)),
        lambda: metaspace(rng, rng.choice(["▁", "▁", " ", char])),
    ]
    return rng.choice(makers)()


def chained(key, stages):
    """The JSON of no stage, one stage or a Sequence, whose list is called `key`."""
    if len(stages) > 1:
        return {"type": "Sequence", key: stages}
    return stages[0] if stages else None
