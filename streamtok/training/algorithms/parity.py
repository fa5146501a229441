"""Parity-aware BPE: the language that is compressed worst so far chooses the next merge."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ... import normalizers
from ...engine.interface import TextStages
from ...engine.trace import byte_level_steps, steps_of
from ...errors import InputError
from ...models import BPE
from ...text.stage import Stage
from ...text.stage.fields import unsigned
from ...tokenizer.added_token import AddedToken
from ..counting.budget import DEFAULT_MEMORY, memory_bytes
from ..counting.corpus import WordCorpus
from ..counting.counter import WordCounter
from ..counting.strings import COUNTING, batches_of, rows_of
from ..counting.words import Words
from ..progress import Progress, progress_bars
from .alphabet import Affixes, choose_alphabet, symbol_table
from .base import CHECKS, Options, flag, listed, text
from .bpe import MERGING, PROGRESS_STEP, longest_token
from .languages import Language, PairQueue, descending, turns
from .merger import GAP, Pair

TextRows = Iterable[str | list[str]]


def _number(value: Any, name: str) -> float:
    """Return `value` as a float, or raise `TypeError` about `name` if it is not a number."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} takes a number, not {type(value).__name__}")
    return float(value)


def _ratio(values: Any) -> list[float] | None:
    """Return the `ratio` argument as a list of floats, or None."""
    return None if values is None else [_number(item, "ratio") for item in listed(values, "ratio")]


def _single_characters(values: Any, name: str) -> list[str]:
    """Return the strings as a list, or raise `InputError` unless each is one character long."""
    characters = [text(value, name) for value in listed(values, name)]
    if any(len(character) != 1 for character in characters):
        raise InputError(f"{name} takes strings of one character each")
    return characters


class ParityBpeTrainer(Options):
    """Learns `num_merges` merges from several languages, so that each is compressed fairly.

    The first `global_merges` are the most frequent pairs of all the text. Each later one is the
    most frequent pair of one language: that with the most tokens in its development text, or else
    that whose compression is lowest against its `ratio`, or else that with the most tokens.

    With the `variant` "window", a language waits while it has had more than `alpha` times an even
    share of the last `window_size` turns. With `total_symbols`, `num_merges` also counts the
    special tokens and the alphabet. The other options are those of `BpeTrainer`.
    """

    _checks: ClassVar = CHECKS | {
        "alpha": _number,
        "global_merges": unsigned,
        "initial_alphabet": _single_characters,
        "num_merges": unsigned,
        "total_symbols": flag,
        "window_size": unsigned,
    }

    num_merges: int
    min_frequency: int
    global_merges: int
    window_size: int
    alpha: float
    total_symbols: bool
    special_tokens: list[AddedToken]
    show_progress: bool
    limit_alphabet: int | None
    initial_alphabet: list[str]
    continuing_subword_prefix: str | None
    end_of_word_suffix: str | None
    max_token_length: int | None

    def __init__(
        self,
        num_merges: int = 32000,
        variant: str = "base",
        min_frequency: int = 0,
        ratio: Sequence[float] | None = None,
        global_merges: int = 0,
        window_size: int = 100,
        alpha: float = 2.0,
        total_symbols: bool = False,
        special_tokens: Sequence[str | AddedToken] | None = None,
        show_progress: bool = True,
        limit_alphabet: int | None = None,
        initial_alphabet: Sequence[str] | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        max_token_length: int | None = None,
    ) -> None:
        """Check and store the options. An unknown `variant` is an `InputError`."""
        if text(variant, "variant") not in ("base", "window"):
            raise InputError(f"Unknown variant {variant!r}: it must be 'base' or 'window'")
        self._variant = variant
        self._ratio = _ratio(ratio)
        super().__init__(
            num_merges=num_merges,
            min_frequency=min_frequency,
            global_merges=global_merges,
            window_size=window_size,
            alpha=alpha,
            total_symbols=total_symbols,
            special_tokens=() if special_tokens is None else special_tokens,
            show_progress=show_progress,
            limit_alphabet=limit_alphabet,
            initial_alphabet=() if initial_alphabet is None else initial_alphabet,
            continuing_subword_prefix=continuing_subword_prefix,
            end_of_word_suffix=end_of_word_suffix,
            max_token_length=max_token_length,
        )

    @property
    def variant(self) -> str:
        """How languages take turns: "base", or "window", which limits each one's recent share."""
        return self._variant

    def __setattr__(self, name: str, value: Any) -> None:
        """Check and set an option. Setting `ratio` is an `AttributeError`."""
        if name == "ratio":
            raise AttributeError("give ratio to the constructor or to train_from_iterator")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, variant={self._variant!r}, ratio={self._ratio})"

    def train_from_iterator(
        self,
        tokenizer: Any,
        train_iterators: Sequence[TextRows],
        dev_iterators: Sequence[TextRows] | None = None,
        ratio: Sequence[float] | None = None,
    ) -> None:
        """Train a BPE with default options, and give it and the special tokens to `tokenizer`.

        Each language has one iterator of texts, or of lists of texts. `dev_iterators` should say
        the same in every language; with them, no ratio applies. `ratio` replaces the trainer's.
        """
        if not hasattr(tokenizer, "_pipeline"):
            kind = f"{type(tokenizer).__module__}.{type(tokenizer).__name__}"
            raise TypeError(f"tokenizer must be a Tokenizer of streamtok, not {kind}")
        train = listed(train_iterators, "train_iterators")
        dev = [] if dev_iterators is None else listed(dev_iterators, "dev_iterators")
        ratio = self._ratio if ratio is None else _ratio(ratio)
        if not train:
            raise InputError("train_iterators must not be empty: give one for each language")
        if dev_iterators is not None and len(dev) != len(train):
            raise InputError(
                f"dev_iterators length ({len(dev)}) must match train_iterators length "
                f"({len(train)}): give one for each language"
            )
        ratio = None if dev else ratio
        self._check(len(train), ratio)
        with progress_bars(self.show_progress) as progress:
            corpora = list(_count(tokenizer._pipeline(), train + dev, progress))
            model = self._learn(corpora[: len(train)], corpora[len(train) :], ratio, progress)
        with tokenizer._changing:
            tokenizer.model = model
            tokenizer.add_special_tokens(self.special_tokens)

    def _check(self, languages: int, ratio: Sequence[float] | None) -> None:
        """Raise `RuntimeError`, as `tokenizers` does, for a bad `ratio` or window option.

        `ratio`, if given, needs a positive finite number for each of the `languages`. With the
        variant "window", `window_size` and `alpha` must be such numbers too.
        """
        if ratio is not None and len(ratio) != languages:
            raise RuntimeError(
                f"ratio length ({len(ratio)}) must match the number of languages ({languages})"
            )
        positive = {f"ratio[{number}]": value for number, value in enumerate(ratio or ())}
        if self._variant == "window":
            positive |= {"window_size": self.window_size, "alpha": self.alpha}
        for name, value in positive.items():
            if not 0 < value < math.inf:
                raise RuntimeError(f"{name} must be a positive finite number, not {value}")

    def _learn(
        self,
        train: list[WordCorpus],
        dev: list[WordCorpus],
        ratio: Sequence[float] | None,
        progress: Progress,
    ) -> BPE:
        """Learn the merges from one training corpus for each language, and return the model.

        `dev` has each language's development text, or is empty. Its lengths, or else `ratio`,
        decide whose turn it is.
        """
        affixes = Affixes.of(self)
        ids, languages, judges = self._to_symbols(train, dev, affixes)
        tokens, keys = list(ids), list(map(descending, ids))
        wanted = max(0, self.num_merges - len(ids)) if self.total_symbols else self.num_merges
        merges: dict[tuple[str, str], None] = {}
        steps = self._steps(languages, judges, keys, ratio)
        for done, (pair, queues) in zip(range(wanted), steps, strict=False):
            left, right = tokens[pair[0]], tokens[pair[1]]
            product = affixes.join(left, right)
            if product not in ids:
                ids[product] = len(tokens)
                tokens.append(product)
                keys.append(descending(product))
            merges.pop((left, right), None)  # a pair that is merged twice keeps its later rank
            merges[left, right] = None
            for language, queue in zip(languages, queues, strict=True):
                queue.update(language.merge(pair, ids[product]))
            for judge in judges:
                judge.merge(pair, ids[product])
            if done % PROGRESS_STEP == 0:
                progress(MERGING, done, wanted)
        progress(MERGING, len(merges), len(merges))
        return BPE(
            ids,
            list(merges),
            continuing_subword_prefix=self.continuing_subword_prefix,
            end_of_word_suffix=self.end_of_word_suffix,
        )

    def _to_symbols(
        self, train: list[WordCorpus], dev: list[WordCorpus], affixes: Affixes
    ) -> tuple[dict[str, int], list[Language], list[Language]]:
        """Return the initial vocabulary, and the training and development words in its ids."""
        seen, seen_in_dev = (
            affixes.tally(words for corpus in corpora for words in corpus.everything())
            for corpora in (train, dev)
        )
        everywhere: Counter[int] = seen + seen_in_dev
        first = [token.content for token in self.special_tokens]
        first += choose_alphabet(everywhere, self.initial_alphabet, self.limit_alphabet)
        ids = {token: id for id, token in enumerate(dict.fromkeys(first))}
        table = symbol_table(seen, affixes, ids)
        # Development text adds characters to the vocabulary, but not their forms with affixes.
        dev_table = symbol_table(seen_in_dev, affixes, dict(ids))
        dev_table[dev_table >= len(ids)] = GAP

        def symbols_of(corpus: WordCorpus, table: Any) -> Iterator[Words]:
            """Yield a corpus's words as token ids, by a table from symbols to ids."""
            for words in map(affixes.symbols, corpus.everything()):
                yield words._replace(symbols=table[words.symbols])

        longest = longest_token(self.max_token_length)
        languages = [
            Language((words.without(GAP) for words in symbols_of(corpus, table)), longest)
            for corpus in train
        ]
        judges = [Language(map(_whole, symbols_of(corpus, dev_table)), longest) for corpus in dev]
        return ids, languages, judges

    def _steps(
        self,
        languages: list[Language],
        judges: list[Language],
        keys: list[bytes],
        ratio: Sequence[float] | None,
    ) -> Iterator[tuple[Pair, list[PairQueue]]]:
        """Yield each pair to merge, with the queue to update for each language afterwards.

        `judges` are the development texts, whose lengths decide whose turn it is.
        """
        at_first = [language.length for language in languages]
        if self.global_merges:
            shared = PairQueue(languages, keys)
            for _ in range(self.global_merges):
                if not (pair := shared.best(self.min_frequency)):
                    return
                yield pair, [shared] * len(languages)
            del shared

        def need(number: int) -> float:
            """Return how badly a language is compressed so far. The highest chooses next."""
            if ratio:
                return -at_first[number] / languages[number].length / ratio[number]
            return (judges or languages)[number].length

        queues = [PairQueue([language], keys) for language in languages]
        active = [number for number, length in enumerate(at_first) if length or not ratio]
        share = self.alpha / len(languages) if self._variant == "window" else math.inf
        for turn in turns(active, need, max(1, self.window_size), share):
            if pair := queues[turn].best(self.min_frequency):
                yield pair, queues
            elif turn in active:
                active.remove(turn)


def _whole(words: Words) -> Words:
    """Return only the words that have no `GAP`, the symbol of a character without an id."""
    return words.where(~np.logical_or.reduceat(words.symbols == GAP, words.starts[:-1]))


def _count(
    pipeline: TextStages, sources: list[TextRows], progress: Progress
) -> Iterator[WordCorpus]:
    """Yield the word counts of each source, split as `tokenizers` does for this trainer only.

    It seeks no added tokens, strips a text that nothing splits, and lets the pre-tokenizer take
    the normalized text for the original.
    """
    normalizer, pre_tokenizer = pipeline.normalizer, pipeline.pre_tokenizer
    if pre_tokenizer is None and byte_level_steps(pipeline)[-1:] != [True]:
        steps = [] if normalizer is None else [normalizer]
        normalizer = normalizers.Sequence([*steps, normalizers.Strip()])
    elif normalizer is not None and _marks_the_start(pre_tokenizer):
        sources = [map(normalizer.normalize_str, rows_of(source)) for source in sources]
        normalizer = None
    memory = memory_bytes(DEFAULT_MEMORY)
    counter = WordCounter(TextStages((), normalizer, pre_tokenizer, BPE()), memory)
    rows = 0
    for source in sources:
        for batch in batches_of(source):
            counter.feed(batch)
            rows += len(batch.starts) - 1
            progress(COUNTING, rows, None)
        yield WordCorpus(counter.take(), counter.byte_level, memory)
    progress(COUNTING, rows, rows)


def _marks_the_start(stage: Stage | None) -> bool:
    """Whether a pre-tokenizer has a Metaspace that prepends only at the start of the text."""
    return any(getattr(step, "prepend_scheme", None) == "first" for step in steps_of(stage))
