"""The base class of a tokenizer's stages, which compare, print and save as their JSON."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

Json = dict[str, Any]
S = TypeVar("S", bound="Stage")


class Stage:
    """A normalizer, pre-tokenizer, model, post-processor or decoder.

    A stage that holds others keeps them in an attribute, alone or in a list or tuple.
    """

    # Grows whenever any stage changes, so that one comparison tells a tokenizer that its
    # compiled form is still current.
    edits: ClassVar[int] = 0

    # The types that public attributes accept. Attributes that are not listed take anything.
    _kinds: ClassVar[Mapping[str, tuple[type, ...]]] = {}

    # Builds any stage of the same family from its JSON.
    _load: ClassVar["staticmethod[[Any], Any]"]

    @classmethod
    def _loaded_by(cls, load: Callable[[Any], S]) -> Callable[[Any], S]:
        """Decorate the function that builds this family's stages from JSON, and keep it as `_load`.

        That function imports every member of the family, so the base class cannot import it.
        """
        cls._load = staticmethod(load)
        return load

    def to_json(self) -> Json:
        """Return the stage as tokenizer.json 1.0 has it.

        Raises `TokenizerError` for a stage written in Python, which has no such form.
        """
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, and mark the stage as changed if the attribute is public.

        Raises `TypeError` for a value of a type that `_kinds` does not allow.
        """
        kinds = self._kinds.get(name)
        if kinds and not isinstance(value, kinds):
            raise TypeError(
                f"{type(self).__name__}.{name} must be {kinds[0].__name__}, "
                f"not {type(value).__name__}"
            )
        super().__setattr__(name, value)
        if not name.startswith("_"):
            self._touch()

    def _touch(self) -> None:
        """Mark the stage as changed, so that tokenizers compile it again.

        Setting a public attribute calls this, and setting a private one does not.
        """
        vars(self).pop("_version", None)
        Stage.edits += 1

    def _inner(self) -> dict[str, Any]:
        """Return the attributes that hold other stages, by name."""
        return {
            name: value
            for name, value in list(vars(self).items())
            if isinstance(value[0] if isinstance(value, list | tuple) and value else value, Stage)
        }

    def _revision(self) -> list[object]:
        """Return a value that compares equal until this stage, or one inside it, changes."""
        revision = [vars(self).setdefault("_version", object())]
        for held in self._inner().values():
            revision += [
                stage._revision() for stage in ([held] if isinstance(held, Stage) else held)
            ]
        return revision

    def _frozen(self: S) -> S:
        """Return a copy of the stage and its inner stages, which later edits do not affect.

        Tables such as the vocabulary never change, and are shared.
        """
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        for name, held in self._inner().items():
            if isinstance(held, Stage):
                vars(copy)[name] = held._frozen()
            else:
                vars(copy)[name] = type(held)(stage._frozen() for stage in held)
        return copy

    def _become(self: S, other: S) -> None:
        """Replace this stage's state with that of `other`, so that all who hold it see that.

        Raises `TypeError` unless this stage is an instance of `other`'s class.
        """
        if not isinstance(self, type(other)):
            raise TypeError(f"a {type(self).__name__} cannot become a {type(other).__name__}")
        object.__setattr__(self, "__dict__", {**vars(other), "_version": object()})
        Stage.edits += 1

    def __eq__(self, other: object) -> bool:
        """Whether `other` is a stage with the same JSON."""
        return self is other or (isinstance(other, Stage) and self.to_json() == other.to_json())

    def __hash__(self) -> int:
        """Return 0, whatever the stage."""
        # Stages compare by value and can be edited, so only a constant keeps them findable.
        return 0

    def __repr__(self) -> str:
        """Return the class name and the JSON fields, with long values cut short."""
        fields = (
            f"{key}={_BRIEF.repr(value)}" for key, value in self.to_json().items() if key != "type"
        )
        return f"{type(self).__name__}({', '.join(fields)})"


_BRIEF = reprlib.Repr()
_BRIEF.maxdict = _BRIEF.maxlist = 10
_BRIEF.maxstring = 400
