"""A plain version of decontamination, and texts for its tests."""

import json
import re
import unicodedata

import streamtok

QUESTION = (
    "If a ferry leaves the pier at six and takes forty minutes, when does it reach the island?"
)
OTHER = "Name the largest moon of the planet that lies between Jupiter and Uranus in our system."
UNSPACED = "\u0e01-\u0e30\u3041-\u30fa\u30fc"  # Thai and kana
IDEOGRAPHS = "\u4e00-\u9fff"
WORD = re.compile(f"[{UNSPACED}{IDEOGRAPHS}]|[^\\W_{UNSPACED}{IDEOGRAPHS}]+")


def plain_words(text):
    """Return each normalized word with its start and end, by Python's own Unicode tables."""
    parts = [
        (part, at)
        for at, char in enumerate(text)
        for part in unicodedata.normalize("NFKD", char).casefold()
        if unicodedata.category(part) not in ("Mn", "Cf")
    ]
    found = WORD.finditer("".join(part for part, _ in parts))
    return [(word[0], parts[word.start()][1], parts[word.end() - 1][1] + 1) for word in found]


def plain_overlaps(text, items, length):
    """Return the characters of a text that overlap any item, and the numbers of those items."""

    def size(words):
        return sum(0.5 if re.match(f"[{UNSPACED}]", word) else 1 for word in words)

    own = plain_words(text or "")
    words, covered, found = [word for word, _, _ in own], set(), set()
    for number, item in enumerate([word for word, _, _ in plain_words(each)] for each in items):
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                run = words[start:end]
                if not any(item[at : at + len(run)] == run for at in range(len(item))):
                    break
                is_whole = run == item and (size(run) >= min(5, length) or run == words)
                if (is_whole and size(run) < length) or size(run) >= length > size(run[1:]):
                    covered.update(range(own[start][1], own[end - 1][2]))
                    found.add(number)
    return covered, found


def write_benchmark(path, items, column="text"):
    path.write_text("".join(json.dumps({column: item}) + "\n" for item in items))
    return path


def step_for(folder, items=(QUESTION,), **options):
    return streamtok.decontaminator(write_benchmark(folder / "test.jsonl", items), **options)


def joined(rows):
    return [value for row in rows for value in row]


def masked_text(tokenizer, ids, labels):
    """Return the text of the tokens that are not learned, and check that the others' are ids."""
    pairs = list(zip(ids, labels, strict=True))
    assert all(label in (id, -100) for id, label in pairs)
    return tokenizer.decode([id for id, label in pairs if label == -100], skip_special_tokens=False)
