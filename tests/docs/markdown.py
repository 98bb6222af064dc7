"""Find the manual's pages, and the examples in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- not run: (?P<reason>\S.*?) -->\n)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE
)
_NOT_CODE = ("text", "json")


class Example(NamedTuple):
    language: str
    code: str
    line: int
    """The number of lines above the code."""


def examples(markdown):
    """Every block of code, except those below a line `<!-- not run: REASON -->`."""
    return [
        Example(block["language"], block["code"], markdown.count("\n", 0, block.start("code")))
        for block in BLOCK.finditer(markdown)
        if not block["reason"] and block["language"] not in _NOT_CODE
    ]


def anchors(markdown):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", markdown), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
