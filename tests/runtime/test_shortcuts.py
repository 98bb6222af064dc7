"""Each shortcut that only long or many texts take, against the naive reference."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime import (
    pick_best_fast,
    pick_best_member,
    pick_best_picker,
    pick_best_race,
    pick_best_words,
)
from tests import tiny
from tests.naive import Naive
from tests.runtime.cases import member, prose, texts

PATTERNS = [
    *pick_best_words._KNOWN,
    *(
        pattern.replace(r"\p{L}+", pick_best_words.LETTERS_AND_MARKS)
        for pattern in pick_best_words._KNOWN[:2]
    ),
]
documents = st.lists(prose | prose | texts, max_size=12).map(" ".join)


def splitting_on(pattern, *languages, nfc=False):
    tokenizer = tiny.byte_level(*languages, nfc=nfc)
    steps = [
        pre_tokenizers.Split(Regex(pattern), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


@pytest.fixture(scope="module")
def racers():
    return [
        member("bytes"),
        member("bytes-fr"),
        splitting_on(PATTERNS[4], "hi", "nl"),
        splitting_on(PATTERNS[2], "nl"),
        member("bytes-fr"),
    ]


@pytest.fixture
def always_race(monkeypatch):
    monkeypatch.setattr(pick_best_race, "MIN_TOKENS", 0)
    monkeypatch.setattr(pick_best_race, "MIN_TOKENS_PER_TEXT", 0)


@pytest.mark.parametrize("extra", ["nfc", "holes"])
def test_abandoning_losers_changes_no_id(racers, always_race, extra):
    members = [*racers, member(extra)]
    tok, naive = PickBestTokenizer(members, granularity="text"), Naive(members, "text")

    @given(st.lists(documents, min_size=2, max_size=5))
    def check(batch):
        assert tok(batch)["input_ids"] == [naive.encode(text) for text in batch]

    check()


def test_losers_really_are_abandoned(racers, monkeypatch):
    shuffled = random.Random(0)
    batch = [
        " ".join(shuffled.choices(text.split(), k=400)) for text in tiny.TEXTS.values() for _ in range(4)
    ]
    tok, naive, read = PickBestTokenizer(racers, granularity="text"), Naive(racers, "text"), []
    encode = pick_best_fast.FastEngine.encode
    monkeypatch.setattr(
        pick_best_fast.FastEngine, "encode", lambda *call: read.extend(call[1]) or encode(*call)
    )
    assert tok(batch)["input_ids"] == [naive.encode(text) for text in batch]
    assert len("".join(read)) < 0.9 * len(racers) * len("".join(batch))


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("last", ["bytes", "nfc"])
def test_reading_around_words_that_are_not_in_nfc_changes_no_id(granularity, last):
    members = [member("nfc"), splitting_on(PATTERNS[1], "hi", nfc=True), member(last)]
    tok, naive = PickBestTokenizer(members, granularity=granularity), Naive(members, granularity)

    @given(documents, st.sampled_from(["e\u0301", "\u095b", " \u212a", "<|end|>\u0338"]), documents)
    def check(before, odd, after):
        text = before + odd + after
        encoded = tok([text, before])
        assert encoded["input_ids"] == [naive.encode(text), naive.encode(before)]
        assert encoded[0].ids == encoded["input_ids"][0]

    check()


@pytest.mark.parametrize(
    "team", [("bytes", "bytes-hi", "bytes-fr"), ("nfc", "holes"), ("holes",)], ids="+".join
)
def test_picking_once_for_each_word_changes_no_id(team, monkeypatch):
    monkeypatch.setattr(pick_best_fast, "fastokens", None)
    monkeypatch.setattr(pick_best_picker, "MIN_CHARACTERS", 0)
    members = [member(name) for name in team]
    tok = PickBestTokenizer(members, granularity="span")
    reference = Naive(members, "span") if members[1:] else members[0]

    @given(st.lists(documents, min_size=1, max_size=4))
    def check(batch):
        assert tok(batch)["input_ids"] == [reference.encode(text) for text in batch]

    check()


@pytest.mark.parametrize("pattern", PATTERNS, ids=range(len(PATTERNS)))
def test_words_found_with_re_are_those_of_tokenizers(pattern, monkeypatch):
    monkeypatch.setattr(pick_best_member, "_FEW_CHARACTERS", 0)
    stock = splitting_on(pattern, "en", "hi", nfc=True)
    tok = PickBestTokenizer([stock])

    @given(st.lists(documents | st.text("'ſsSﬆtl \n\x01\x1c\x85\u0301\u200d²٣1a!"), min_size=1, max_size=3))
    def check(batch):
        ours, theirs = tok(batch, return_offsets_mapping=True), stock(batch, return_offsets_mapping=True)
        assert ours == theirs
        assert [ours.word_ids(row) for row in range(len(batch))] == [row.word_ids for row in theirs.encodings]

    check()


@pytest.mark.parametrize("pattern", [r"\d{1,3}+|\D+", r"^\s|\w+|.", r"[\p{L}&&[^a]]+|.", r"\h+|."])
def test_a_pattern_that_regex_engines_read_differently_stays_with_tokenizers(pattern):
    stock = splitting_on(pattern, "en")
    text = "the 12345 thing\n the face"
    assert pick_best_fast.plan(json.loads(stock.backend_tokenizer.to_str())) is None
    assert PickBestTokenizer([stock]).encode(text) == stock.encode(text)


@pytest.mark.parametrize("granularity", ["text", "span"])
@pytest.mark.parametrize("piece", ["!", "Ġle"])
def test_a_members_control_token_that_is_an_ordinary_piece_loses_no_text(granularity, piece):
    members = [member("bytes"), tiny.byte_level("fr", "zh")]
    members[1].add_special_tokens({"pad_token": piece})
    tok, naive = PickBestTokenizer(members, granularity=granularity), Naive(members, granularity)
    batch = ["Hello!", "Bonjour tout le monde!"]
    assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == list(map(naive.encode, batch))
    assert tok.batch_decode(tok(batch)["input_ids"], skip_special_tokens=True) == batch


def test_an_added_token_that_overlaps_a_special_one_loses_to_it():
    stock = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(member("bytes").backend_tokenizer.to_str())
    )
    stock.add_tokens(["a<|"])
    assert PickBestTokenizer([stock])(["a<|end|> a<|"] * 2) == stock(["a<|end|> a<|"] * 2)
