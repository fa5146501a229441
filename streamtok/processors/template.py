"""The post-processor whose layout the user writes as a template."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import TokenizerError
from ..text.stage import Json
from ..text.stage.fields import MAX_ID, checked, checked_id, field, unsigned
from .base import PostProcessor, check_size
from .layout import ItemGroup, Special

_PIECE = re.compile(r"(?:\$(?:([AaBb])|\+?([0-9]+))?|((?!\$)[^:]*))(?::\+?([0-9]+))?")


class _TemplateItem(NamedTuple):
    """One item of a template: `kind` is "Sequence", named A or B, or "SpecialToken"."""

    kind: str
    name: str
    type_id: int

    @staticmethod
    def parse(text: str) -> "_TemplateItem":
        """Parse a template's item, such as `$A`, `$B:1` or `[SEP]:1`, or raise `TokenizerError`."""
        match = _PIECE.fullmatch(text)
        if not match:
            raise TokenizerError(
                f"{text!r} is no part of a template; write $A, $B or a token, and then :TYPE_ID "
                "if it needs one"
            )
        sequence, short_type, token, type_id = match.groups()
        number = checked_id(int(type_id or short_type or 0), f"the type id of {text!r}")
        if token is not None:
            return _TemplateItem("SpecialToken", token, number)
        return _TemplateItem("Sequence", (sequence or "A").upper(), number)

    @staticmethod
    def from_json(value: Any) -> "_TemplateItem":
        """Build an item from its object in tokenizer.json, or raise `TokenizerError`."""
        entry = checked(value, dict, "a template's item")
        if list(entry) not in (["Sequence"], ["SpecialToken"]):
            raise TokenizerError('a template\'s item must be a "Sequence" or a "SpecialToken"')
        [kind] = entry
        fields = field(entry, kind, dict)
        name = field(fields, "id", str)
        if kind == "Sequence" and name not in ("A", "B"):
            raise TokenizerError('the "id" of a template\'s sequence must be "A" or "B"')
        return _TemplateItem(kind, name, checked_id(field(fields, "type_id", int), '"type_id"'))

    def to_json(self) -> Json:
        """Return the item's object in tokenizer.json: its name and type id, under its kind."""
        return {self.kind: {"id": self.name, "type_id": self.type_id}}

    def __str__(self) -> str:
        """Return the item as a template spells it, such as `$A:0` or `[SEP]:1`."""
        return f"{'$' if self.kind == 'Sequence' else ''}{self.name}:{self.type_id}"


class _NamedTokens(NamedTuple):
    """The ids and token strings that a special token's name in a template stands for."""

    name: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]

    @staticmethod
    def of(name: str, ids: Iterable[int], tokens: Iterable[str]) -> "_NamedTokens":
        """Make an instance, checking the types and that there are as many ids as tokens."""
        made = _NamedTokens(name, tuple(unsigned(id, "an id", MAX_ID) for id in ids), tuple(tokens))
        if not all(isinstance(text, str) for text in (name, *made.tokens)):
            raise TypeError("a special token's id and tokens must be str")
        if len(made.ids) != len(made.tokens):
            raise TokenizerError(f"the special token {name!r} must have as many ids as tokens")
        return made

    @staticmethod
    def parse(value: Any) -> "_NamedTokens":
        """Convert a user's special token: (token, id), (id, token) or a dict."""
        if isinstance(value, Mapping):
            if not {"id", "ids", "tokens"} <= value.keys():
                raise TokenizerError("a special token's dict needs the keys id, ids and tokens")
            return _NamedTokens.of(value["id"], value["ids"], value["tokens"])
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError("a special token must be (token, id), (id, token) or a dict")
        token, id = value if isinstance(value[0], str) else reversed(value)
        return _NamedTokens.of(token, [id], [token])

    @staticmethod
    def from_json(value: Any) -> "_NamedTokens":
        """Build an instance from an entry of "special_tokens", or raise `TokenizerError`."""
        fields = checked(value, dict, "a special token")
        return _NamedTokens.of(
            field(fields, "id", str),
            [checked_id(id, "a special token's id") for id in field(fields, "ids", list)],
            [checked(token, str, "a special token") for token in field(fields, "tokens", list)],
        )

    def to_json(self) -> Json:
        """Return the entry of "special_tokens" in tokenizer.json for this name."""
        return {"id": self.name, "ids": list(self.ids), "tokens": list(self.tokens)}


def _parse(template: str | Iterable[str]) -> tuple[_TemplateItem, ...]:
    """Parse a template, given as a space-separated string or as a list of items."""
    return tuple(
        map(_TemplateItem.parse, template.split(" ") if isinstance(template, str) else template)
    )


class TemplateProcessing(PostProcessor):
    """Lays out the sequences `$A` and `$B` and special tokens, each with a type id after a colon.

    For BERT, `single` is `"[CLS] $A [SEP]"`, `pair` is `"[CLS] $A [SEP] $B:1 [SEP]:1"` and
    `special_tokens` is `[("[CLS]", 101), ("[SEP]", 102)]`. A name that stands for several tokens
    is given as `{"id": name, "ids": [...], "tokens": [...]}`.
    """

    def __init__(
        self,
        single: str | Iterable[str] | None = None,
        pair: str | Iterable[str] | None = None,
        special_tokens: Iterable[Any] | None = None,
    ) -> None:
        """Parse the templates, which default to `$A` and `$A $B:1`, and the special tokens.

        Raises `TokenizerError` if `pair` lacks `$A` or `$B`, or a token is not in `special_tokens`.
        """
        self._single = _parse("$A" if single is None else single)
        self._pair = _parse("$A $B:1" if pair is None else pair)
        self._specials = {
            tokens.name: tokens for tokens in map(_NamedTokens.parse, special_tokens or ())
        }
        if {piece.name for piece in self._pair if piece.kind == "Sequence"} != {"A", "B"}:
            raise TokenizerError("the template for a pair must have both $A and $B")
        for piece in (*self._single, *self._pair):
            if piece.kind == "SpecialToken":
                self._tokens(piece.name)

    @property
    def single(self) -> str:
        """The template for one sequence."""
        return " ".join(map(str, self._single))

    @single.setter
    def single(self, template: str | Iterable[str]) -> None:
        """Parse and set the template for one sequence. Its tokens are checked only on use."""
        self._single = _parse(template)

    @classmethod
    def _from_json(cls, fields: Json) -> "TemplateProcessing":
        """Build the processor from its JSON, without checking that its templates can be used."""
        # Published files have templates that cannot be used, which is an error only if they are.
        processor = cls()
        processor._single = tuple(map(_TemplateItem.from_json, field(fields, "single", list)))
        processor._pair = tuple(map(_TemplateItem.from_json, field(fields, "pair", list)))
        specials = field(fields, "special_tokens", dict)
        processor._specials = {
            name: _NamedTokens.from_json(value) for name, value in specials.items()
        }
        return processor

    def to_json(self) -> Json:
        """Return the processor's JSON: both templates, and the special tokens sorted by name."""
        return {
            "type": "TemplateProcessing",
            "single": [piece.to_json() for piece in self._single],
            "pair": [piece.to_json() for piece in self._pair],
            "special_tokens": {
                name: self._specials[name].to_json() for name in sorted(self._specials)
            },
        }

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        """Return how many ids the template's special tokens have. An undefined name counts 0."""
        return sum(
            len(self._specials[piece.name].ids)
            for piece in (self._pair if is_pair else self._single)
            if piece.kind == "SpecialToken" and piece.name in self._specials
        )

    def _tokens(self, name: str) -> _NamedTokens:
        """Return the tokens for a special token's name, or raise `TokenizerError`."""
        if name not in self._specials:
            raise TokenizerError(f"the template uses {name!r}; add it to its special_tokens")
        return self._specials[name]

    def _arrange(self, groups: list[ItemGroup], add_special_tokens: bool) -> list[ItemGroup]:
        """Lay out one or two groups, and any special tokens, by the template for that many.

        Raises `TokenizerError` for another number of groups, or a template that cannot be used.
        """
        if len(groups) not in (1, 2):
            raise TokenizerError(
                f"a template takes one sequence or two, but the post-processor before it gives "
                f"{len(groups)}; join the two into one template"
            )
        is_pair = len(groups) == 2
        check_size(self.num_special_tokens_to_add(is_pair))

        arranged = []
        for kind, name, type_id in self._pair if is_pair else self._single:
            if kind == "Sequence":
                if name == "B" and not is_pair:
                    raise TokenizerError("the template for one sequence has $B; use $A")
                sequence = "AB".index(name)
                arranged.append(groups[sequence].with_type(type_id).as_sequence(sequence))
            elif add_special_tokens:
                _, ids, tokens = self._tokens(name)
                items = (
                    Special(*token, type_id, type_id) for token in zip(ids, tokens, strict=True)
                )
                arranged.append(ItemGroup(tuple(items), {}, {}))
        return arranged

    def __repr__(self) -> str:
        specials = {name: list(tokens.ids) for name, tokens in self._specials.items()}
        pair = " ".join(map(str, self._pair))
        return (
            f"TemplateProcessing(single={self.single!r}, pair={pair!r}, special_tokens={specials})"
        )
