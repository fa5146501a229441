"""Random tokenizers, each with texts that exercise it.

Most start from the stages of a published family, which the kernel can cut into chunks, and some
of those get a random stage more. The rest are random throughout.
"""

import json
import random
from functools import partial
from typing import NamedTuple

import tokenizers

from support import random_models as models
from support import random_stages as stages
from support.comparing import REFUSED, added, outcome
from support.patterns import DIGIT_GROUPS
from support.random_stages import chance
from support.random_text import random_alphabet, random_text, random_texts


class Case(NamedTuple):
    document: dict
    texts: list[str]


def _some(rng, probability, *candidates):
    return [candidate for candidate in candidates if chance(rng, probability)]


def _byte_level(rng, alphabet):
    normalizers = _some(rng, 0.3, {"type": rng.choice(["NFC", "NFC", "NFKC", "Lowercase"])})
    splitters = _some(
        rng,
        0.12,
        {"type": "Digits", "individual_digits": chance(rng)},
        {"type": "Punctuation", "behavior": "Contiguous"},
        stages.split({"Regex": rng.choice([r"\p{N}{1,3}", *DIGIT_GROUPS])}),
    )
    own_pattern = chance(rng, 0.65)
    if own_pattern:
        behavior, invert = rng.choice([("Isolated", False)] * 3 + [("Removed", True)])
        splitters.append(stages.split(stages.word_pattern(rng), behavior, invert))
    splitters.append(stages.byte_level(chance(rng, 0.25), not own_pattern and chance(rng, 0.9)))
    return normalizers, splitters, partial(models.random_bpe, style="bytes")


def _unsplit(rng, alphabet):
    model = rng.choice(
        [partial(models.random_bpe, style="sentencepiece")] * 4 + [models.random_unigram]
    )
    if chance(rng, 0.4):
        return [], [stages.metaspace(rng)], model
    normalizers = _some(rng, 0.6, {"type": "Prepend", "prepend": "▁"})
    normalizers.append(stages.replace({"String": " "}, "▁"))
    return normalizers, _some(rng, 0.2, stages.split({"String": " "}, "MergedWithPrevious")), model


def _sentencepiece(rng, alphabet):
    quotes = stages.replace({"String": "''"}, '"')
    normalizers = _some(rng, 0.15, quotes, {"type": "NFKD"}, {"type": "StripAccents"})
    normalizers.append(
        stages.random_precompiled(rng, alphabet) if chance(rng, 0.8) else {"type": "NFKC"}
    )
    squeeze = stages.replace({"Regex": " {2,}"}, rng.choice(" ▁"))
    normalizers += _some(rng, 0.4, stages.strip(rng), squeeze)
    splitters = [*_some(rng, 0.5, {"type": "WhitespaceSplit"}), stages.metaspace(rng)]
    return normalizers, splitters, models.random_unigram


def _bert(rng, alphabet):
    by_steps = _some(rng, 0.6, {"type": "NFD"}, {"type": "Lowercase"}, {"type": "StripAccents"})
    normalizers = [stages.bert_normalizer(rng)] if chance(rng, 0.6) else by_steps
    splitter = {"type": rng.choice(["BertPreTokenizer", "Whitespace", "WhitespaceSplit"])}
    return normalizers, [splitter], rng.choice([models.random_word_piece, models.random_model])


def _arbitrary(rng, alphabet):
    normalizers = [stages.random_normalizer(rng, alphabet) for _ in range(rng.randint(0, 2))]
    splitters = [stages.random_pre_tokenizer(rng, alphabet) for _ in range(rng.randint(0, 2))]
    return normalizers, splitters, models.random_model


_FAMILIES = [_byte_level, _byte_level, _unsplit, _sentencepiece, _bert, _arbitrary, _arbitrary]


def _added_tokens(rng, alphabet, normalize):
    """Where two tokens normalize alike, or one to nothing, the reference has no settled answer."""
    tokens, patterns = [], {"", REFUSED}
    for _ in range(rng.choice([0, 1, 2, 3, 6])):
        usual = rng.choice(["<s>", "</s>", "<|end|>", "<s>a", "[MASK]", "<unk>", "  ", "\n"])
        content = usual if chance(rng, 0.6) else random_text(rng, alphabet, rng.randint(1, 3))
        pattern = outcome(normalize, content)
        if content in patterns or pattern in patterns:
            continue
        patterns |= {content, pattern}
        flags = {name: chance(rng, 0.2) for name in ("single_word", "lstrip", "rstrip")}
        tokens.append(added(content, normalized=chance(rng, 0.35), special=chance(rng), **flags))
    return tokens


def random_case(seed):
    rng = random.Random(seed)
    alphabet = random_alphabet(rng)
    normalizers, splitters, make_model = rng.choice(_FAMILIES)(rng, alphabet)
    for steps, make in (
        (normalizers, stages.random_normalizer),
        (splitters, stages.random_pre_tokenizer),
    ):
        if chance(rng, 0.2):
            steps.insert(rng.randint(0, len(steps)), make(rng, alphabet))
    document = {
        "normalizer": stages.chained("normalizers", normalizers),
        "pre_tokenizer": stages.chained("pretokenizers", splitters),
        "model": {"type": "WordLevel", "vocab": {}, "unk_token": ""},
    }

    bare = tokenizers.Tokenizer.from_str(json.dumps(document))
    normalize = bare.normalizer.normalize_str if normalizers else str

    def words_of(text):
        text = normalize(text)
        return (
            [word for word, _ in bare.pre_tokenizer.pre_tokenize_str(text)] if splitters else [text]
        )

    document["added_tokens"] = _added_tokens(rng, alphabet, normalize)
    texts = random_texts(rng, alphabet + [token["content"] for token in document["added_tokens"]])
    found = (outcome(words_of, text) for text in texts)
    words = {word: None for row in found if row != REFUSED for word in row if word}
    document["model"] = make_model(rng, list(words) or ["a"])
    return Case(document, texts)


def simpler_cases(case):
    """Cases with one thing less, the largest cuts first."""
    document, texts = case

    def shorter(items):
        size = len(items)
        while size:
            yield from (items[:at] + items[at + size :] for at in range(0, len(items), size))
            size //= 2

    yield from (Case(document, fewer) for fewer in shorter(texts))
    for fewer in shorter(document["added_tokens"]):
        yield Case({**document, "added_tokens": fewer}, texts)
    for name, key in (("normalizer", "normalizers"), ("pre_tokenizer", "pretokenizers")):
        if stage := document[name]:
            for fewer in shorter(stage.get(key, [stage])):
                yield Case({**document, name: stages.chained(key, fewer)}, texts)
    for index, text in enumerate(texts):
        for part in shorter(text):
            yield Case(document, [*texts[:index], part, *texts[index + 1 :]])
    for fewer in shorter(document["model"].get("merges", [])):
        yield Case({**document, "model": {**document["model"], "merges": fewer}}, texts)
