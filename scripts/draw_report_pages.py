"""Writes docs/pictures/: screenshots of the `stats` and `compare` pages that the guides make.

    python scripts/draw_report_pages.py

It runs the guides' own commands, and needs Chromium and pngquant.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
WIDTH = 1120
# For each picture: the guide that writes NAME.html, and the height to show of that page.
PICTURES = {"stats": ("tutorial.md", 760), "compare": ("guides/vocabulary.md", 830)}


def write_page(name: str, guide: Path, folder: Path) -> Path:
    """Run the guide's shell blocks in `folder` until one has written the page, and return it."""
    page = folder / f"{name}.html"
    for block in re.findall(r"(?ms)^```bash\n(.*?)^```$", guide.read_text("utf-8")):
        subprocess.run(["bash", "-ec", block], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        if page.exists():
            break
    page.write_text(page.read_text("utf-8").replace(f"{folder}/", ""), "utf-8")
    return page


def draw(page: Path, height: int, picture: Path) -> None:
    """Take a screenshot of the top of the page, with no use of the network."""
    shot = page.with_suffix(".png")
    browser = [
        *("chromium", "--headless", "--no-sandbox", "--hide-scrollbars"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--user-data-dir={page.parent / 'profile'}",
        f"--window-size={WIDTH},{height}",
        f"--screenshot={shot}",
    ]
    subprocess.run([*browser, page.as_uri()], check=True, capture_output=True)
    subprocess.run(["pngquant", "--force", "--strip", "--output", picture, "64", shot], check=True)


def main() -> None:
    (DOCS / "pictures").mkdir(exist_ok=True)
    for name, (guide, height) in PICTURES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary).resolve()
            shutil.copytree(ROOT / "fixtures" / "samples", folder / "fixtures" / "samples")
            draw(write_page(name, DOCS / guide, folder), height, DOCS / "pictures" / f"{name}.png")


if __name__ == "__main__":
    main()
