"""Keeps passwords and signatures out of the URLs that are stored, and out of messages."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

SECRET_NAME = re.compile(r"sig(nature)?$|token|secret|passw|credential|key$|auth(?!or$)", re.I)
# These come with a signature, and change when it is renewed.
_SIGNING = re.compile(
    r"x-(amz|goog|oss|xet)-.*|.*(accesskeyid|accessid)|key-pair-id|policy|expires?|exp|hmac|jwt"
    r"|s(v|s|rt?|pr?|t|e|ip?|dd|es)|sk(oid|tid|t|e|s|v)|pwd?|pass|md5|hdnts",
    re.I,
)
_LINK = re.compile(r"(?s)([\w+.-]+)://(?:([^/]*)@)?(.*)")
_URL_IN_TEXT = re.compile(r"\b[\w+.-]{1,32}://[^\s'\"<>]+")
# Here `a:b@c` names a repository and a revision, or a file.
_WITHOUT_LOGIN = ("git", "github", "gist", "zip", "tar", "memory", "file")
WEB = ("http", "https")
_SHORTEST_SECRET = 4


def clean(address: str) -> str:
    """Return an address without its secrets. It stays the same when they are renewed."""
    return "::".join(split_secrets(link)[0] for link in address.split("::"))


def split_secrets(link: str) -> tuple[str, str, list[str]]:
    """Return a URL's clean form, its secret login, and its secret `name=value` parameters."""
    if not (match := _LINK.fullmatch(link)) or match[1] in _WITHOUT_LOGIN:
        return link, "", []
    scheme, login, rest = match.groups("")
    # On the web a token may stand for the user. Elsewhere that is an account or a container.
    user = "" if scheme.lower() in WEB else login.partition(":")[0]
    path, _, query = rest.partition("?")
    parameters = query.split("&")
    if secret := [each for each in parameters if _is_secret(each)]:
        kept = "&".join(each for each in parameters if each not in secret)
        rest = f"{path}?{kept}" if kept else path
    return f"{scheme}://{user}{'@' * bool(user)}{rest}", login * (login != user), secret


def with_secrets(link: str, login: str, parameters: list[str]) -> str:
    """Undo `split_secrets`."""
    if match := login and _LINK.fullmatch(link):
        link = f"{match[1]}://{login}@{match[3]}"
    return f"{link}{'&' if '?' in link else '?'}{'&'.join(parameters)}" if parameters else link


def redact(text: str, secrets: Iterable[str]) -> str:
    """Take `secrets` out of another library's message, and those of any URL in it."""
    text = _URL_IN_TEXT.sub(lambda url: clean(url[0]), text)
    forms = {form for each in secrets for form in (each, unquote(each), quote(each, safe=""))}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _SHORTEST_SECRET:
            text = text.replace(form, "***")
    return text


def _is_secret(parameter: str) -> bool:
    name, equals, _ = parameter.partition("=")
    return bool(equals and (SECRET_NAME.search(name) or _SIGNING.fullmatch(name)))
