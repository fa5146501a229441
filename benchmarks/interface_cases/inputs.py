"""The texts and tokenizers of interfaces.py."""

from functools import cached_property

import gigatoken
import material
import pyarrow as pa
import pyarrow.parquet as pq
import tokenizers
from transformers import PreTrainedTokenizerFast

import streamtok

BATCH_ROWS = 1000
# The characters of a row, and the number of rows.
SIZES = {"short": (70, 20_000), "long": (2000, 2000)}


class Inputs:
    """Makes each input once, and loads a tokenizer anew for each call."""

    def __init__(self, folder, models=None):
        self.folder, self._models = folder, models
        self._texts = {}

    def models(self, *usual):
        """Return the tokenizers that were asked for, or else a table's usual ones."""
        return self._models or usual[: 1 if material.QUICK else None]

    def path(self, model):
        """Return the path of a tokenizer's plain JSON."""
        path = self.folder / f"{model}.json"
        return str(path if path.exists() else material.unpack_model(model, self.folder))

    @cached_property
    def english(self):
        """The documents of the second English file, which the speed matrix reads last."""
        batches = pq.ParquetFile(material.CORPUS / "en-01.parquet").iter_batches(
            5000, None, ["text"]
        )
        return next(batches)["text"].to_pylist()

    def texts(self, size, kind="en"):
        """Return the rows of one of the `SIZES`, from one kind of corpus."""
        if (size, kind) not in self._texts:
            length, rows = SIZES[size]
            if kind == "en":
                documents = self.english
            else:
                documents = pa.concat_tables(material.row_groups(kind)[:6])["text"].to_pylist()
            pieces = (
                text[at : at + length]
                for text in documents
                for at in range(0, len(text) - length, length)
            )
            distinct = list(dict.fromkeys(pieces))
            self._texts[size, kind] = distinct[: rows // 20 if material.QUICK else rows]
        return self._texts[size, kind]

    def ids(self, model, size):
        """Return the ids of the English rows of one size."""
        encodings = self.reference(model).encode_batch_fast(self.texts(size), False, False)
        return [encoding.ids for encoding in encodings]

    def ours(self, model):
        """Return streamtok's tokenizer, compiled, as the peers' are once they are loaded."""
        tokenizer = streamtok.Tokenizer.from_file(self.path(model))
        tokenizer.decode(tokenizer.encode("a").ids)
        return tokenizer

    def gigatoken(self, model):
        tokenizer = gigatoken.Tokenizer(self.path(model))
        tokenizer.decode(tokenizer.encode("a"))
        tokenizer.encode_batch_list(["a"], parallel=False)
        return tokenizer

    def reference(self, model):
        return tokenizers.Tokenizer.from_file(self.path(model))

    def transformers(self, model, **options):
        return PreTrainedTokenizerFast(tokenizer_file=self.path(model), **options)


def batches(rows):
    """Return the rows in lists of `BATCH_ROWS`."""
    return [rows[at : at + BATCH_ROWS] for at in range(0, len(rows), BATCH_ROWS)]
