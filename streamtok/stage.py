"""What every pipeline stage shares: it is its JSON."""

from typing import Any, ClassVar

Json = dict[str, Any]


class Stage:
    """A normalizer, pre-tokenizer, model, post-processor or decoder."""

    # Grows whenever any stage changes, so that one comparison tells a tokenizer that its
    # compiled form is still current.
    edits: ClassVar[int] = 0

    def to_json(self) -> Json:
        """Return the stage as tokenizer.json 1.0 spells it.

        Raises `TokenizerError` for a stage written in Python, which has no such form.
        """
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if not name.startswith("_"):
            Stage.edits += 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        fields = (f"{key}={value!r}" for key, value in self.to_json().items() if key != "type")
        return f"{type(self).__name__}({', '.join(fields)})"
