"""The options that reach fsspec. They may hold secrets, so they are never stored or printed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError
from ..options.declaring import option
from .redacting import SECRET_NAME, redact, split_secrets, with_secrets
from .sessions import forget_sessions

# Variables that name a file or a profile are left out: they mean nothing on another machine.
_CREDENTIALS = re.compile(
    r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|(DEFAULT_)?REGION|ENDPOINT_URL(_S3)?)"
    r"|AZURE_(STORAGE_\w+|CLIENT_ID|CLIENT_SECRET|TENANT_ID)"
    r"|GOOGLE_CLOUD_PROJECT|STORAGE_EMULATOR_HOST|HF_(TOKEN|ENDPOINT)|FSSPEC_(?!CONFIG_DIR)\w+"
)


def parse_storage_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` flags. Dots in a key nest, and a value is JSON where it can be."""
    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        *outer, name = key.strip().split(".")
        within = options
        for part in outer:
            within = within.setdefault(part, {}) if isinstance(within, dict) else within
        if not (equals and name and isinstance(within, dict)):
            raise InputError("--storage-option takes KEY=VALUE with each key once, as in anon=true")
        within[name] = text
        # A password of digits is still text, and so is any header.
        textual = SECRET_NAME.search(name) or name.endswith("name") or "headers" in outer
        if text.startswith("{") or not textual:
            with suppress(ValueError, RecursionError):
                within[name] = json.loads(text.lower() if text in ("True", "False") else text)
    return options


@dataclass(frozen=True, repr=False)
class Access:
    """A run applies this around all its work, in its first process and in each worker."""

    storage_options: Mapping[str, Any] | None = option(
        None,
        "An option for fsspec, such as anon=true or s3.endpoint_url=URL. Never stored or printed.",
        "KEY=VALUE",
        parse=parse_storage_options,
        repeats=True,
        flag="--storage-option",
        shapes_output=False,
    )
    # The URLs that the user named with secrets in them, by their clean form.
    named: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.storage_options, Mapping | None):
            kind = type(self.storage_options).__name__
            raise InputError(f"storage_options must be a dict, not {kind}")

    def knowing(self, *addresses: object) -> Access:
        """Return an `Access` that can open what lies at or below these addresses.

        Lists are searched too, and whatever is no URL is ignored.
        """
        named = dict(self.named)
        for address in _strings(addresses):
            for link in address.split("::"):
                if (plain := split_secrets(link)[0]) != link:
                    named[plain] = link
        return replace(self, named=named)

    def with_environment(self) -> Access:
        """Return an `Access` that takes this process's storage credentials to other machines."""
        found = {name: text for name, text in os.environ.items() if _CREDENTIALS.fullmatch(name)}
        return replace(self, environment=found)

    @contextmanager
    def applied(self) -> Iterator[None]:
        # A worker serves one driver, so the variables stay, and its sessions outlast a task.
        if any(os.environ.get(name) != text for name, text in self.environment.items()):
            os.environ.update(self.environment)
            forget_sessions()
        token = _APPLIED.set(self)
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)
            _APPLIED.reset(token)

    def revealed(self, link: str) -> str:
        """Give a clean URL the secrets of the nearest address that the user named."""
        if link in self.named:
            return self.named[link]
        if not self.named or split_secrets(link)[0] != link:
            return link
        above = [plain for plain in self.named if f"{link}/".startswith(_folder_of(plain))]
        if not above:
            return link
        _, login, parameters = split_secrets(self.named[max(above, key=len)])
        return with_secrets(link, login, parameters)

    def redact(self, text: str) -> str:
        secrets = list(_strings([self.storage_options]))
        secrets += [value for name, value in self.environment.items() if SECRET_NAME.search(name)]
        for link in self.named.values():
            _, login, parameters = split_secrets(link)
            secrets += [login.split(":", 1)[-1], *(each.partition("=")[2] for each in parameters)]
        return redact(text, secrets)


_APPLIED: ContextVar[Access | None] = ContextVar("access", default=None)
_active: list[Access] = []


def current_access() -> Access:
    """A library's thread has no context of ours. It gets a run's access, if only one has any."""
    if (applied := _APPLIED.get()) is not None:
        return applied
    first, *others = [each for each in _active[:] if each != Access()] or [Access()]
    return first if all(each == first for each in others) else Access()


def _folder_of(address: str) -> str:
    """What the URLs of the files in a folder, or of those that match a pattern, start with."""
    start = address.find("/", address.index("://") + 3)
    if start >= 0 and (wild := re.search(r"[*?[]", address[start:])):
        fixed = address[: start + wild.start()]
        is_query = wild[0] == "?" and "=" in address[len(fixed) :]
        address = fixed if is_query else fixed.rpartition("/")[0]
    return f"{address.rstrip('/')}/"


def _strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            yield from _strings(value.values())
        elif isinstance(value, list | tuple | set | frozenset):
            yield from _strings(value)
