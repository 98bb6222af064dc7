"""The page and the notebook's view, as Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from pick_best import PickBestTokenizer, compare
from tests import tiny

MARKUP = """"'></bdi><img src=x onerror=document.title=1><script>document.title=1</script>&amp;{{ 7 }}"""
SCRIPTS = {"hi": "क्षत्रिय परीक्षण दुनिया हिन्दी", "ar": "مَرْحَبًا بالعالم الجميل", "th": "น้ำที่สวัสดีครับ"}
MEASURE = """<script>
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
function width(element) {
  const range = document.createRange();
  range.selectNodeContents(element);
  return range.getBoundingClientRect().width;
}
function sample(element) {
  const found = {text: element.textContent, width: width(element)};
  found.direction = getComputedStyle(element).direction;
  found.colours = all("span", element).map(span => getComputedStyle(span).backgroundColor);
  element.textContent = found.text;
  return {...found, unpainted: width(element)};
}
document.body.dataset.found = JSON.stringify({
  title: document.title,
  foreign: all("img, script, link, [src], [href], [onerror]").length - 1,
  overflow: document.documentElement.scrollWidth > innerWidth,
  names: all("#bars .name").map(element => element.textContent),
  bars: all(".chart").map(chart => all(".bar", chart).map(bar => bar.getBoundingClientRect().width)),
  heat: all("#overlap td[title]").map(cell => getComputedStyle(cell).backgroundColor),
  samples: all(".text").map(sample),
  notebook: all(".mathjax_ignore p, .mathjax_ignore bdi").map(element => element.textContent),
});
</script></body>"""


@pytest.fixture(scope="module")
def composite():
    member = tiny.byte_level("hi")
    member.add_tokens([MARKUP])
    member.name_or_path = MARKUP
    return PickBestTokenizer([tiny.byte_level(), member])


@pytest.fixture(scope="module")
def comparison(composite):
    corpora = {name: iter([text]) for name, text in {**SCRIPTS, MARKUP: MARKUP}.items()}
    return compare({"base": tiny.byte_level(), MARKUP: composite}, corpora)


@pytest.fixture(scope="module")
def found(comparison, composite, tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("page")
    # Without its policy the page runs the measuring script, and would run one that the escaping let through.
    page, policies = re.subn(r'<meta http-equiv="Content-Security-Policy".*', "", comparison.to_html())
    assert policies == 1
    page = page.replace("</body>", composite.explain(MARKUP)._repr_html_() + MEASURE)
    (folder / "page.html").write_text(page, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update --window-size=1200,900"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags.split(), f"--user-data-dir={folder}/profile", (folder / "page.html").as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    return json.loads(html.unescape(re.search(r'data-found="([^"]*)"', dom)[1]))


def test_markup_stays_text_and_nothing_is_fetched(found):
    assert (found["title"], found["foreign"], found["overflow"]) == ("Tokenizers compared", 0, False)
    assert found["names"][:2] == ["base", MARKUP]
    assert found["samples"][-1]["text"] == MARKUP
    assert found["notebook"] == [MARKUP, "", MARKUP]


def test_bars_and_heat_are_to_scale(found, comparison):
    for (first, second), corpus in zip(found["bars"], [*comparison.corpora, comparison.total], strict=True):
        assert second / first == pytest.approx(corpus.costs[1].tokens / corpus.costs[0].tokens, abs=0.01)
    size, shared = comparison.overlap.shared[0]
    assert found["heat"][:2] == ["rgb(66, 146, 198)", f"rgba(66, 146, 198, {round(shared / size, 2)})"]


def test_colouring_leaves_the_shaping_and_the_direction_of_a_script(found):
    for sample, (name, text) in zip(found["samples"][1::2], SCRIPTS.items(), strict=False):
        assert (sample["text"], sample["direction"]) == (text, "rtl" if name == "ar" else "ltr")
        assert sample["width"] == pytest.approx(sample["unpainted"], abs=1)
    plain, hindi = found["samples"][:2]
    assert len(set(plain["colours"])) == 1
    assert "rgb(253, 191, 111)" in hindi["colours"]


def test_a_letter_keeps_its_marks_and_conjuncts(composite):
    stretches = composite.explain("क्षि e\u0301น้ำ👍🏽").stretches()
    assert [part.strip() for part, _ in stretches if part.strip()] == ["क्षि", "e\u0301", "น้ำ", "👍🏽"]


def test_unknown_text_is_struck_through_and_controls_are_shown(composite):
    painted = PickBestTokenizer([tiny.wordpiece()]).explain("the 你").painted()
    assert re.findall(r"line-through[^>]*>([^<]*)", painted) == [" 你"]
    assert re.sub("<.*?>", "", composite.explain("a\0\u202eb").painted()) == "a␀&lt;U+202E&gt;b"


def test_a_notebook_gets_the_page_in_a_frame(comparison):
    source = re.fullmatch(r'<iframe sandbox .*? srcdoc="([^"]*)"></iframe>', comparison._repr_html_())[1]
    assert html.unescape(source) == comparison.to_html()
