"""Separates URLs from their secrets, and gives them names that are safe to store.

Any part of a query may be a secret.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..errors import InputError

WEB = ("http", "https")
SECRET_NAME = re.compile(r"sig(nature)?$|token|secret|passw|credential|key$|auth(?!or$)", re.I)
# The suffix that numbers the names of URLs which differ only in their queries.
NUMBER = re.compile(r"#\d{5,}(?=/|$)")

# Query parameters that are part of a signature. Release 0.1 stored all other parameters, so this
# pattern and `SECRET_NAME` must not change.
_SIGNING = re.compile(
    r"x-(amz|goog|oss|xet)-.*|.*(accesskeyid|accessid)|key-pair-id|policy|expires?|exp|hmac|jwt"
    r"|s(v|s|rt?|pr?|t|e|ip?|dd|es)|sk(oid|tid|t|e|s|v)|pwd?|pass|md5|hdnts",
    re.I,
)
# A password may hold `@` or `?`, and so may a query that follows the host at once.
_LINK = re.compile(r"(?s)([\w+.-]+)://(?:([^/?]*|[^/?:]*:[^/=]*)@)?(.*)")
_WEB_QUERY = re.compile(r"(?i)(^|::)https?://(?:(?!::)[^?])*\?")
# In other stores a question mark is mostly a wildcard.
_STORE_QUERY = re.compile(r"\?(?=[A-Za-z_][\w.-]*=[^*]*$)")
_URL_IN_TEXT = re.compile(r"\b[\w+.-]{1,32}://[^\s'\"<>]+")
# In these schemes `a:b@c` is no login: it names a repository and a revision, or a file.
_WITHOUT_SECRETS = ("git", "github", "gist", "zip", "tar", "memory", "file")
_SHORTEST_SECRET = 4
_SHORTEST_SIGNATURE = 16


class Link(NamedTuple):
    """A URL split into its plain form, its login and its query. `str` puts them together again.

    An fsspec chain such as `zip://a.txt::https://host/all.zip` has one link for each URL.
    """

    plain: str
    login: str = ""  # empty unless it holds a secret
    query: str = ""

    @classmethod
    def of(cls, text: str) -> Link:
        """Parse one URL. Other text becomes a link with no login or query."""
        if not (match := _LINK.fullmatch(text)) or match[1] in _WITHOUT_SECRETS:
            return cls(text)
        scheme, login, rest = match.groups("")
        web = scheme.lower() in WEB
        # On the web the user name may itself be a token. Elsewhere it is an account or a container.
        user = "" if web else login.partition(":")[0]
        path, *query = rest.split("?", 1) if web else _STORE_QUERY.split(rest, 1)
        plain = f"{scheme}://{user}{'@' * bool(user)}{path}"
        return cls(plain, login * (login != user), "".join(query))

    @property
    def is_web(self) -> bool:
        """Whether the scheme is HTTP or HTTPS."""
        return self.plain.partition("://")[0].lower() in WEB

    @property
    def selector(self) -> str:
        """The query without its signature parameters: the part that may choose the content."""
        return "&".join(each for each in self.query.split("&") if not _is_signature(each))

    @property
    def folder(self) -> str:
        """The URL as a folder that ends in a slash. A glob pattern is cut before its wildcard."""
        scheme, _, rest = self.plain.partition("://")
        host, _, path = rest.partition("/")
        if wild := re.search(r"[*?[]", path):
            path = path[: wild.start()].rpartition("/")[0]
        return f"{scheme}://{host}/{path}".rstrip("/") + "/"

    def secrets(self) -> list[str]:
        """Return the strings to keep out of messages: the password, the query and its values."""
        values = (each.split("=", 1)[-1] for each in self.query.split("&"))
        return [self.login.split(":", 1)[-1], self.query, *values]

    def __str__(self) -> str:
        """Return the whole URL, with its login and query, which may be secret."""
        url = self.plain
        if match := self.login and _LINK.fullmatch(url):
            url = f"{match[1]}://{self.login}@{match[3]}"
        # fsspec would take two colons for the end of the link.
        return f"{url}?{self.query.replace('::', '%3A%3A')}" if self.query else url


def split_chain(address: str) -> list[str]:
    """Split an fsspec chain at each `::`, except within a web URL's query."""
    end = match.end() if (match := _WEB_QUERY.search(address)) else len(address)
    *links, last = address[:end].split("::")
    return [*links, last + address[end:]]


def name_links(links: Iterable[Link]) -> dict[Link, str]:
    """Return the name under which each link is stored: its plain form, perhaps with a number.

    Links that may lead to the same plain URLs with different queries are numbered in the order of
    those queries. The first needs no number. Raises `InputError` if two differ only in a signature.
    """
    folders = {link: link.folder for link in links}
    known = set(folders.values())
    groups = defaultdict(list)
    for link, folder in folders.items():
        above = (folder[: slash.end()] for slash in re.finditer("/", folder))
        groups[next(each for each in above if each in known)].append(link)
    names: dict[Link, str] = {}
    for group in groups.values():
        selectors = sorted(dict.fromkeys(link.selector for link in group), key=_order)
        numbers = {selector: f"#{at:05}" * (at > 1) for at, selector in enumerate(selectors, 1)}
        names |= {link: link.plain + numbers[link.selector] for link in group}
    queries: dict[str, str] = {}
    for link, name in names.items():
        if queries.setdefault(name, link.query) != link.query:
            raise InputError(
                f"two inputs are {link.plain} but for a password, key or signature, which is "
                "never stored: name that file once, or if they are two files, download them"
            )
    return names


def redact(text: str, secrets: Iterable[str]) -> str:
    """Return a message with `***` for `secrets`, and without the login and query of any URL.

    A secret of under four characters is not replaced.
    """
    forms = {form for each in secrets for form in (each, unquote(each), quote(each, safe=""))}
    long = sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)
    for form in long:
        text = text.replace(f"?{form}", "?")  # it may hold a character that ends a URL in a text
    text = _URL_IN_TEXT.sub(
        lambda url: "::".join(Link.of(link).plain for link in split_chain(url[0])), text
    )
    for form in long:
        text = text.replace(form, "***")
    return text


def _order(selector: str) -> tuple[bool, list[str]]:
    """Return the key that sorts a query without its signature, with numbers compared by value.

    Long values may be signatures that change on renewal, so they are left out, and such URLs keep
    the user's order.
    """
    short = (p for p in selector.split("&") if len(p.split("=", 1)[-1]) < _SHORTEST_SIGNATURE)
    return bool(selector), [re.sub(r"\d+", lambda digits: digits[0].zfill(20), p) for p in short]


def _is_signature(parameter: str) -> bool:
    """Whether a query's `name=value` parameter is a credential or a part of a signature."""
    name, equals, _ = parameter.partition("=")
    return bool(equals and (SECRET_NAME.search(name) or _SIGNING.fullmatch(name)))
