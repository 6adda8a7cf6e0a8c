import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.*)", page.read_text())
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text()))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [each for each in targets if not each[0].exists() or (each[1] and each[1] not in anchors(each[0]))] == []


def test_every_page_is_listed():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
def test_the_patch_takes_effect():
    [example] = re.findall(r"(?s)```python\n(.*?)```", PAGES[0].read_text())
    script = f"{example}\nfrom vllm.utils.math_utils import round_down\nprint(round_down(3, 8))"
    assert (
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()[-1]
        == "8"
    )
