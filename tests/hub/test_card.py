import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from pick_best import PickBestTokenizer, compare, push
from pick_best.evaluation.results import Evaluation, Row
from tests import tiny

pytestmark = pytest.mark.usefixtures("unchecked")


def texts_of(card):
    """What a reader sees in each heading, paragraph and cell, and the kinds of markup that they hold."""
    blocks = [
        t for t in MarkdownIt("js-default", {"html": True}).parse(ModelCard(card).text) if t.type != "fence"
    ]
    inlines = [block.children for block in blocks if block.type == "inline"]
    kinds = {token.type for token in [*blocks, *(child for children in inlines for child in children)]}
    return ["".join(child.content for child in children) for children in inlines], kinds


def test_the_card_lists_members_ranges_settings_and_the_comparison():
    en, nl = tiny.byte_level(), tiny.byte_level("nl")
    en.name_or_path = "some-owner/english"
    tok = PickBestTokenizer([en, nl], granularity="text")
    tok.add_tokens(["<later>"])
    comparison = compare({"base": en, "both": tok}, {"nl": iter(["Hallo wereld, een geheim."])})
    card = push(tok, "me/tok", tags="dutch: yes", comparison=comparison).card
    tags = ["tokenizer", "pick_best", "custom_code", "dutch: yes"]
    assert ModelCard(card).data.to_dict() == {"library_name": "transformers", "tags": tags}
    for part in (
        "| 0 | [some-owner/english](https://huggingface.co/some-owner/english) |",
        f"| {len(en)} | 0 to {len(en) - 1} |",
        f"| 1 | unnamed | {len(nl)} | {len(en)} to {len(tok) - 2} |",
        f"Ids {len(tok) - 1} to {len(tok) - 1} are tokens that were added later.",
        "each member's licence applies",
        "| Granularity | text |\n| Fidelity | strict |",
        f"| both | {len(tok.encode('Hallo wereld, een geheim.'))} | {comparison.total.costs[1].saving:.1%} |",
        "### Members of both, on nl",
    ):
        assert part in card
    assert "geheim" not in card


@pytest.mark.parametrize(
    ("granularity", "rule"),
    [(None, "It keeps the first member's tokens"), ("span", "For each span it keeps the shortest")],
)
def test_the_card_states_the_rule(granularity, rule):
    tok = PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")], granularity=granularity)
    card = push(tok, "me/tok").card
    assert rule in card
    assert ("shortest" in card) == (granularity == "span")
    assert f"| Granularity | {granularity or 'word'} |" in card


def test_the_card_has_an_evaluation_from_its_file(tmp_path):
    rows = [Row("<b>|hi", "old", 4, 900, 800, 1.25), Row("<b>|hi", "*new*", 4, 900, 200, 1.5)]
    (file := tmp_path / "evaluation.json").write_text(Evaluation("cpu", rows).to_json())
    texts, kinds = texts_of(push(tiny.byte_level(), "me/model", evaluation=file).card)
    assert texts[-12:] == [
        *("Corpus", "Model", "Tokens", "Bits per byte"),
        *("<b>|hi", "old", "800", "1.250"),
        *("<b>|hi", "*new*", "200 (-75.0%)", "1.500 (+20.0%)"),
    ]
    assert not kinds & {"html_inline", "em_open"}
    with pytest.warns(UserWarning, match="the results are not published"):
        push(tiny.byte_level(), "me/model", evaluation=file)
    file.write_text("{}")
    with pytest.raises(ValueError, match="is not an evaluation"):
        push(tiny.byte_level(), "me/other", evaluation=file)


def test_markup_in_a_name_or_a_token_stays_text():
    markup = r"<img src=x> [a](b) ![c](d) `e` *f* _g_ ~~h~~ | \| &amp; {{ 1 }} $i$"
    member = tiny.byte_level("nl")
    member.name_or_path = markup + "\n# j"
    tok = PickBestTokenizer([tiny.byte_level(), member], pad_token=markup)
    card = push(tok, "me/tok", comparison=compare({markup: tok}, {markup: iter(["Hallo"])})).card
    texts, kinds = texts_of(card)
    assert texts.count(markup) == 2
    assert markup + r"\n# j" in texts
    assert f"Members of {markup}, on {markup}" in texts
    assert not kinds & {"html_inline", "html_block", "link_open", "image", "em_open", "s_open"}
