"""Random text over few characters, chosen so that stages treat them by their neighbours."""

THEMES = {
    "letters": [*"abcstAB", "ab", "the", "The", "abc"],
    "contractions": ["'s", "'t", "'re", "'ll", "'S", "'ſ", "'", "’", "''", "``"],
    "digits": [*"0129", "123", "4567", "²", "½", "٣", "Ⅷ"],
    "punctuation": [*".,-/_!?<>|^$", "...", "--", ".\n/", "。", "…", "´", "¨"],
    "spaces": [" ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", "\r", " \n", *"\xa0\u3000\u2003\x85"],
    "stand-ins": ["▁", "▁▁", "Ġ", "Ċ", "##", "</w>", "<0x61>", "<unk>", "\ufffd"],
    "marks": [*"\u0301\u0323\u0308\u0338\u0344\u0345\u0f73\u20dd", "é", "e\u0301", "ạ", "Å", "="],
    "cases": [*"ßİıΣςǅẞK", "ΑΣ"],
    "hangul": [*"\u1100\u1161\u11a8\u11a7가각ㄱㅏ"],
    "ideographs": [*"中文あカーｶﾞ\u3099豈\U00020000"],
    "controls": [*"\0\x01\x0b\x1c\x7f\xad\u200b\u200c\u200d\u2028\ufeff\ue000\u0378"],
    "ligatures": [*"ﬁﬃａ™㍿ﷺǆ"],
    "emoji": [*"🤗©❤\ufe0f🏽🇫🇷", "👩\u200d👧", "©\u200d"],
    "scripts": [*"жЖبي\u064e\u0600कषि\u094dกำ\u09c7\u09be"],
}
FRAGMENTS = [fragment for theme in THEMES.values() for fragment in theme]


def random_alphabet(rng):
    """Fragments to draw from. Spaces and letters are common, so that texts have words."""
    alphabet = [" "] * rng.choice([1, 3, 6]) + rng.sample(THEMES["letters"], rng.randint(2, 6))
    for theme in rng.sample(list(THEMES.values()), rng.randint(1, 5)):
        alphabet += rng.sample(theme, rng.randint(2, min(len(theme), 7)))
    return alphabet


def random_text(rng, alphabet, fragments):
    parts = []
    for _ in range(fragments):
        fragment = rng.choice(FRAGMENTS if rng.random() < 0.02 else alphabet)
        parts.append(fragment * (rng.choice([2, 3, 5, 18, 70]) if rng.random() < 0.02 else 1))
    return "".join(parts)


def random_texts(rng, alphabet):
    """Short and long texts, in which the same words come first, last and in between."""
    words = [random_text(rng, alphabet, rng.randint(1, 4)) for _ in range(8)]
    texts = [random_text(rng, alphabet, length) for length in (1, 2, 3, 5, 8, 13, 40, 150)]
    texts += [" ".join(rng.choices(words, k=length)) for length in (1, 2, 3, 4, 30)]
    texts += ["".join(rng.choices(words, k=6)), ""]
    rng.shuffle(texts)
    return texts
