"""Runs the code blocks of the README and of each page of the manual, and follows their links.

A block marked `output` shows what the code block before it prints. Each of its lines must be
printed, in that order. `...` stands for any text, and times, sizes and losses are not compared.
"""

import re
from importlib.util import find_spec
from itertools import pairwise

import pytest
from support.material import ROOT, missing
from support.sandbox import run_beside_fixtures

BLOCK = re.compile(r"^( *)```(python|bash|output)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# Commands that install, or that would run the tests or benchmarks from within the tests.
NOT_RUN = re.compile(r"(?<![\w-])(pip|git|pytest)\s|pytest$|benchmarks/", re.MULTILINE)
NEEDS_TORCH = re.compile(r"^(from|import) torch|^from transformers .*\bTrainer\b", re.MULTILINE)
VARYING = re.compile(r"[\d.]+ (s|[kMG]?B(/s)?)\b|(?<=[Ll]oss: ).+")
NEXT_BLOCK = "-- next block --"
DOCS = sorted((ROOT / "docs").rglob("*.md"))
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text(encoding="utf-8"))]


def script_of(page):
    """One program for the page, in which each Python block keeps its line numbers.

    It prints everything to standard error, and `NEXT_BLOCK` before each block.
    """
    text = page.read_text(encoding="utf-8")
    lines = [
        "import os as _os, subprocess as _subprocess, sys as _sys",
        "if __name__ == '__main__':",
        "    _os.dup2(2, 1)",
        "    _sys.stdout.reconfigure(line_buffering=True)",
    ]
    for block in BLOCK.finditer(text):
        indent, language, code = block.groups()
        code = re.sub(f"(?m)^{indent}", "", code)
        lines.append(f"    print({NEXT_BLOCK!r})")
        if language == "python":
            code = "\n" * text.count("\n", 0, block.start(3)) + code
            lines.append(f"    exec(compile({code!a}, {str(page)!a}, 'exec'))")
        elif language == "bash" and not NOT_RUN.search(code):
            command = ["bash", "-e", "-o", "pipefail", "-c", code]
            lines.append(f"    _subprocess.run({command!a}, check=True)")
    return "\n".join(lines)


def run(page, folder):
    (folder / "page.py").write_text(script_of(page))
    return run_beside_fixtures("page.py", folder)


def comparable(line):
    return " ".join(VARYING.sub("#", line).split())


def check_output(page, folder, printed):
    """Fail at the first line of an `output` block that the block before it did not print."""
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    parts = printed.replace(f"{folder}/", "").split(NEXT_BLOCK)[1:]
    for (_, real), (block, _) in pairwise(zip(blocks, parts, strict=True)):
        if block[2] == "output":
            lines = map(comparable, real.splitlines())
            for shown in filter(lambda line: line.strip(" ."), block[3].splitlines()):
                pattern = ".*".join(map(re.escape, comparable(shown).split("...")))
                assert any(re.fullmatch(pattern, line) for line in lines), f"{shown!r} in\n{real}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page, tmp_path):
    if NEEDS_TORCH.search(page.read_text(encoding="utf-8")) and not find_spec("torch"):
        missing("torch")
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stderr
    check_output(page, tmp_path, done.stderr)


@pytest.mark.parametrize("shown", ["3 rows", "2 rows\n1 row", "1", "earlier"])
def test_wrong_output_fails(shown, tmp_path):
    page = tmp_path / "page.md"
    code = "```python\nprint('earlier')\n```\n```bash\necho 1 row; echo 2 rows >&2\n```\n"
    page.write_text(f"{code}```output\n1 row\n...\n2 ...\n```\n")
    printed = run(page, tmp_path).stderr
    check_output(page, tmp_path, printed)
    page.write_text(f"{code}```output\n{shown}\n```\n")
    with pytest.raises(AssertionError):
        check_output(page, tmp_path, printed)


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


def prose(page):
    """The page without its fenced blocks, in which `#` and brackets are code."""
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or picture that stays in the project."""
    found = re.findall(r"\]\((?!https?://)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = [
        f"{path.relative_to(ROOT)}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(DOCS) - {path for path, _ in links(ROOT / "README.md")} == set()


def test_pages_that_the_code_names_exist():
    folders = ("streamtok", "benchmarks", "examples", "scripts", "tests")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"(?<![\w/\"'])docs/[\w/-]+\.md", text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
