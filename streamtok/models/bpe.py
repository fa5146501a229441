"""Byte-pair encoding."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from heapq import heappop, heappush
from os import PathLike
from random import random
from types import NoneType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..errors import TokenizerError
from ..text.stage import Json, json_text
from ..text.stage.fields import field, ignore_options, optional_field
from ..text.stage.files import StrPath
from .base import Model, Piece
from .merges import is_header, resolve_merges, split_merge
from .vocabulary import Vocabulary, copy_vocab, read_lines, read_vocab, vocabulary_in

# An id, and the bytes of the word that it covers.
Symbol = tuple[int, int, int]


class BPE(Model):
    """Starts from a word's characters, and joins neighbours in the order of `merges`.

    `dropout` is the chance of passing over a merge. With `ignore_merges`, a word that is itself
    in `vocab` is one token. An unknown character becomes its `<0xXX>` tokens under
    `byte_fallback`, or else `unk_token`; with neither, it is dropped. `cache_capacity` has no
    effect.
    """

    _trainer = "BpeTrainer"
    _kinds: ClassVar = {
        "unk_token": (str, NoneType),
        "continuing_subword_prefix": (str, NoneType),
        "end_of_word_suffix": (str, NoneType),
        "fuse_unk": (bool,),
        "byte_fallback": (bool,),
        "ignore_merges": (bool,),
    }
    _options = ("dropout", *_kinds)

    # The start and end of each run of merges that share a rank, so that the leftmost fires first,
    # as SentencePiece's pieces of equal score do. `tokenizers` ignores it.
    _tied_merges: tuple[tuple[int, int], ...] = ()

    def __init__(
        self,
        vocab: Mapping[str, int] | StrPath | None = None,
        merges: Iterable[tuple[str, str]] | StrPath | None = None,
        cache_capacity: int | None = None,
        dropout: float | None = None,
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool | None = None,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
        **unknown: Any,
    ) -> None:
        """Take the tables from two paths, or a dict and a list, or start with empty ones.

        Raises `ValueError` if only one is given, and `TokenizerError` for a faulty merge.
        """
        ignore_options("BPE", unknown)
        self.dropout = dropout
        self.unk_token = unk_token
        self.continuing_subword_prefix = continuing_subword_prefix
        self.end_of_word_suffix = end_of_word_suffix
        self.fuse_unk = fuse_unk or False
        self.byte_fallback = byte_fallback
        self.ignore_merges = ignore_merges
        if vocab is None and merges is None:
            self._set_tables(Vocabulary({}), [])
        elif isinstance(vocab, str | PathLike) and isinstance(merges, str | PathLike):
            tokens, pairs = self.read_file(vocab, merges)
            self._set_tables(Vocabulary(tokens), pairs)
        elif vocab is None or merges is None or isinstance(merges, str | PathLike):
            raise ValueError("give both vocab and merges: two paths, or a dict and a list")
        else:
            self._set_tables(Vocabulary(copy_vocab(vocab)), list(merges))

    def _set_tables(self, vocabulary: Vocabulary, merges: list[Any]) -> None:
        """Store the vocabulary, and the merges as ids. Raises `TokenizerError` for a bad merge."""
        self._vocabulary = vocabulary
        self._merge_ids = resolve_merges(vocabulary, merges, self.continuing_subword_prefix or "")
        # The ids give the merges back, unless two tokens share one.
        self._given_merges = merges if vocabulary.shares_ids else None

    @property
    def dropout(self) -> float | None:
        """The chance of passing over a merge, or None."""
        return self._dropout

    @dropout.setter
    def dropout(self, chance: float | None) -> None:
        """Set the chance, or raise `TokenizerError` unless it is None or from 0 to 1."""
        if chance is not None and not 0 <= chance <= 1:
            raise TokenizerError(f"dropout must be from 0 to 1, not {chance}")
        self._dropout = None if chance is None else float(chance)

    @property
    def merges(self) -> list[tuple[str, str]]:
        """The pairs of tokens to join, in order."""
        if self._given_merges is not None:
            pairs = (split_merge(merge) for merge in self._given_merges if not is_header(merge))
            return [pair for pair in pairs if pair]
        left, right, _ = self._merge_ids.T.tolist()
        string = self._strings.__getitem__
        return list(zip(map(string, left), map(string, right), strict=True))

    def merge_ids(self) -> NDArray[np.int32]:
        """Return a row of (left id, right id, product id) for each merge, in order."""
        return self._merge_ids

    @staticmethod
    def read_file(vocab: StrPath, merges: StrPath) -> tuple[dict[str, int], list[tuple[str, str]]]:
        """Return a vocab.json's ids and a merges.txt's pairs, or raise `TokenizerError`."""
        tokens = read_vocab(vocab)
        pairs = []
        for number, line in enumerate(read_lines(merges), 1):
            if not line.strip(" ") or is_header(line):
                continue
            pair = split_merge(line.strip(" "))
            if pair is None:
                raise TokenizerError(
                    f"{merges}: line {number} must be two tokens with one space between them"
                )
            pairs.append(pair)
        return tokens, pairs

    @classmethod
    def from_file(cls, vocab: StrPath, merges: StrPath, **options: Any) -> "BPE":
        """Build a model from the paths of a vocab.json and a merges.txt."""
        return cls(vocab, merges, **options)

    @classmethod
    def _from_json(cls, fields: Json) -> "BPE":
        """Build the model from its JSON, whose vocab and merges the kernel may have parsed."""
        model = cls(
            dropout=optional_field(fields, "dropout", float),
            unk_token=optional_field(fields, "unk_token", str),
            continuing_subword_prefix=optional_field(fields, "continuing_subword_prefix", str),
            end_of_word_suffix=optional_field(fields, "end_of_word_suffix", str),
            fuse_unk=field(fields, "fuse_unk", bool, False),
            byte_fallback=field(fields, "byte_fallback", bool, False),
            ignore_merges=field(fields, "ignore_merges", bool, False),
        )
        if isinstance(ids := fields.get("merges"), np.ndarray):  # the kernel has read them
            model._vocabulary, model._merge_ids = fields["vocab"], ids
        else:
            model._set_tables(vocabulary_in(fields), field(fields, "merges", list))
        if ties := field(fields, "tied_merges", list, []):
            model._tied_merges = _checked_ties(ties, len(model._merge_ids))
        return model

    def to_json(self) -> Json:
        """Return the model's JSON: its options, vocabulary, merges and any tied merges."""
        return {
            "type": "BPE",
            **{name: getattr(self, name) for name in self._options},
            "vocab": self._sorted_vocab(),
            "merges": list(map(list, self.merges)),
            **({"tied_merges": list(map(list, self._tied_merges))} if self._tied_merges else {}),
        }

    def _files(self) -> dict[str, str]:
        """Return the texts of vocab.json and merges.txt, by name."""
        lines = "".join(f"{left} {right}\n" for left, right in self.merges)
        return {
            "vocab.json": json_text.dumps(self._sorted_vocab()),
            "merges.txt": f"#version: 0.2\n{lines}",
        }

    @property
    def _is_random(self) -> bool:
        """Whether dropout is on."""
        return bool(self.dropout)

    @cached_property
    def _ranks(self) -> dict[tuple[int, int], tuple[int, int]]:
        """The rank and product id of each pair of ids that merges. A repeat keeps its last rank."""
        left, right, product = self._merge_ids.T.tolist()
        ranked = zip(self._merge_ranks().tolist(), product, strict=True)
        return dict(zip(zip(left, right, strict=True), ranked, strict=True))

    def _merge_ranks(self) -> NDArray[np.uint32]:
        """Return the rank of each merge: its place, or that of the first merge tied with it."""
        ranks = np.arange(len(self._merge_ids), dtype=np.uint32)
        for start, end in self._tied_merges:
            ranks[start:end] = start
        return ranks

    def _split(self, word: str, exact_offsets: bool = False) -> list[Piece]:
        """Return a word's tokens after all merges; with `ignore_merges` a known word is one."""
        if word and self.ignore_merges and not self.dropout and word in self.vocab:
            return [(self.vocab[word], word, 0, len(word.encode()))]
        symbols = self._merge(self._symbols(word, exact_offsets))
        strings = self._strings
        return [(id, strings[id], start, end) for id, start, end in symbols]

    def _symbols(self, word: str, exact_offsets: bool) -> list[Symbol]:
        """Return the id and byte range of each of a word's tokens before any merge.

        Unless offsets are exact, each starts where the one before ends, as in `tokenizers`: so a
        dropped character shifts the rest of the word to the left.
        """
        symbols: list[Symbol] = []

        def add(id: int, size: int, start: int, end: int) -> None:
            """Append a symbol: at its own range if offsets are exact, or else after the last."""
            if not exact_offsets:
                start = symbols[-1][2] if symbols else 0
                end = start + size
            symbols.append((id, start, end))

        # An unknown token waits for the next known character, even past fallback bytes.
        waiting: tuple[int, int, int, int] | None = None
        vocab = self.vocab
        end = 0
        for index, text in enumerate(word):
            size = len(text.encode())
            start, end = end, end + size
            if index > 0:
                text = (self.continuing_subword_prefix or "") + text
            if index == len(word) - 1:
                text += self.end_of_word_suffix or ""

            if text in vocab:
                if waiting:
                    add(*waiting)
                    waiting = None
                add(vocab[text], size, start, end)
            elif self.byte_fallback and (byte_ids := self._byte_ids(text)):
                for id in byte_ids:
                    add(id, 1, start, end)
            elif self.unk_token is not None:
                if waiting and self.fuse_unk:
                    size, start = size + waiting[1], waiting[2]
                elif waiting:
                    add(*waiting)
                waiting = (self._unknown_id(self.unk_token, word[index]), size, start, end)
        if waiting:
            add(*waiting)
        return symbols

    def _merge(self, start_symbols: list[Symbol]) -> list[Symbol]:
        """Return the symbols after merging a pair at a time, by rank and then from the left.

        With `dropout`, merges are passed over at random.
        """
        symbols: list[Symbol | None] = [None, *start_symbols, None]
        before = list(range(-1, len(symbols) - 1))
        after = list(range(1, len(symbols) + 1))
        ranks, dropout = self._ranks, self.dropout
        queue: list[tuple[int, int, int]] = []
        passed_over = []

        def offer(at: int) -> None:
            """Queue the merge of the symbol at `at` with the next one, if they have a merge."""
            left, right = symbols[at], symbols[after[at]]
            if left and right and (merge := ranks.get((left[0], right[0]))):
                heappush(queue, (merge[0], at, merge[1]))

        for at in range(1, len(start_symbols)):
            offer(at)
        while queue:
            entry = heappop(queue)
            if dropout and random() < dropout:
                passed_over.append(entry)
                continue
            while passed_over:
                heappush(queue, passed_over.pop())

            _, at, product = entry
            left, right = symbols[at], symbols[after[at]]
            # The entry may be stale. It counts if the pair now here makes the same product.
            if not left or not right or ranks.get((left[0], right[0]), (0, -1))[1] != product:
                continue
            symbols[at] = (product, min(left[1], right[1]), max(left[2], right[2]))
            symbols[after[at]] = None
            after[at] = after[after[at]]
            before[after[at]] = at
            offer(before[at])
            offer(at)
        return [symbol for symbol in symbols if symbol]


def _checked_ties(ties: list[Any], count: int) -> tuple[tuple[int, int], ...]:
    """Return "tied_merges" as (start, end) tuples, or raise `TokenizerError`.

    They must be ranges of the `count` merges, in order, that are not empty and do not overlap.
    """
    last = 0
    for tie in ties:
        is_pair = isinstance(tie, list) and [*map(type, tie)] == [int, int]
        if not (is_pair and last <= tie[0] < tie[1] <= count):
            raise TokenizerError('"tied_merges" must list ranges of the merges, in order')
        last = tie[1]
    return tuple((start, end) for start, end in ties)
