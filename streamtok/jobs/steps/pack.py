"""Packs documents into rows of a fixed length."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import pyarrow as pa

from ...columns.pack import Packer
from ...errors import InputError
from ...options.declaring import option
from ...shards.origins import ORIGIN
from .base import Step


@dataclass(frozen=True)
class Pack(Step):
    name: ClassVar = "pack"
    has_state: ClassVar = True
    ids_only: ClassVar = "packing"

    pack: int | None = option(None, "Pack documents into rows of N tokens.", "N", parse=int)
    pack_strategy: str = option(
        "concatenate", "concatenate (the default), or best-fit to keep documents whole.", "S"
    )

    def schema(self, schema: pa.Schema) -> pa.Schema:
        return self.start()._packer.schema

    def start(self) -> Pack:
        return Pack(self.pack, self.pack_strategy)

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        return [self._packer.feed(batch)]

    def flush(self) -> Iterable[pa.Table]:
        return [self._packer.flush()]

    @cached_property
    def _packer(self) -> Packer:
        if self.pack is None:
            raise InputError("pack_strategy needs pack, the number of tokens in a row")
        return Packer(self.pack, self.pack_strategy, tag=ORIGIN)
