import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pick_best import PickBestTokenizer, compare
from pick_best.report import measure
from pick_best.report.comparison import Comparison
from pick_best.report.naming import corpus_names
from pick_best.report.tables import percent, verdict
from tests import tiny

pytestmark = pytest.mark.filterwarnings("ignore:Member")

TEXTS = [
    *tiny.TEXTS.values(),
    "Hallo <|end|> wereld</s>[SEP]",
    "cafe\u0301  ﬁn\t",
    " ",
    "<|end|>",
    "the test",
]
COMPOSITES = {
    "exact spans": lambda: ([tiny.byte_level(), tiny.byte_level("nl"), tiny.byte_level("nl", "hi")], {}),
    "mixed spans": lambda: (
        [tiny.sentencepiece_bpe(), tiny.unigram("hi"), tiny.byte_level("nl", nfc=True)],
        {},
    ),
    "two by span": lambda: ([tiny.byte_level(), tiny.wordpiece("nl")], {}),
    "mixed texts": lambda: ([tiny.wordpiece(), tiny.unigram("hi", "fr"), tiny.byte_level("nl")], {}),
    "by length": lambda: (
        [tiny.byte_level(), tiny.unigram("nl")],
        {"granularity": "text", "fidelity": "any"},
    ),
}


def tokens_of(tokenizer, texts):
    return sum(map(len, tokenizer(texts, add_special_tokens=False)["input_ids"]))


def only_cost(tokenizer, texts):
    return compare(tokenizer, iter(texts)).total.costs[0]


@pytest.mark.parametrize("make", [tiny.byte_level, tiny.sentencepiece_bpe, tiny.unigram, tiny.wordpiece])
def test_figures_equal_those_counted_by_hand_on_the_stock_tokenizer(make):
    first, tok = tiny.byte_level("hi"), make()
    cost = compare([first, tok], iter(TEXTS)).corpora[0].costs[1]
    rows = tok(TEXTS, add_special_tokens=False)["input_ids"]
    ids = [index for row in rows for index in row]
    decoded = [tok.decode(row, clean_up_tokenization_spaces=False) for row in rows]
    assert cost.tokens == len(ids)
    assert cost.saving == pytest.approx(1 - len(ids) / tokens_of(first, TEXTS))
    assert cost.bytes_per_token == len("".join(TEXTS).encode()) / len(ids)
    assert cost.tokens_per_word == len(ids) / len(" ".join(TEXTS).split())
    assert cost.unknown_share == ids.count(tok.unk_token_id) / len(ids)
    assert cost.round_trips == sum(map(str.__eq__, decoded, TEXTS))
    assert cost.vocab_used_share == len(set(ids)) / len(tok)
    assert cost.members == []


def test_byte_fallback_is_raw_bytes_and_parts_of_characters():
    assert only_cost(tiny.byte_level(), ["a你"]).byte_fallback_share == 3 / 4
    tokens = tiny.sentencepiece_bpe().tokenize("the\t你")
    assert tokens[1:] == ["<0x09>", "<0xE4>", "<0xBD>", "<0xA0>"]
    assert only_cost(tiny.sentencepiece_bpe(), ["the\t你"]).byte_fallback_share == 4 / 5


@pytest.mark.parametrize("kind", COMPOSITES)
def test_members_agree_with_explain_and_with_building_the_composite_without_each(kind):
    members, rule = COMPOSITES[kind]()
    tok = PickBestTokenizer(members, **rule)
    smaller = [PickBestTokenizer(members[:i] + members[i + 1 :], **rule) for i in range(1, len(members))]
    pieces = st.sampled_from([*" ".join(TEXTS).split(), " ", " ", "\n", "\u0301"])

    def check(texts):
        cost, explained = only_cost(tok, texts), [tok.explain(text) for text in texts]
        assert cost.tokens == tokens_of(tok, texts)
        decoded = [tok.decode(e.ids, clean_up_tokenization_spaces=False) for e in explained]
        assert cost.round_trips == sum(map(str.__eq__, decoded, texts))
        for index, member in enumerate(cost.members):
            assert member.wins == sum(e.members[index].won for e in explained)
            assert member.barred == sum(e.members[index].barred for e in explained)
            assert member.tokens_won == sum(t.member == index for e in explained for t in e.tokens)
        assert [(m.extra_tokens_if_dropped, m.ids_saved_if_dropped) for m in cost.members] == [
            (None, None),
            *((tokens_of(rest, texts) - cost.tokens, len(tok) - len(rest)) for rest in smaller),
        ]

    check(TEXTS)
    texts = st.lists(st.lists(pieces, min_size=1, max_size=8).map("".join), min_size=1, max_size=3)
    settings(max_examples=20)(given(texts)(check))()


def test_text_that_every_member_drops_is_no_token():
    def without_unknown(language):
        tok = tiny.sentencepiece_bpe(language)
        tok.backend_tokenizer.model.byte_fallback, tok.backend_tokenizer.model.unk_token = False, None
        return tok

    members, texts = [without_unknown("en"), without_unknown("nl")], ["the 你 wereld"]
    tok = PickBestTokenizer(members)
    cost = only_cost(tok, texts)
    assert (cost.tokens, cost.round_trips) == (tokens_of(tok, texts), 0)
    assert cost.tokens + cost.members[1].extra_tokens_if_dropped == tokens_of(members[0], texts)


def test_blocks_do_not_change_a_figure_and_the_total_pools_the_corpora(monkeypatch):
    toks = [tiny.unigram(), PickBestTokenizer(COMPOSITES["mixed spans"]()[0])]
    whole = compare(toks, iter(TEXTS))
    monkeypatch.setattr(measure, "_BATCH_CHARACTERS", 50)
    split = compare(toks, {"a": iter(TEXTS[:3]), "b": iter(TEXTS[3:])})
    assert replace(split.total, name="corpus") == whole.total
    assert [corpus.documents for corpus in split.corpora] == [3, len(TEXTS) - 3]


def test_overlap_goes_by_bytes_and_lists_each_vocabulary_once():
    en, nl = tiny.byte_level(), tiny.byte_level("nl")
    overlap = compare({"both": PickBestTokenizer([en, nl]), "en": en}, iter(TEXTS)).overlap
    a, b = (set(tok.get_vocab()) - {"<|end|>", "<|user|>"} for tok in (en, nl))
    assert (overlap.names, overlap.shared) == (
        ["en", "member 1"],
        [[len(a), len(a & b)], [len(a & b), len(b)]],
    )


def test_a_lossy_tokenizer_is_not_recommended_for_being_short():
    result = compare({"bytes": tiny.byte_level(), "lossy": tiny.wordpiece()}, iter([tiny.TEXTS["hi"]]))
    assert verdict(result.total) == (
        "Fewest tokens with no text lost: bytes. lossy needs fewer, but changes 100% of the documents."
    )


def test_among_lossy_tokenizers_unknown_tokens_outweigh_length():
    result = compare({"en": tiny.wordpiece(), "hi": tiny.unigram("hi")}, iter(["दिन\nदिन"]))
    english, hindi = result.total.costs
    assert (english.round_trips, hindi.round_trips, hindi.unknown_share) == (0, 0, 0)
    assert "lose least: hi, " in verdict(result.total)
    assert verdict(result.total).endswith("en needs fewer, but 100% of its tokens are unknown.")


def test_a_dataset_in_a_folder_is_named_without_its_path(tmp_path):
    assert corpus_names([f"hf:{tmp_path}::test", "hf:me/set"]) == [f"hf:{tmp_path.name}::test", "hf:me/set"]


def test_only_none_and_all_are_rounded_to_none_and_all():
    shares = (0, 1e-5, 0.256, 1 - 1e-5, 1, -1.5, None)
    assert list(map(percent, shares)) == ["0%", "<0.1%", "25.6%", ">99.9%", "100%", "-150.0%", "n/a"]


def test_no_tokens_at_all_gives_no_ratios():
    result = compare(tiny.wordpiece(), iter([" "]))
    assert (result.total.costs[0].tokens, result.total.costs[0].bytes_per_token) == (0, None)
    assert "n/a" in result.to_html()


def test_names_are_distinct_and_the_json_holds_no_path_and_no_text(tmp_path):
    for run in ("run1", "run2"):
        tiny.byte_level().save_pretrained(tmp_path / run / "tok")
        (tmp_path / run / "nl.txt").write_text("A private sentence.\n")
    runs = [tmp_path / "run1", tmp_path / "run2"]
    result = compare([run / "tok" for run in (*runs, runs[0])], [run / "nl.txt" for run in runs])
    assert [cost.tokenizer for cost in result.total.costs] == ["tok (run1)", "tok (run2)", "tok (run1) (2)"]
    assert [corpus.name for corpus in result.corpora] == ["nl (run1)", "nl (run2)"]
    assert tmp_path.name not in result.to_json() + result.to_html()
    assert "private" not in result.to_json()
    (tmp_path / "out.json").write_text(result.to_json())
    assert Comparison.load(tmp_path / "out.json") == result


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"format": 3}', "<html>", None])
def test_loading_something_else_names_the_fix(tmp_path, content):
    if content is not None:
        (tmp_path / "x.json").write_text(content)
    with pytest.raises(ValueError, match=r"x\.json is not a comparison .*compare --json"):
        Comparison.load(tmp_path / "x.json")


def test_damage_stops_the_job_or_is_counted(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(json.dumps({"text": "one"}) + "\n" + '{"text": "tw\n' * 101 + json.dumps({"text": "x"}))
    with pytest.raises(ValueError, match=r"a\.jsonl, line 2: broken JSON"):
        compare(tiny.byte_level(), path)
    result = compare(tiny.byte_level(), path, skip_damaged=True)
    corpus = result.corpora[0]
    assert (corpus.documents, corpus.skipped, result.total.skipped, len(corpus.damage)) == (2, 101, 101, 100)
    assert corpus.damage[0].startswith("a.jsonl, line 2")
    assert tmp_path.name not in result.to_json()
    assert "101 damaged and skipped" in result.to_html()


def test_max_documents_reads_no_further():
    texts = iter(["a", "b", "c"])
    assert compare(tiny.byte_level(), texts, max_documents=2).total.documents == 2
    assert list(texts) == ["c"]


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.jsonl"):
        compare(str(tmp_path / "never-loaded"), tmp_path / "missing.jsonl")
    with pytest.raises(ValueError, match="holds no text"):
        compare(tiny.byte_level(), iter([""]))
    with pytest.raises(ValueError, match="no tokenizers"):
        compare([], iter(TEXTS))
    with pytest.raises(ValueError, match="no corpus"):
        compare(tiny.byte_level(), [])
    with pytest.raises(ValueError, match="lone surrogate"):
        compare(PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")]), iter(["a\ud800"]))


@pytest.mark.parametrize(("version", "share"), [(1, None), (2, 1 / 7)])
def test_each_format_of_the_json_opens(version, share):
    path = Path(__file__).parents[1] / "samples" / f"comparison-{version}.json"
    saved, costs = json.loads(path.read_bytes()), Comparison.load(path).total.costs
    assert (saved["format"], costs[1].same_ids_share) == (version, share)
    assert [cost.tokens for cost in costs] == [cost["tokens"] for cost in saved["total"]["costs"]]


def test_same_ids_counts_the_documents_that_have_the_first_tokenizers():
    base, texts = tiny.byte_level(), [tiny.TEXTS["en"], "the dog", "the fox", tiny.TEXTS["hi"]]
    composite = PickBestTokenizer([base, tiny.byte_level("hi")])
    costs = compare([base, composite, tiny.unigram()], {"texts": texts}).total.costs
    assert [cost.same_ids_share for cost in costs] == [1, 0.75, 0]
