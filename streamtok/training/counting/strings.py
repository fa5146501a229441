"""Counts the words of Python strings, as `Tokenizer.train` takes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...engine.interface import Request, Texts, TextStages, texts_of
from ...engine.select import select_engine
from ...engine.threads import most_threads
from ...models import WordLevel
from ..progress import Progress
from .corpus import WordCorpus
from .counter import WordCounter
from .counts import WordCounts
from .runs import SortedRun
from .words import Words

_BATCH_CHARS = 1 << 20
COUNTING = "Count words"


def count_strings(
    pipeline: TextStages, texts: Iterable[str | list[str]], memory: int, progress: Progress
) -> WordCorpus:
    """Count the words of the texts as `pipeline` splits them. Added tokens count as words too."""
    counter = WordCounter(pipeline, memory)
    added = _AddedTokenCounter(pipeline)
    rows = 0
    for batch in batches_of(texts):
        counter.feed(batch)
        added.feed(batch)
        rows += len(batch.starts) - 1
        progress(COUNTING, rows, None)
    progress(COUNTING, rows, rows)
    threads = most_threads()
    corpus = WordCorpus(counter.total(), counter.byte_level, memory, threads)
    return WordCorpus(added.along_with(corpus), False, memory, threads) if added.counts else corpus


class _AddedTokenCounter:
    """Counts the added tokens in texts, each spelled as it stands there.

    `tokenizers` counts them as words when it trains.
    """

    def __init__(self, pipeline: TextStages) -> None:
        """Make an engine that finds the tokenizer's added tokens, if it has any."""
        self.counts: Counter[str] = Counter()
        # With this model each stretch between added tokens is one token, of an id of its own.
        self._other = max((token.id for token in pipeline.added), default=0) + 1
        finder = replace(pipeline, pre_tokenizer=None, model=WordLevel({"": self._other}, ""))
        self._engine = select_engine(finder) if pipeline.added else None

    def feed(self, texts: Texts) -> None:
        """Count, in `counts`, each added token that occurs in a batch of texts."""
        if self._engine:
            tokens = self._engine.encode(texts, Request(spellings=True))
            found = tokens.spellings.items()
            self.counts.update(word for at, word in found if tokens.ids[at] != self._other)

    def along_with(self, corpus: WordCorpus) -> SortedRun:
        """Return the counts of the added tokens together with the corpus's words.

        All are in UTF-8, even for a byte-level corpus, since added tokens bypass ByteLevel.
        """
        counts = WordCounts(corpus.memory // 3)
        counts.add(Words.of_bytes([word.encode() for word in self.counts], self.counts.values()))
        for words in corpus.everything():
            counts.add(words.utf8())
        return counts.total()


def rows_of(items: Iterable[str | list[str]]) -> Iterator[str]:
    """Yield each string of items that are strings or lists of strings, or raise `TypeError`."""
    for item in items:
        several = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping)
        for text in item if several else [item]:
            if not isinstance(text, str):
                raise TypeError(
                    f"training takes str or lists of str, and was given {type(text).__name__}"
                )
            yield text


def batches_of(items: Iterable[str | list[str]]) -> Iterator[Texts]:
    """Yield the strings among the items as UTF-8 batches of about a million characters."""
    rows: list[bytes] = []
    size = 0
    for text in rows_of(items):
        rows.append(text.encode())
        size += len(text) + 16
        if size >= _BATCH_CHARS:
            yield texts_of(rows)
            rows, size = [], 0
    yield texts_of(rows)
