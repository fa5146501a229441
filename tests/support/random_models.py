"""Random small models, as JSON, whose vocabularies fit given words."""

from itertools import pairwise

from tokenizers.pre_tokenizers import ByteLevel

from support.random_stages import chance

UNK = "<unk>"


def _characters(rng, words, complete=False):
    share = 1 if complete else rng.choice([1, 1, 0.9, 0.6])
    return [char for char in sorted(set("".join(words))) if chance(rng, share)]


def _byte_tokens(rng):
    share = rng.choice([1, 1, 1, 0.9])
    return [f"<0x{byte:02X}>" for byte in range(256) if chance(rng, share)]


def _vocab(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    if chance(rng, 0.3):
        rng.shuffle(tokens)
    return {token: id for id, token in enumerate(tokens)}


def _stays_in_word(token):
    """SentencePiece's rule: a space comes only first in a token, or among other spaces."""
    return "▁" not in token[1:] or set(token) == {"▁"}


def _substrings(rng, words, count):
    for word in rng.choices(words, k=count):
        start = rng.choice([0, rng.randrange(len(word))])
        yield word[start : start + rng.choice([2, 2, 3, 4, 6, 20])]


def _learn_merges(rng, rows, tokens, prefix, allowed):
    """Merge random neighbours in rows of symbols, and add the products to `tokens`."""
    merges = []
    for _ in range(rng.choice([0, 5, 30, 30, 100])):
        row = rng.choice(rows)
        if len(row) < 2:
            continue
        left, right = rng.choice(list(pairwise(row)))
        product = left + right.removeprefix(prefix)
        if left in tokens and right in tokens and right.startswith(prefix) and allowed(product):
            merges.append([left, right])
            tokens[product] = None
            for symbols in rows:
                at = 0
                while left in symbols[at:-1]:
                    at = symbols.index(left, at) + 1
                    if symbols[at] == right:
                        symbols[at - 1 : at + 1] = [product]
    return merges


def _disorder(rng, merges, tokens, prefix):
    """Add other ways to the same tokens, repeat some merges, and move some out of order."""
    for token in tokens if chance(rng) else ():
        halves = ([token[:cut], prefix + token[cut:]] for cut in range(1, len(token)))
        for pair in halves:
            if pair[0] in tokens and pair[1] in tokens and pair not in merges:
                merges.insert(rng.randint(len(merges) // 2, len(merges)), pair)
    for _ in range(rng.choice([0, 1, 3, 40]) if merges else 0):
        index = rng.randrange(len(merges))
        merge = merges[index] if chance(rng, 0.2) else merges.pop(index)
        merges.insert(rng.randint(0, len(merges)), merge)


def random_bpe(rng, words, style=None):
    """`style` is "bytes" for the whole byte alphabet, or "sentencepiece" for one like Llama 2."""
    affixed = 0.3 if style is None else 0.04
    prefix = rng.choice(["##", "▁", "a"]) if chance(rng, affixed) else ""
    suffix = rng.choice(["</w>", "▁", "a"]) if chance(rng, affixed) else ""
    byte_fallback = chance(rng, {"sentencepiece": 0.8, "bytes": 0.05, None: 0.25}[style])

    chars = _characters(rng, words, complete=style == "bytes")
    chars += sorted(ByteLevel.alphabet()) if style == "bytes" else []
    forms = [a + char + b for char in chars for a in ("", prefix) for b in ("", suffix)]
    tokens = dict.fromkeys([UNK] * chance(rng, 0.97) + forms)
    tokens |= dict.fromkeys(_byte_tokens(rng) if byte_fallback else ())

    def symbols(word):
        row = [word[0], *(prefix + char for char in word[1:])]
        row[-1] += suffix
        if not merges_unknowns:
            return row
        in_bytes = [f"<0x{byte:02X}>" for byte in word[0].encode()] if byte_fallback else [UNK]
        return row if row[0] in tokens else in_bytes + row[1:]

    merges_unknowns = chance(rng, 0.1)
    allowed = _stays_in_word if style == "sentencepiece" and chance(rng, 0.8) else bool
    merges = _learn_merges(rng, [symbols(word[:60]) for word in words], tokens, prefix, allowed)
    if chance(rng, 0.4):
        _disorder(rng, merges, tokens, prefix)
    unreachable = filter(allowed, [*rng.choices(words, k=3), *_substrings(rng, words, 3)])
    return {
        "type": "BPE",
        "vocab": _vocab(rng, [*tokens, *unreachable]),
        "merges": merges,
        "unk_token": UNK if chance(rng, 0.2 if style == "bytes" else 0.75) else None,
        "continuing_subword_prefix": prefix or rng.choice([None, ""]),
        "end_of_word_suffix": suffix or rng.choice([None, ""]),
        "fuse_unk": chance(rng),
        "byte_fallback": byte_fallback,
        "ignore_merges": chance(rng, 0.25),
    }


def random_word_piece(rng, words):
    prefix = rng.choice(["##", "##", "##", "", "▁", "a"])
    pieces = [*_characters(rng, words), *_substrings(rng, words, 30)]
    forms = [form for piece in pieces for form in (piece, prefix + piece) if chance(rng, 0.9)]
    return {
        "type": "WordPiece",
        "vocab": _vocab(rng, [UNK] * chance(rng, 0.97) + forms),
        "unk_token": UNK,
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": rng.choice([100, 100, 8, 3]),
    }


def random_word_level(rng, words):
    known = [word for word in words if chance(rng, 0.7)]
    vocab = _vocab(rng, [UNK] * chance(rng, 0.95) + known)
    return {"type": "WordLevel", "vocab": vocab, "unk_token": UNK}


def random_unigram(rng, words):
    byte_fallback = chance(rng, 0.3)
    allowed = _stays_in_word if chance(rng, 0.7) else bool
    pieces = [*_characters(rng, words), *filter(allowed, _substrings(rng, words, 40))]
    pieces += _byte_tokens(rng) if byte_fallback else []
    # Whole scores make ties. Tenths make near-ties, which the order of additions decides.
    digits = rng.choice([0, 1, 6])
    vocab = [[UNK, 0.0], *([piece, round(rng.uniform(-6, -1), digits)] for piece in pieces)]
    unk_id = rng.choice([0] * 18 + [None, len(vocab) - 1])
    return {"type": "Unigram", "vocab": vocab, "unk_id": unk_id, "byte_fallback": byte_fallback}


def random_model(rng, words):
    makers = [random_bpe, random_bpe, random_unigram, random_word_piece, random_word_level]
    return rng.choice(makers)(rng, words)
