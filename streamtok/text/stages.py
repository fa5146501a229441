"""What normalizers, pre-tokenizers and decoders share: JSON, pickling, chains and custom code."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from ..errors import TokenizerError
from .pattern import Pattern, Regex
from .stage import Json, Stage
from .stage.fields import field

T = TypeVar("T", bound="TextStage")

Kinds = Mapping[str, tuple[type, ...]]


def check_char(name: str, value: Any) -> None:
    """Raise `ValueError` about the option `name` if `value` is a str whose length is not 1."""
    if isinstance(value, str) and len(value) != 1:
        raise ValueError(f"{name} must be one character, not {reprlib.repr(value)}")


class TextStage(Stage):
    """The base of normalizers, pre-tokenizers and decoders.

    Unless a stage says otherwise, its JSON is its class name and the attributes in `_kinds`.
    """

    def to_json(self) -> Json:
        """Return the class name as "type", and the attributes that `_kinds` lists."""
        return {"type": type(self).__name__} | {name: getattr(self, name) for name in self._kinds}

    @classmethod
    def _from_json(cls: type[T], fields: Json) -> T:
        """Build a stage of this class from the fields of its JSON object."""
        return cls(**{name: field(fields, name, kinds[0]) for name, kinds in cls._kinds.items()})

    def __eq__(self, other: object) -> bool:
        """Whether `other` is of the same class and has the same JSON."""
        return type(other) is type(self) and super().__eq__(other)

    __hash__ = Stage.__hash__

    # `transformers` reads a stage's options from this state.
    def __getstate__(self) -> bytes:
        """Return the stage's JSON as compact UTF-8."""
        return json.dumps(self.to_json(), ensure_ascii=False, separators=(",", ":")).encode()

    def __setstate__(self, state: bytes) -> None:
        """Take the options in the JSON `state`. Another class's state is a `TokenizerError`."""
        loaded = self._load(json.loads(state))
        if type(loaded) is not type(self):
            raise TokenizerError(f"a {type(self).__name__} cannot take the state of {loaded}")
        for name, value in vars(loaded).items():
            setattr(self, name, value)
        self._touch()


class Patterned(TextStage):
    """A stage that searches for a string or a `Regex`, which is fixed once the stage is made."""

    def __init__(self, pattern: str | Regex) -> None:
        """Keep the pattern, or raise `TypeError` if it is neither a str nor a `Regex`."""
        self._pattern = Pattern.of(pattern)

    @property
    def pattern(self) -> str | Regex:
        """The string or `Regex` that the stage searches for."""
        source = self._pattern.source
        return Regex(source) if self._pattern.is_regex else source

    @staticmethod
    def _read_pattern(fields: Json) -> str | Regex:
        """Return the string or `Regex` in the "pattern" field of a stage's JSON."""
        pattern = Pattern.from_json(field(fields, "pattern", dict))
        return Regex(pattern.source) if pattern.is_regex else pattern.source


class Chain(TextStage, Generic[T]):
    """The base of each family's `Sequence`: stages that run one after another."""

    _key: ClassVar[str]  # the JSON field that lists the stages
    _family: ClassVar[type[TextStage]]

    def __init__(self, steps: Iterable[T]) -> None:
        """Keep the stages, with inner chains flattened. One of another family is a `TypeError`."""
        self._steps: tuple[T, ...] = tuple(
            inner
            for step in map(self._checked, steps)
            for inner in (step if isinstance(step, Chain) else [step])
        )

    @classmethod
    def _of(cls, steps: Iterable[T]) -> Any:
        """Make a chain of these stages without flattening inner chains."""
        chain = cls([])
        chain._steps = tuple(steps)
        return chain

    def _checked(self, step: T) -> T:
        """Return `step`, or raise `TypeError` unless it is of `_family`, such as a normalizer."""
        if not isinstance(step, self._family):
            raise TypeError(f"expected a {self._family.__name__}, not {type(step).__name__}")
        return step

    def to_json(self) -> Json:
        """Return a "Sequence" object that lists each stage's JSON under `_key`."""
        return {"type": "Sequence", self._key: [step.to_json() for step in self._steps]}

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[T]:
        return iter(self._steps)

    def __getitem__(self, index: int) -> T:
        return self._steps[index]

    def __setitem__(self, index: int, step: T) -> None:
        """Replace one stage, and mark the chain as changed. A chain as `step` is refused."""
        if isinstance(step, Chain):
            raise TokenizerError(
                "an item of a Sequence cannot be set to a Sequence; make a new one"
            )
        steps = list(self._steps)
        steps[index] = self._checked(step)
        self._steps = tuple(steps)
        self._touch()

    def __eq__(self, other: object) -> bool:
        """Whether `other` is of the same class and has equal stages, in the same order."""
        return type(other) is type(self) and self._steps == other._steps

    __hash__ = Stage.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the stages themselves and not as JSON, which custom ones do not have."""
        return self._of, (self._steps,)

    def __repr__(self) -> str:
        return f"Sequence({self._key}={list(self._steps)})"


class Custom(TextStage):
    """A stage that hands its work to an object of the user's. It pickles if that object does."""

    def __init__(self, inner: Any) -> None:
        self._object = inner

    def to_json(self) -> Json:
        """Raise `TokenizerError`, since tokenizer.json cannot hold a Python object."""
        raise TokenizerError(
            f"tokenizer.json cannot hold the custom stage {type(self._object).__name__}; "
            "replace it with a built-in stage before saving, or pickle the tokenizer"
        )

    def __eq__(self, other: object) -> bool:
        """Whether `other` is of the same class and wraps an equal object."""
        return type(other) is type(self) and self._object == other._object

    __hash__ = Stage.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the class and the user's object."""
        return type(self), (self._object,)

    def __repr__(self) -> str:
        return f"Custom({type(self._object).__name__})"
