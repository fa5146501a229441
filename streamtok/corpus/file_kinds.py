"""Tells a file's kind and codec from its name, from `input_format`, or from its first bytes."""

from __future__ import annotations

import re
from functools import lru_cache

from ..errors import InputError

KNOWN_KINDS = (
    "streamtok reads .parquet and .arrow files, and .jsonl, .json, .csv, .tsv and .txt files, "
    "also as .gz, .zst, .bz2, .xz or .lz4"
)
HEAD_BYTES = 16

_KINDS = {
    "parquet": ("parquet", "pq"),
    "arrow": ("arrow", "arrows", "feather", "ipc"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "csv": ("csv", "tsv"),
    "text": ("txt", "text"),
}
_KIND_OF = {suffix: kind for kind, suffixes in _KINDS.items() for suffix in suffixes}
_CODECS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz", "lz4": "lz4"}
TABLES = ("parquet", "arrow")
# The magic bytes that start each binary format. No text starts with one of these.
_MAGIC = {
    "gz": rb"\x1f\x8b\x08",
    "zst": rb"\x28\xb5\x2f\xfd",
    "bz2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "lz4": rb"\x04\x22\x4d\x18",
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\x00\x00|\xff\xff\xff\xff..\x00\x00",
    "zip": rb"PK\x03\x04",
}
_FIRST_BYTES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, magic in _MAGIC.items()), re.DOTALL
)


def split_name(name: str) -> tuple[str, str | None, str | None]:
    """Return the stem, kind and codec of a name such as `web.jsonl.gz`; None for one it lacks.

    A compressed Parquet or Arrow file has no kind. The stem loses an unknown suffix too.
    """
    stem, suffix = _split_suffix(name)
    if codec := _CODECS.get(suffix):
        stem, suffix = _split_suffix(stem)
    kind = _KIND_OF.get(suffix)
    return stem, None if codec and kind in TABLES else kind, codec


def read_name(name: str) -> tuple[str, str | None, str | None]:
    """Return the last suffix, kind and codec of a bare file name. The last two may be None.

    It caches by suffix, and so is quicker than `split_name` for many names.
    """
    stem, _, suffix = name.lstrip(".").rpartition(".")
    if suffix.lower() in _CODECS and "." in stem:
        return _read_ending(stem.rpartition(".")[2], suffix)
    return _read_ending(suffix) if stem else ("", None, None)


@lru_cache(1024)
def _read_ending(*suffixes: str) -> tuple[str, str | None, str | None]:
    """Return the last suffix, kind and codec of a file name that ends with these suffixes."""
    return suffixes[-1].lower(), *split_name(".".join(("name", *suffixes)))[1:]


def holds_rows(name: str) -> bool:
    """Tell whether a file name is that of Parquet, Arrow, JSON Lines or compressed JSON.

    Such a file is surely a dataset's. Plain .json and .csv files have other uses too.
    """
    _, kind, codec = split_name(name)
    return kind in TABLES or (kind == "jsonl" and (bool(codec) or name[-5:].lower() != ".json"))


def _split_suffix(path: str) -> tuple[str, str]:
    """Return the stem, and the suffix in lower case without its dot. `splitext` is slower."""
    stem, _, suffix = path.rpartition(".")
    is_suffix = "/" not in suffix and stem.rstrip(".")[-1:] not in ("", "/")
    return (stem, suffix.lower()) if is_suffix else (path, "")


def parse_format(input_format: str) -> tuple[str, str | None]:
    """Return the kind and codec of a format such as `jsonl.zst`, or raise `InputError`."""
    suffixes = re.sub(r"\.gzip$", ".gz", str(input_format).strip().lower().lstrip("."))
    stem, kind, codec = split_name(f"name.{suffixes}")
    if kind is None or stem != "name":
        raise InputError(
            "input_format must be parquet or arrow, or jsonl, json, csv, tsv or txt, which may end "
            f"in .gz, .zst, .bz2, .xz or .lz4, not {input_format!r}"
        )
    # A file's name may not say which separator a header of one column has, so the kind does.
    return "tsv" if suffixes.startswith("tsv") else kind, codec


def is_binary(head: bytes) -> bool:
    """Tell whether a file with these first bytes may be compressed, or a table."""
    # A skippable frame of zstd or lz4 may come first.
    return bool(_FIRST_BYTES.match(head)) or head[1:4] == b"\x2a\x4d\x18"


def form_of(head: bytes) -> str | None:
    """Return the suffix, such as `gz`, of the binary format with these first bytes, or None."""
    return match.lastgroup if (match := _FIRST_BYTES.match(head)) else None


def misnamed(head: bytes, kind: str, codec: str | None) -> str | None:
    """Return a cause and remedy if `head`, a file's first bytes, shows another binary format.

    Return None if it fits the `kind` and `codec` that were expected, or shows no known format.
    """
    if not (form := form_of(head)):
        return None
    if _CODECS.get(form, form) == (codec or kind):
        return None
    if form == "zip":
        return "it is a zip archive: unpack it, or name its files as in 'zip://*.txt::all.zip'"
    if form in TABLES:
        return f"it is {form}, whatever its name says: read it with --input-format {form}"
    if kind in TABLES:
        return f"it is in {_CODECS[form]}: unpack it, or name its kind with --input-format"
    return (
        f"it is in {_CODECS[form]}, which its name does not say: read it with "
        f"--input-format {_KINDS.get(kind, [kind])[0]}.{form}"
    )
