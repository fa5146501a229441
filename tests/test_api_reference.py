"""docs/api.md is what its script makes of today's docstrings."""

import runpy

from support.material import ROOT

import streamtok

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_api_reference.py"))
    assert script["reference"]() == PAGE, "run scripts/write_api_reference.py"


def test_the_page_names_every_export():
    assert [name for name in streamtok.__all__ if f"`{name}`" not in PAGE] == []
