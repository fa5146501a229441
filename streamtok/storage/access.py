"""Storage options and URL credentials. They may be secret, so they are never stored or printed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import InputError
from ..options import option
from .sessions import forget_sessions
from .urls import NUMBER, SECRET_NAME, Link, name_links, redact, split_chain

# In a file's version string, this marker precedes a checksum of the file's first bytes.
SAMPLED = ";start="

# The environment variables that hold storage credentials. Those that name a file or a profile are
# left out: they mean nothing on another machine.
_CREDENTIALS = re.compile(
    r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|(DEFAULT_)?REGION|ENDPOINT_URL(_S3)?)"
    r"|AZURE_(STORAGE_\w+|CLIENT_ID|CLIENT_SECRET|TENANT_ID)"
    r"|GOOGLE_CLOUD_PROJECT|STORAGE_EMULATOR_HOST|GCSFS_\w+"
    r"|HF_(TOKEN|ENDPOINT)|FSSPEC_(?!CONFIG_DIR)\w+"
)


def parse_storage_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` flags into a dict, or raise `InputError` for a malformed one.

    Dotted keys nest. Values are JSON if they can be, but secrets, names and headers stay text.
    """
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
    """The storage options and credentials with which a run opens its URLs.

    Elsewhere a URL goes by its *name*, which has no password or query and is safe to store. This
    class maps names back to the real URLs. A run does all its work inside `applied()`, in its first
    process and in each worker.
    """

    storage_options: Mapping[str, Any] | None = option(
        None,
        "An option for fsspec, such as anon=true or s3.endpoint_url=URL. Never stored or printed.",
        "KEY=VALUE",
        parse=parse_storage_options,
        repeats=True,
        flag="--storage-option",
        shapes_output=False,
    )
    # The name of each URL that the user gave with a password or a query.
    names: Mapping[Link, str] = field(default_factory=dict)
    # The URLs, without secrets, whose versions an earlier run stored without a checksum.
    unsampled: frozenset[str] = frozenset()
    # A random id of a run that reads from the Hub. The Hub's answers are cached under it, so that a
    # later run sees later commits.
    hub_visit: str = ""
    # The driver's credential variables, to be set in workers on other machines.
    environment: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Raise `InputError` unless `storage_options` is a mapping or None."""
        if not isinstance(self.storage_options, Mapping | None):
            kind = type(self.storage_options).__name__
            raise InputError(f"storage_options must be a dict, not {kind}")

    def knowing(self, *addresses: object) -> Access:
        """Return a copy that also holds the passwords and queries of these URLs.

        It can then open, by name alone, any file at or below them. Lists are searched too, and
        whatever is not a URL is ignored.
        """
        texts = (
            text for each in _strings(addresses) if "://" in each for text in split_chain(each)
        )
        links = [*map(Link.of, texts)]
        names = dict(self.names)
        if new := [link for link in links if (link.login or link.query) and link not in names]:
            found = name_links([*names, *links])
            names |= {link: found[link] for link in new}
        on_hub = any(link.plain.startswith("hf://") for link in links)
        return replace(self, names=names, hub_visit=self.hub_visit or os.urandom(8).hex() * on_hub)

    def continuing(self, earlier: Callable[[], Mapping[str, str]], alike: bool = False) -> Access:
        """Return a copy that gives files the names and versions that earlier runs stored.

        Release 0.1 kept a query's `selector` in the stored URL, and took no checksum. `earlier`
        returns the version of each stored URL, and is called only if some URL has a selector. With
        `alike`, one URL stored in that form shows that all were named so, even those that are not
        stored yet.
        """
        if not (links := [link for link in self.names if link.selector]):
            return self
        stored = {
            Link.of(split_chain(url)[-1]): SAMPLED in version for url, version in earlier().items()
        }
        former = {link: Link(link.plain, "", link.selector) for link in links}
        kept = {link: old for link, old in former.items() if old in stored}
        kept = former if alike and kept else kept
        names = {link: f"{old.plain}?{old.query}" for link, old in kept.items()}
        plain = {link.plain for link in links}
        unsampled = plain & {old.plain for old, sampled in stored.items() if not sampled}
        unsampled |= {link.plain for link in kept}
        return replace(self, names={**self.names, **names}, unsampled=frozenset(unsampled))

    def with_environment(self) -> Access:
        """Return a copy that carries this process's credential variables to other machines."""
        found = {name: text for name, text in os.environ.items() if _CREDENTIALS.fullmatch(name)}
        return replace(self, environment=found)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Make this the `current_access()` inside a `with` block, and set its variables."""
        # The variables are not restored afterwards: a worker serves one driver, and can then keep
        # its connections from one task to the next.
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

    def name_of(self, text: str) -> str:
        """Return the secret-free name of a URL that the user gave, or that a listing found."""
        if text in self._links:
            return text
        if (link := Link.of(text)) in self.names:
            return self.names[link]
        # In a store's listing, what looks like a query is a part of the key.
        return link.plain if link.is_web or not link.query else f"{link.plain}?{link.query}"

    def split_number(self, name: str) -> tuple[str, str]:
        """Split a name into its URL and any number, like `#00002`, that `name_links` added."""
        if (match := NUMBER.search(name)) and match[0] in self._numbers:
            return name[: match.start()] + name[match.end() :], match[0]
        return name, ""

    def revealed(self, name: str) -> str:
        """Return the real URL for a name, with its password and query put back.

        A file that a listing found gets those of the nearest folder above it that the user gave.
        """
        if name in self._links:
            return str(self._links[name])
        if not self.names:
            return name
        plain, number = self.split_number(name)
        link = Link.of(plain)
        if not (link.login or (link.is_web and link.query)):
            for slash in reversed([*re.finditer("/", f"{plain}/")]):
                if above := self._folders.get((f"{plain}/"[: slash.end()], number)):
                    query = above.query if link.is_web else link.query
                    return str(Link(link.plain, above.login, query))
        return str(link)

    def hides_selector(self, name: str) -> bool:
        """Whether a URL's stored name leaves out a query that may choose which file is sent.

        The same name might then stand for another file in another run. False for a URL that an
        earlier run stored without a checksum.
        """
        link = Link.of(self.revealed(name))
        return bool(link.selector) and link.plain not in self.unsampled

    def redact(self, text: str) -> str:
        """Return another library's message without any secret of this run."""
        secrets = list(_strings([self.storage_options]))
        secrets += [value for name, value in self.environment.items() if SECRET_NAME.search(name)]
        return redact(text, secrets + [each for link in self.names for each in link.secrets()])

    @cached_property
    def _links(self) -> dict[str, Link]:
        """The real URL of each name."""
        return {name: link for link, name in self.names.items()}

    @cached_property
    def _numbers(self) -> dict[str, None]:
        """The `#NNNNN` suffixes that the names have, as an ordered set."""
        return dict.fromkeys(name.removeprefix(link.plain) for link, name in self.names.items())

    @cached_property
    def _folders(self) -> dict[tuple[str, str], Link]:
        """The real URLs, keyed by the folder that each covers and by its name's number."""
        names = self.names.items()
        return {(link.folder, name.removeprefix(link.plain)): link for link, name in names}


_APPLIED: ContextVar[Access | None] = ContextVar("access", default=None)
_active: list[Access] = []


def current_access() -> Access:
    """Return the `Access` that the calling code runs under.

    A thread that a library started does not inherit our context. It gets the `Access` of the active
    runs if all that have one agree, and else an empty one.
    """
    if (applied := _APPLIED.get()) is not None:
        return applied
    first, *others = [each for each in _active[:] if each != Access()] or [Access()]
    return first if all(each == first for each in others) else Access()


def _strings(values: Iterable[object]) -> Iterator[str]:
    """Yield every string among the values, searching nested dicts and collections too."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            yield from _strings(value.values())
        elif isinstance(value, list | tuple | set | frozenset):
            yield from _strings(value)
