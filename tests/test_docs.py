"""Runs the code blocks of the README and of each page of the manual, in order."""

import re

import pytest
from support.material import ROOT
from support.sandbox import run_beside_fixtures

BLOCK = re.compile(r"^( *)```(python|bash)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# Commands that install, or that would run the tests or benchmarks from within the tests.
NOT_RUN = re.compile(r"(?<![\w-])(pip|git|pytest)\s|pytest$|benchmarks/", re.MULTILINE)
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text(encoding="utf-8"))]


def script_of(page):
    """One program for the page, in which each Python block keeps its line numbers."""
    text = page.read_text(encoding="utf-8")
    lines = ["import subprocess as _subprocess", "if __name__ == '__main__':", "    pass"]
    for block in BLOCK.finditer(text):
        indent, language, code = block.groups()
        code = re.sub(f"(?m)^{indent}", "", code)
        if language == "python":
            code = "\n" * text.count("\n", 0, block.start(3)) + code
            lines.append(f"    exec(compile({code!a}, {str(page)!a}, 'exec'))")
        elif not NOT_RUN.search(code):
            command = ["bash", "-e", "-o", "pipefail", "-c", code]
            lines.append(f"    _subprocess.run({command!a}, check=True)")
    return "\n".join(lines)


def run(page, folder):
    (folder / "page.py").write_text(script_of(page))
    return run_beside_fixtures("page.py", folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("last", "fault"),
    [("```python\nassert x == 2\n```", 'page.md", line 8'), ("```bash\nfalse\ntrue\n```", "false")],
)
def test_a_wrong_block_fails(last, fault, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nx = 1\n```\n```bash\npip install nothing\n```\n{last}\n")
    done = run(page, tmp_path)
    assert done.returncode != 0
    assert fault in done.stderr


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / (path or page.name), anchor) for path, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [
        (path, anchor) for path, anchor in targets if anchor and anchor not in anchors(path)
    ] == []
