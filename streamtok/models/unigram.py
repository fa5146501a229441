"""The unigram language model of SentencePiece."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from types import NoneType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import TokenizerError
from ..text.stage import Json, json_text
from ..text.stage.fields import checked, field, optional_field, unsigned
from .base import BYTE_TOKENS, Model, Piece
from .lattice import Edge, sample_best_path, sample_path
from .vocabulary import PrefixIndex, Vocabulary

_UNKNOWN_PENALTY = 10.0
_NO_ID = -1
_LARGEST_FLOAT32_SUM = 100_000


class Unigram(Model):
    """Splits a word into the pieces whose scores have the greatest sum.

    `vocab` lists (piece, score), and a piece's id is its place there. With `alpha` the split is
    drawn at random, more evenly as `alpha` nears 0, and from the `nbest_size` best if that is set.
    """

    _trainer = "UnigramTrainer"
    _options = ("unk_id", "byte_fallback")
    _kinds: ClassVar = {
        "byte_fallback": (bool,),
        "alpha": (float, int, NoneType),
    }

    # Add scores as SentencePiece does, whose rounding decides near ties. `tokenizers` ignores it.
    _float32_sums = False

    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        unk_id: int | None = None,
        byte_fallback: bool | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
    ) -> None:
        """Check and store the pieces and their finite scores. With no `vocab` it has `<unk>`."""
        if vocab is None:
            if unk_id is not None:
                raise ValueError("unk_id needs a vocab")
            vocab, unk_id = [("<unk>", 0.0)], 0
        pieces, scores = [], []
        for piece, score in vocab:
            if not isinstance(piece, str):
                raise TypeError("vocab must be a list of (str, float)")
            if not math.isfinite(score):
                raise TokenizerError(f"the score of {piece!r} is {score}; give a finite one")
            pieces.append(piece)
            # A few floats cannot be written in a file. Those move by a bit now, and not on saving.
            scores.append(json_text.parse_float(json_text.spell_float(float(score))))
        "".join(pieces).encode()  # refuses lone surrogates
        unk_id = None if unk_id is None else unsigned(unk_id, "unk_id")
        self._set_tables(Vocabulary(pieces), scores, unk_id)
        self.byte_fallback = byte_fallback or False
        self.alpha = alpha
        self.nbest_size = nbest_size

    def _set_tables(self, pieces: Vocabulary, scores: ArrayLike, unk_id: int | None) -> None:
        """Store the pieces, scores and `unk_id`; `TokenizerError` if no piece has that id."""
        if unk_id is not None and unk_id >= len(pieces):
            raise TokenizerError(
                f"unk_id is {unk_id}, but there are only {len(pieces)} pieces; "
                "set it to the place of the unknown piece"
            )
        self._vocabulary = pieces
        self._scores = np.asarray(scores, np.float64)
        self._unk_id = unk_id

    @property
    def pieces(self) -> list[str]:
        """The string of each piece, by id."""
        return self._vocabulary.tokens

    @cached_property
    def scores(self) -> list[float]:
        """The score of each piece, by id."""
        scores: list[float] = self._scores.tolist()
        return scores

    @property
    def unk_id(self) -> int | None:
        """The id of the piece that stands for unknown text, or None."""
        return self._unk_id

    @property
    def nbest_size(self) -> int | None:
        """How many of the best splits a sample is drawn from. None or 0 means all."""
        return self._nbest_size

    @nbest_size.setter
    def nbest_size(self, size: int | None) -> None:
        """Set the number, which must be None or an unsigned integer."""
        self._nbest_size = None if size is None else unsigned(size, "nbest_size")

    @classmethod
    def _from_json(cls, fields: Json) -> "Unigram":
        """Build the model from its JSON, whose "vocab" the kernel may have read already."""
        read = fields.get("vocab")  # a tuple if the kernel has read it
        is_read = isinstance(read, tuple) and isinstance(read[0], Vocabulary)
        pieces, scores = fields["vocab"] if is_read else _checked(field(fields, "vocab", list))
        model = cls(byte_fallback=field(fields, "byte_fallback", bool, False))
        model._set_tables(pieces, scores, optional_field(fields, "unk_id", int))
        if field(fields, "float32_sums", bool, False):
            model._float32_sums = True
        return model

    def to_json(self) -> Json:
        """Return the model's JSON: its pieces with their scores, and the options that are saved."""
        return {
            "type": "Unigram",
            "unk_id": self.unk_id,
            "vocab": list(map(list, zip(self.pieces, self.scores, strict=True))),
            "byte_fallback": self.byte_fallback,
            **({"float32_sums": True} if self._float32_sums else {}),
        }

    def _files(self) -> dict[str, str]:
        """Return the text of unigram.json, by its name."""
        return {"unigram.json": json_text.dumps(self.to_json(), pretty=True, scores=True)}

    def _unsaved(self) -> Mapping[str, Any]:
        """Return the options of sampling, which tokenizer.json has no place for."""
        return {"alpha": self.alpha, "nbest_size": self.nbest_size}

    @cached_property
    def _index(self) -> PrefixIndex:
        """The index that finds which pieces start at a place in a word."""
        return PrefixIndex(self.vocab)

    @cached_property
    def _unknown_score(self) -> float:
        """The score of an unknown character: the lowest of any piece, less a penalty."""
        return min(self.scores, default=math.inf) - _UNKNOWN_PENALTY

    @property
    def _is_random(self) -> bool:
        """Whether splits are sampled, as they are with an `alpha` other than 0."""
        return bool(self.alpha)

    def _edges(self, word: str) -> Iterator[Edge]:
        """Yield an edge for each piece in the word, by start, and for each unknown character."""
        unk_id = _NO_ID if self.unk_id is None else self.unk_id
        vocab = self.vocab
        for start in range(len(word)):
            found = self._index.matches(word, start)
            for piece in found:
                id = vocab[piece]
                yield start, start + len(piece), id, self.scores[id]
            if not found or len(found[0]) > 1:
                yield start, start + 1, unk_id, self._unknown_score

    def _best_path(self, word: str) -> list[Edge]:
        """Return the split with the highest score, by Viterbi's algorithm.

        Only a better sum replaces another, so a tie keeps the longer last piece.

        Without `unk_id`, it raises `TokenizerError` if a prefix is best ended by an unknown piece.
        """
        rounded: Any = np.float32 if self._float32_sums else float
        totals = [rounded(0)] * (len(word) + 1)
        last: dict[int, Edge] = {}
        reached = 0
        for edge in self._edges(word):
            start, end, id, score = edge
            if self._float32_sums and abs(offset := totals[start]) > _LARGEST_FLOAT32_SUM:
                totals[start : reached + 1] = [
                    each - offset for each in totals[start : reached + 1]
                ]
            reached = max(reached, end)
            total = totals[start] + rounded(score)
            if end not in last or total > totals[end]:
                if id == _NO_ID:
                    raise self._no_unknown_piece(word[start])
                totals[end], last[end] = total, edge
        path = []
        end = len(word)
        while end:
            path.append(last[end])
            end = last[end][0]
        return path[::-1]

    def _path(self, word: str) -> list[Edge]:
        """Return the best split of a word or, with `alpha`, a sampled one."""
        if not self.alpha:
            return self._best_path(word)
        if self.nbest_size:
            return sample_best_path(self._edges(word), len(word), self.alpha, self.nbest_size)
        return sample_path(self._edges(word), len(word), self.alpha)

    def _split(self, word: str, exact_offsets: bool = False) -> list[Piece]:
        """Return a word's tokens. A run of unknown characters becomes bytes or one `unk_id`.

        Raises `TokenizerError` if the model has neither for it.
        """
        texts = []
        for is_unknown, edges in groupby(self._path(word), lambda edge: edge[2] == self.unk_id):
            run = [word[start:end] for start, end, _, _ in edges]
            texts += ["".join(run)] if is_unknown else run

        pieces = []
        end = 0
        for text in texts:
            start, end = end, end + len(text.encode())
            if text in self.vocab:
                pieces.append((self.vocab[text], text, start, end))
            elif self.byte_fallback and self._byte_ids(text):
                for at, byte in enumerate(text.encode(), start):
                    token = BYTE_TOKENS[byte]
                    span = (at, at + 1) if exact_offsets else (start, end)
                    pieces.append((self.vocab[token], token, *span))
            elif self.unk_id is not None:
                pieces.append((self.unk_id, text, start, end))
            else:
                raise self._no_unknown_piece(text)
        return pieces

    @staticmethod
    def _no_unknown_piece(text: str) -> TokenizerError:
        """Return the error for a text that has no piece, in a model without `unk_id`."""
        return TokenizerError(
            f"the model has no piece for {reprlib.repr(text)}, and no unk_id; give it an unk_id"
        )


def _checked(entries: list[Any]) -> tuple[Vocabulary, list[float]]:
    """Return the pieces and scores of a "vocab" list. Raises `TokenizerError` for a bad entry."""
    try:
        pieces = [piece for piece, _ in entries]
        scores = [score for _, score in entries]
        is_plain = set(map(type, pieces)) == {str} and set(map(type, scores)) == {float}
    except (TypeError, ValueError):
        is_plain = False
    if not is_plain:
        pieces, scores = [], []
        for id, entry in enumerate(entries):
            if not isinstance(entry, list) or len(entry) != 2:
                raise TokenizerError(f'entry {id} of "vocab" must be [piece, score]')
            pieces.append(checked(entry[0], str, f"piece {id}"))
            scores.append(checked(entry[1], float, f"the score of piece {id}"))
    return Vocabulary(pieces), scores
