"""What surrounds a report in HTML: one page, which loads nothing else and runs no script."""

from __future__ import annotations

from html import escape
from importlib.resources import files


def page(title: str, body: str, *packages: str) -> str:
    """Return an HTML page around `body`, which is markup. Each of `packages` adds its CSS."""
    sheets = (files(package).joinpath("page.css") for package in (__package__, *packages))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>
{"".join(sheet.read_text("utf-8") for sheet in sheets)}</style>
</head>
<body>
{body}
</body>
</html>
"""
