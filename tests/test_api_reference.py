"""docs/api.md and keywords.py are what their scripts make of today's source."""

import ast
import runpy

from support.material import ROOT

import streamtok

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_api_reference.py"))
    assert script["reference"]() == PAGE, "run scripts/write_api_reference.py"


def test_the_page_names_every_export():
    assert [name for name in streamtok.__all__ if f"`{name}`" not in PAGE] == []


def test_the_keywords_for_type_checkers_are_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_keywords.py"))
    stored = script["MODULE"].read_text("utf-8")
    assert ast.dump(ast.parse(script["source"]())) == ast.dump(ast.parse(stored)), "run the script"
