"""Looks at how each text ends, before it is encoded.

It refuses a text that is only a separator of documents, and removes white space after a final EOS.
Only the texts' last bytes are read, so the cost does not grow with their length.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...errors import RowError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...engine.interface import Texts, TextStages
    from .arrangement import Ints
    from .settings import Settings
    from .template import Template

# Corpora such as TinyStories part their documents with this, whichever tokenizer reads them.
_USUAL_SEPARATOR = b"<|endoftext|>"
_IS_BLANK = np.array([bytes([byte]).isspace() for byte in range(256)])
# Shorter runs of white space are passed for all rows at once, a byte at a time.
_LONG_RUN = 16
_FEW_ROWS = 48
# The kind of a byte that ends the EOS or a separator. White space is 1, and any other byte 0.
_ENDS_TOKEN = 2


class TextEnds:
    """Checks and trims the ends of an encoder's texts. `sides` is 1, or 2 for pairs."""

    def __init__(
        self, pipeline: TextStages, template: Template, options: Settings, sides: int
    ) -> None:
        """Collect the bytes of the EOS and separators to look for, and the bytes they end in."""
        spelled = {
            token.id: (pipeline.model.id_to_token(token.id) or token.pattern).encode()
            for token in pipeline.added
            if token.special and token.id in (options.bos, options.eos)
        }
        self._eos = b""
        if options.eos in spelled and template.sides and not options.split_special_tokens:
            self._eos = spelled[options.eos]
        markers = [*spelled.values(), _USUAL_SEPARATOR] if options.markers_as_text else []
        self._separators = list(dict.fromkeys(markers))
        self._sides, self._last_side = sides, template.sides[-1] if template.sides else 0
        self.tokens = tuple(filter(None, (self._eos, *self._separators)))
        self._tail_bytes = max(map(len, self.tokens), default=0) + _LONG_RUN
        self._byte_kinds = _IS_BLANK.astype(np.uint8)
        self._byte_kinds[[token[-1] for token in self.tokens]] = _ENDS_TOKEN

    def prepared(self, texts: Texts) -> Texts:
        """Return the texts with any white space after a final EOS cut off, so the EOS comes last.

        Raises `RowError` for a text that is nothing but a marker or `<|endoftext|>`.
        """
        data, starts = texts.data, texts.starts
        if not self.tokens or not len(data):
            return texts
        if (rows := self._suspects(texts)) is None:
            return texts
        stops = _before_blanks(data, starts[rows], starts[rows + 1])
        for separator in self._separators:
            _refuse_lone(separator, texts, rows, stops)
        if not self._eos:
            return texts
        found = _ending_with(self._eos, data, starts[rows], stops)
        rows, stops = rows[found], stops[found]
        is_cut = stops < starts[rows + 1]
        is_cut &= rows // ((len(starts) - 1) // self._sides) == self._last_side
        return _cut(texts, rows[is_cut], stops[is_cut]) if is_cut.any() else texts

    def _suspects(self, texts: Texts) -> Ints | None:
        """Return the numbers of the rows that may end with the EOS or a separator, or else None.

        Nearly every batch has none, so this takes as few array operations as it can.
        """
        data, starts = texts.data, texts.starts
        if len(starts) == 2 and not self._may_end_with_token(data, *starts.tolist()):
            return None
        kinds = self._byte_kinds.take(data.take(starts[1:] - 1))
        if not np.count_nonzero(kinds):
            return None
        # White space counts only after more of it, or after a token's last byte.
        kinds <<= self._byte_kinds.take(data.take(starts[1:] - 2, mode="clip"))
        rows = (kinds >= _ENDS_TOKEN).nonzero()[0]
        if texts.valid is not None:
            rows = rows[texts.valid[rows]]
        if len(rows) <= _FEW_ROWS:
            spans = ((starts.item(row), starts.item(row + 1)) for row in rows.tolist())
            if not any(self._may_end_with_token(data, *span) for span in spans):
                return None
        return rows

    def _may_end_with_token(self, data: NDArray[np.uint8], start: int, stop: int) -> bool:
        """Tell whether one text may end with the EOS or a separator, apart from white space."""
        tail = data[max(start, stop - self._tail_bytes) : stop].tobytes()
        filled = tail.rstrip()
        return filled.endswith(self.tokens) or len(tail) - len(filled) > _LONG_RUN


def _refuse_lone(separator: bytes, texts: Texts, rows: Ints, stops: Ints) -> None:
    """Raise `RowError` for those `rows` whose text is only `separator` and white space.

    `stops` has where each of these texts ends without its trailing white space.
    """
    found = _ending_with(separator, texts.data, texts.starts[rows], stops)
    if not len(found):
        return
    starts = texts.starts[rows[found]]
    is_lone = _before_blanks(texts.data, starts, stops[found] - len(separator)) == starts
    if is_lone.any():
        token = separator.decode()
        cause = (
            f"the text is nothing but {token!r}, so the input seems to be marked up already: give "
            f"--separator {token!r} if such lines part the documents of a text file, or "
            "--no-split-special-tokens (split_special_tokens=False) to take each as a document"
        )
        raise RowError.of(dict.fromkeys(rows[found][is_lone].tolist(), cause))


def _before_blanks(data: NDArray[np.uint8], starts: Ints, stops: Ints) -> Ints:
    """Return where each span of `data` stops without the ASCII white space at its end."""
    stops, spans = stops.copy(), np.arange(len(stops))
    for _ in range(_LONG_RUN):
        spans = spans[(stops[spans] > starts[spans]) & _IS_BLANK.take(data.take(stops[spans] - 1))]
        if not len(spans):
            break
        stops[spans] -= 1
    for at in spans.tolist():
        stops[at] = starts[at] + len(data[starts[at] : stops[at]].tobytes().rstrip())
    return stops


def _ending_with(token: bytes, data: NDArray[np.uint8], starts: Ints, stops: Ints) -> Ints:
    """Return the indices of the spans of `data` that end with `token`."""
    spans = np.flatnonzero(stops - starts >= len(token))
    for back, byte in enumerate(reversed(token), 1):
        if not len(spans):
            break
        spans = spans[data.take(stops[spans] - back) == byte]
    return spans


def _cut(texts: Texts, rows: Ints, stops: Ints) -> Texts:
    """Return a copy of the texts in which each of `rows` ends at its place in `stops`."""
    starts = texts.starts
    runs = np.zeros((len(starts) - 1, 2), np.int64)  # the bytes that each text keeps, and loses
    runs[rows, 1] = starts[rows + 1] - stops
    runs[:, 0] = np.diff(starts) - runs[:, 1]
    is_kept = np.repeat(np.tile([True, False], len(runs)), runs.ravel())
    data = texts.data[starts[0] : starts[-1]][is_kept]
    return replace(texts, data=data, starts=np.append(0, np.cumsum(runs[:, 0])))
