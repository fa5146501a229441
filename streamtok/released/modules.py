"""The modules that have moved since a release. Pickles name them, and so may imports."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, and where its content is now.
_MOVED = {
    "added_token": ["tokenizer.added_token"],
    "batches": [],
    "batches.columns": ["columns.encode"],
    "batches.decoding": ["adapters.decoder"],
    "batches.encoding": ["adapters.encoder"],
    "batches.packing": ["adapters.packer"],
    "batches.shipping": ["columns.pickling"],
    "batches.streaming_trainer": ["training.streaming"],
    "jobs.errors": ["errors"],
    "jobs.train": [],
    "jobs.train.run": ["training.job.train"],
    "type_names": ["tokenizer.type_names"],
    **{
        f"trainers.{name}": [f"training.algorithms.{name}"]
        for name in ("base", "bpe", "parity", "unigram", "word_level")
    },
}
_PREFIX = "streamtok."


class _Finder:
    """Asked only about the modules that Python finds no file for."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX) or name.removeprefix(_PREFIX) not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in _MOVED[module.__name__.removeprefix(_PREFIX)]:
            content = vars(import_module(_PREFIX + home)).items()
            vars(module).update(item for item in content if not item[0].startswith("__"))


def install() -> None:
    sys.meta_path.append(_Finder())
