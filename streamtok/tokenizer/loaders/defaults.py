"""Collects the defaults that a config or `transformers` object has, and tokenizer.json lacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .config import Config, template_named

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer


class Defaults(NamedTuple):
    """A model's special tokens by role, length limit, padding side and chat templates."""

    # The token for "bos", "eos" or "pad". Looking for one may take a download.
    token: Callable[[str], str | None] = lambda role: None
    pad_type_id: int | None = None
    padding_side: str | None = None
    truncation_side: str | None = None
    max_length: int | None = None
    # With a config, as in `transformers`, stored truncation and padding apply only if asked for.
    has_config: bool = False
    # Of "bos" and "eos", those that the config says are added to each text.
    added_roles: tuple[str, ...] = ()
    # The chat template of a name, and the special tokens that it may use. These too may download.
    chat_template: Callable[[str], str | None] = lambda name: None
    named_tokens: Callable[[], dict[str, str]] = dict

    @classmethod
    def of_config(cls, config: Config, tokenizer: Tokenizer, roles: Mapping[str, str]) -> Defaults:
        """Return the special tokens, length limit, sides and chat templates that a config sets.

        `roles` has the tokens that the tokenizer's own file names for "bos", "eos" or "pad", which
        serve where the config states none. `tokenizer` looks up the ids in config.json.
        """

        def token(role: str) -> str | None:
            """Return a role's token from the config, the file or config.json's id, or None."""
            # The token that the model's class assumes is the last resort.
            stated = config.token(role) if config.states(f"{role}_token") else None
            if named := stated or roles.get(role):
                return named
            id = None if role == "pad" else config.model_token_id(role)
            return (id is not None and tokenizer.id_to_token(id)) or config.token(role)

        def named_tokens() -> dict[str, str]:
            """Return a chat template's special tokens, looking up an unstated bos or eos."""
            # A config that says null means it, whatever id config.json has.
            unstated = [role for role in ("bos", "eos") if not config.states(f"{role}_token")]
            found = {f"{role}_token": named for role in unstated if (named := token(role))}
            return config.named_tokens() | found

        return cls(
            token,
            chat_template=config.chat_template,
            named_tokens=named_tokens,
            padding_side=config.side("padding_side"),
            truncation_side=config.side("truncation_side"),
            max_length=_length(config.max_length),
            has_config=config.exists,
            added_roles=tuple(
                role for role in ("bos", "eos") if config.get(f"add_{role}_token", bool)
            ),
        )

    @classmethod
    def of_object(cls, source: Any) -> Defaults:
        """Return the special tokens, length limit, sides and chat templates of an object.

        `source` is a tokenizer of `transformers` or `tokenizers`. What it lacks is left unset.
        """

        def token(role: str) -> str | None:
            """Return the object's token for a role as a string, or None."""
            named = getattr(source, f"{role}_token", None)
            return None if named is None else str(named)

        return cls(
            token,
            chat_template=lambda name: template_named(getattr(source, "chat_template", None), name),
            named_tokens=lambda: dict(getattr(source, "special_tokens_map", {})),
            pad_type_id=getattr(source, "pad_token_type_id", None),
            padding_side=getattr(source, "padding_side", None),
            truncation_side=getattr(source, "truncation_side", None),
            max_length=_length(getattr(source, "model_max_length", None)),
        )


def _length(stated: float | None) -> int | None:
    """Return a stated length limit, or None for the huge number that means "no limit"."""
    return int(stated) if stated is not None and 1 <= stated < 2**31 - 1 else None
