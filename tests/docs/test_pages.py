import re
import runpy

import pytest

from tests.docs.markdown import BLOCK, PAGES, ROOT, anchors

LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    linked = {ROOT / path for path, _ in LINK.findall(PAGES[0].read_text("utf-8"))}
    assert set(PAGES[1:]) <= linked


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|\.sh|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    homes = (ROOT, ROOT / "pick_best", ROOT / "pick_best/runtime")
    missing = {name for name in named if not any((home / name).exists() for home in homes)}
    assert missing == {"pick_best_tokenizer.py"}  # Saving makes this one.


def test_the_reference_is_up_to_date():
    current = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["reference"]()
    saved = (ROOT / "docs/reference.md").read_text("utf-8")
    assert saved == current, "docs/reference.md is stale; run `python scripts/write_reference.py`."
