"""tiktoken and the shortcuts that rest on it, against `tokenizers` and the naive reference."""

import gzip
import json
import random
import unicodedata
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from pick_best import PickBestTokenizer
from pick_best.runtime.members import patterns, pipeline, word_engine
from pick_best.runtime.members.config import MemberConfig
from pick_best.runtime.members.spec import from_byte_level, to_byte_level
from pick_best.runtime.members.word_engine import WordEngine, is_plain_word
from pick_best.runtime.storage.files import BUNDLE_FILE
from tests import tiny
from tests.naive_words import NaiveWords
from tests.runtime.cases import PATTERNS, compose, digits_apart, documents, member, splitting_on

pytestmark = pytest.mark.usefixtures("fast_engines_from_the_start")

EVERY_CHARACTER = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)


def other_member(*members):
    picker = PickBestTokenizer(members).composition.picker(None, False)
    picker.start_engines()
    return picker.members[1]


def bpe(merges, *, order=None, extra=(), **options):
    """Its tokens are numbered in the order of the merges, unless `order` gives another."""
    made = order or [left + right for left, right in merges]
    names = dict.fromkeys([*sorted(pre_tokenizers.ByteLevel.alphabet()), *made, *extra])
    backend = Tokenizer(models.BPE({name: index for index, name in enumerate(names)}, merges, **options))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    return backend


def assert_follows_the_rule(texts, *others):
    tok = PickBestTokenizer([member("bytes"), *others])
    expected = list(map(NaiveWords(tok.tokenizers).encode, texts))
    assert tok(texts).input_ids == list(map(tok.encode, texts)) == expected
    assert expected != member("bytes")(texts).input_ids
    return tok.composition.picker(None, False).members[1].fast


@pytest.mark.parametrize("pattern", [*PATTERNS, None], ids=range(len(PATTERNS) + 1))
def test_it_reads_any_text_as_tokenizers_does(pattern):
    stock = splitting_on(pattern, "fr", "hi", nfc=True) if pattern else digits_apart()
    other = other_member(member("bytes"), stock)
    assert isinstance(other.fast, WordEngine)

    @given(st.lists(documents | st.text(" \u3000\n'ſs\u0301\u180e²٣1a!\0\x1f\U00011de0"), max_size=4))
    def check(texts):
        assert other.encode_ids(texts)[0].lists() == [other.engine.encode(text).ids for text in texts]

    check()


def random_bpe(chance, letters):
    """It has tokens that no word reaches, tokens that several merges make, and tokens that its pattern splits."""
    names = [to_byte_level(letter.encode()) for letter in " " + letters]
    merges = [tuple(name) for name in names if len(name) == 2]
    while len(names) < 40:
        made = chance.choice(names) + chance.choice([name for name in names if name[0] != "Ġ"])
        if made not in names and len(from_byte_level(made).decode()) < 6:
            ways = [(made[:at], made[at:]) for at in range(len(made)) if {made[:at], made[at:]} <= {*names}]
            merges += chance.sample(ways, chance.randint(1, len(ways)))
            names.append(made)
    return bpe(merges), [from_byte_level(name).decode() for name in names]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("letters", ["xyz", "яюz", "xz\u0301"])
@pytest.mark.parametrize("count", [1, 5])
def test_members_with_any_merges_follow_the_rule(count, letters, seed):
    """Several such members are close rivals, and often tie."""
    chance = random.Random(seed)
    others, tokens = zip(*(random_bpe(chance, letters) for _ in range(count)), strict=True)
    words = [" " + "".join(chance.choices(letters, k=chance.randint(1, 9))) for _ in range(150)]
    words += chain.from_iterable(tokens)
    texts = [
        "".join(chance.choices(words, k=chance.choice([2, 8, 8, 90]))) + f",{word}" for word in words[::3]
    ]
    assert isinstance(assert_follows_the_rule(texts, *others), WordEngine)


@pytest.mark.parametrize(
    "other",
    [
        bpe([("y", "z"), ("x", "y"), ("xy", "z")], order=["xy", "xyz", "yz"]),
        bpe([("x", "y")], extra=["Ġxyz"], ignore_merges=True),
    ],
    ids=["ids out of order", "whole words first"],
)
def test_merges_that_it_would_apply_otherwise_keep_it_away(other):
    assert not isinstance(assert_follows_the_rule([" xyz" * 9, ""], other), WordEngine)


def test_a_word_with_a_byte_that_the_member_lacks_keeps_it():
    spec = json.loads(bpe([("x", "y"), ("xy", "z")]).to_str())
    spec["model"]["vocab"]["unused"] = spec["model"]["vocab"].pop("q")
    texts = [" xyz" * 9 + " xyzq xyz", " xyzq" * 9]
    assert isinstance(assert_follows_the_rule(texts, Tokenizer.from_str(json.dumps(spec))), WordEngine)


def matches(pattern):
    return set(EVERY_CHARACTER) - set(normalizers.Replace(Regex(pattern), "").normalize_str(EVERY_CHARACTER))


@pytest.mark.parametrize("pattern", [r"\p{L}", r"\p{N}", r"\s", f"[{patterns.MARKS}]", "(?i:[stremvld])"])
def test_its_classes_of_characters_are_those_of_tokenizers(pattern):
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = word_engine.tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert set(encoding.decode(encoding.encode_ordinary(EVERY_CHARACTER))) == matches(pattern)


def test_every_digit_that_only_the_digits_step_knows_is_left_to_tokenizers():
    parts = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str(EVERY_CHARACTER)
    digits = {part for part, _ in parts if len(part) == 1}
    digits = {c for c in digits if len(pre_tokenizers.Digits(True).pre_tokenize_str(f"a{c}")) == 2}
    assert digits | set(pipeline._NEW_DIGITS) == matches(r"\p{N}") | set(pipeline._NEW_DIGITS)


def test_a_plain_word_is_all_letters_and_stays_as_it_is_under_nfc():
    letters = set(filter(is_plain_word, EVERY_CHARACTER))
    assert {*"aéßяبあ世한"} < letters < matches(r"\p{L}")
    seconds = {
        c for whole in EVERY_CHARACTER for c in unicodedata.normalize("NFD", whole)[1:] if whole < "\uf900"
    }
    assert unicodedata.is_normalized("NFC", "".join(letters)) and letters.isdisjoint(seconds)


def test_a_saved_composite_needs_no_search_for_unreachable_tokens(tmp_path, monkeypatch):
    other, texts = bpe([("y", "z"), ("x", "y"), ("xy", "z")]), [",xyz" * 9, ""]
    tok = PickBestTokenizer([member("bytes"), other, member("unigram")])
    tok.save_pretrained(tmp_path)
    with gzip.open(tmp_path / BUNDLE_FILE) as lines:
        assert json.loads(next(lines))["unreachable"] == [["xyz"], None]
    monkeypatch.setattr(MemberConfig.unreachable, "_compute", pytest.fail)
    loaded = PickBestTokenizer.from_pretrained(tmp_path)
    assert isinstance(loaded.composition.picker(None, False).members[1].fast, WordEngine)
    assert loaded(texts) == tok(texts)


def test_the_ids_are_the_same_without_it(monkeypatch):
    team, texts = ("bytes", "bytes-fr", "bytes-hi", "nfc", "holes", "bytes-fr"), list(tiny.TEXTS.values())
    expected = compose(team)(texts).input_ids
    monkeypatch.setattr(word_engine, "tiktoken", None)
    tok = compose(team)
    assert tok(texts).input_ids == list(map(tok.encode, texts)) == expected
