"""What the trainers share: their options, checked as they are set."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from ...engine.interface import TextStages
from ...errors import InputError, TokenizerError, warn
from ...models import Model
from ...text.stage.fields import unsigned
from ...tokenizer.added_token import AddedToken
from ..counting.budget import memory_bytes
from ..counting.corpus import WordCorpus
from ..counting.strings import count_strings
from ..progress import Progress, progress_bars

# Tells whether a token may not be learned.
Ban = Callable[[str], bool]


def listed(values: Any, name: str) -> list[Any]:
    """Return `values` as a list. A string or a non-iterable is a `TypeError` about `name`."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def text(value: Any, name: str) -> str:
    """Return `value` if it is a str, or else raise `TypeError` about the argument `name`."""
    if not isinstance(value, str):
        raise TypeError(f"{name} takes str, not {type(value).__name__}")
    return value


def special_tokens_of(values: Any, name: str = "special_tokens") -> list[AddedToken]:
    """Return a list of strings and `AddedToken`s as new `AddedToken`s that are special.

    The `AddedToken`s that were given are marked special too.
    """
    tokens = [
        value if isinstance(value, AddedToken) else AddedToken(text(value, name))
        for value in listed(values, name)
    ]
    for token in tokens:
        token.special = True  # on the caller's own token, as in `tokenizers`
    return [copy.copy(token) for token in tokens]


def _characters(values: Any, name: str) -> list[str]:
    """Return the distinct first characters of a list of strings, sorted."""
    return sorted({value[0] for value in listed(values, name) if text(value, name)})


def flag(value: Any, name: str) -> bool:
    """Return `value` if it is a bool, or else raise `TypeError` about the argument `name`."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} takes a bool, not {type(value).__name__}")
    return value


def _progress_format(value: Any, name: str) -> str:
    """Return "json" or "silent" as given, and "indicatif" (bars) for any other string.

    That is how `tokenizers` reads the option.
    """
    return str(value) if text(value, name) in ("json", "silent") else "indicatif"


def _shrinking_factor(value: Any, name: str) -> float:
    """Return `value` as a float, or raise `InputError` about `name` unless 0 < value < 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} must be between 0 and 1, not {value}")
    return float(value)


def _optional(check: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    """Return a check that accepts None, and passes any other value to `check`."""
    return lambda value, name: None if value is None else check(value, name)


# For each option, the function that takes its value and name, and returns the checked value.
CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "continuing_subword_prefix": _optional(text),
    "end_of_word_suffix": _optional(text),
    "initial_alphabet": _characters,
    "limit_alphabet": _optional(unsigned),
    "max_piece_length": unsigned,
    "max_token_length": _optional(unsigned),
    "memory": lambda value, _: memory_bytes(value),
    "min_frequency": unsigned,
    "n_sub_iterations": unsigned,
    "progress_format": _progress_format,
    "seed_size": unsigned,
    "show_progress": flag,
    "shrinking_factor": _shrinking_factor,
    "special_tokens": special_tokens_of,
    "unk_token": _optional(text),
    "vocab_size": unsigned,
}


class Options:
    """The base of trainers, whose options are attributes that are checked as they are set."""

    _checks: ClassVar = CHECKS

    def __init__(self, **options: Any) -> None:
        """Check each option, and set it as an attribute."""
        for name, value in options.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, after its function in `_checks`, if any, checks and converts it."""
        check = self._checks.get(name)
        super().__setattr__(name, check(value, name) if check else value)

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(options)})"


class Trainer(Options):
    """A trainer of one corpus. Pass one to `Tokenizer.train` or `train_from_iterator`."""

    _model: ClassVar[type[Model]]

    vocab_size: int
    show_progress: bool
    special_tokens: list[AddedToken]
    memory: int

    def _display(self) -> AbstractContextManager[Progress]:
        """Return a context manager that gives the function to report progress to."""
        return progress_bars(self.show_progress)

    def _train_pipeline(self, pipeline: TextStages, texts: Iterable[str | list[str]]) -> Model:
        """Count the words of the texts as the tokenizer splits them, and return a trained model.

        Raises `TokenizerError` if the tokenizer's model is not of this trainer's kind.
        """
        if not isinstance(pipeline.model, self._model):
            raise TokenizerError(
                f"{type(self).__name__} can only train a {self._model.__name__}, and the model "
                f"is {type(pipeline.model).__name__}; use `tokenizer.model.get_trainer()`"
            )
        with self._display() as progress:
            corpus = count_strings(pipeline, texts, self.memory, progress)
            model = self._train(corpus, pipeline.model, progress, lambda token: False)
        if corpus.dropped.words:
            warn(str(corpus.dropped))
        return model

    def _train(self, corpus: WordCorpus, model: Any, progress: Progress, banned: Ban) -> Model:
        """Return a model with `model`'s options and a new vocabulary that has no `banned` token."""
        raise NotImplementedError
