"""The fixed layouts of BERT and RoBERTa."""

from dataclasses import replace
from typing import Any, ClassVar

from ..errors import TokenizerError
from ..text.stage import Json
from ..text.stage.fields import MAX_ID, checked, checked_id, field, unsigned
from .base import PostProcessor
from .layout import Item, ItemGroup, SequenceSlot, Special


def _marker_from_json(fields: Json, key: str) -> tuple[str, int]:
    """Return the (token, id) pair in the JSON field `key`, which is "cls" or "sep"."""
    marker = field(fields, key, list)
    if len(marker) != 2:
        raise TokenizerError(f'"{key}" must be [token, id]')
    token, id = marker
    return checked(token, str, f'the token of "{key}"'), checked_id(id, f'the id of "{key}"')


def _special(marker: tuple[str, int], type_id: int) -> Special:
    """Return the layout item that inserts a (token, id) pair with this type id."""
    token, id = marker
    return Special(id, token, type_id, type_id)


def _with_overflow_reset(item: Item) -> Item:
    """Return a layout item whose type id in overflow windows is forced to 0, as in RoBERTa."""
    item = item._replace(overflow_type_id=0)
    return item._replace(resets_overflow=True) if isinstance(item, SequenceSlot) else item


class _Wrapping(PostProcessor):
    """The base of post-processors that wrap sequences in `cls` and `sep`, each a (token, id)."""

    cls: tuple[str, int]
    sep: tuple[str, int]

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, checking that `cls` or `sep` is (token, id) and making it a tuple."""
        if name in ("cls", "sep"):
            if not (
                isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], str)
            ):
                raise TypeError(f"{name} must be (token, id), not {value!r}")
            value = (value[0], unsigned(value[1], f"the id of {name}", MAX_ID))
        super().__setattr__(name, value)

    def to_json(self) -> Json:
        """Return the post-processor's JSON, with `sep` and `cls` each as [token, id]."""
        return {"type": type(self).__name__, "sep": list(self.sep), "cls": list(self.cls)}


class BertProcessing(_Wrapping):
    """Gives `cls A sep`, and for a pair `cls A sep B sep`, in which `B sep` has type id 1."""

    def __init__(self, sep: tuple[str, int], cls_token: tuple[str, int]) -> None:
        self.sep = sep
        self.cls = cls_token

    @classmethod
    def _from_json(cls, fields: Json) -> "BertProcessing":
        """Build the post-processor from the "sep" and "cls" of its JSON."""
        return cls(_marker_from_json(fields, "sep"), _marker_from_json(fields, "cls"))

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return 2 for one sequence, or 3 for a pair."""
        return 3 if is_pair else 2

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """With `add_special_tokens`, put `cls` before the first group and `sep` after each."""
        if not add_special_tokens:
            return groups
        return [
            group.between((), _special(self.sep, 1), 1)
            if index
            else group.between((_special(self.cls, 0),), _special(self.sep, 0), 0)
            for index, group in enumerate(groups)
        ]


class RobertaProcessing(_Wrapping):
    """Gives `cls A sep`, and for a pair `cls A sep sep B sep`, all with type id 0.

    `trim_offsets` and `add_prefix_space` are those of the `ByteLevel` post-processor.
    """

    _kinds: ClassVar = {"trim_offsets": (bool,), "add_prefix_space": (bool,)}

    def __init__(
        self,
        sep: tuple[str, int],
        cls_token: tuple[str, int],
        trim_offsets: bool = True,
        add_prefix_space: bool = True,
    ) -> None:
        self.sep = sep
        self.cls = cls_token
        self.trim_offsets = trim_offsets
        self.add_prefix_space = add_prefix_space

    @classmethod
    def _from_json(cls, fields: Json) -> "RobertaProcessing":
        """Build the post-processor from the "sep", "cls" and two options of its JSON."""
        return cls(
            _marker_from_json(fields, "sep"),
            _marker_from_json(fields, "cls"),
            field(fields, "trim_offsets", bool),
            field(fields, "add_prefix_space", bool),
        )

    def to_json(self) -> Json:
        """Return the post-processor's JSON, with `sep`, `cls` and its two options."""
        return {**super().to_json(), **{name: getattr(self, name) for name in self._kinds}}

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return 2 for one sequence, or 4 for a pair."""
        return 4 if is_pair else 2

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """Give all groups type id 0 and, as the options say, trim them and add `cls` and `sep`."""
        if self.trim_offsets:
            groups = [group.trimmed(self.add_prefix_space) for group in groups]
        groups = [group.with_type(0) for group in groups]
        if not add_special_tokens:
            return groups
        cls, sep = _special(self.cls, 0), _special(self.sep, 0)
        wrapped = []
        for index, group in enumerate(groups):
            items = tuple(map(_with_overflow_reset, group.items))
            opening = sep if index else cls
            wrapped.append(replace(group, items=items).between((opening,), sep, min(index, 1)))
        return wrapped
