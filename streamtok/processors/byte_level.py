"""Keeps spaces out of the offsets of byte-level tokens."""

from typing import Any, ClassVar

from ..text.stage import Json
from ..text.stage.fields import field, ignore_options
from .base import PostProcessor
from .layout import ItemGroup


class ByteLevel(PostProcessor):
    """Trims the spaces at the ends of each token from its offsets, if `trim_offsets` is true.

    `add_prefix_space` says that the first token's space was not in the text, so that its offsets
    stay. `use_regex` has no effect here. All three default to True.
    """

    _kinds: ClassVar = dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), (bool,))

    def __init__(
        self,
        add_prefix_space: bool | None = None,
        trim_offsets: bool | None = None,
        use_regex: bool | None = None,
        **unknown: Any,
    ) -> None:
        """Store the options, with True for None, and warn of unknown ones."""
        ignore_options("ByteLevel", unknown)
        self.add_prefix_space = add_prefix_space is None or add_prefix_space
        self.trim_offsets = trim_offsets is None or trim_offsets
        self.use_regex = use_regex is None or use_regex

    @classmethod
    def _from_json(cls, fields: Json) -> "ByteLevel":
        """Build the post-processor from its JSON, whose "use_regex" defaults to true."""
        return cls(
            field(fields, "add_prefix_space", bool),
            field(fields, "trim_offsets", bool),
            field(fields, "use_regex", bool, True),
        )

    def to_json(self) -> Json:
        """Return the post-processor's JSON, with its three options."""
        return {"type": "ByteLevel", **{name: getattr(self, name) for name in self._kinds}}

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return 0: this post-processor adds no token."""
        return 0

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """Number the groups as sequences, and with `trim_offsets` mark them for trimming."""
        if self.trim_offsets:
            groups = [group.trimmed(self.add_prefix_space) for group in groups]
        return [group.as_sequence(index) for index, group in enumerate(groups)]
