"""Promise 1: with one member, every output is that member's own."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pick_best import PickBestTokenizer
from pick_best.runtime.picking import picker
from tests.runtime.cases import GRANULARITIES, REAL, TINY, compose, member, prose, texts

pytestmark = pytest.mark.usefixtures("fast_engines_from_the_start")

FIELDS = (
    "ids",
    "tokens",
    "type_ids",
    "offsets",
    "word_ids",
    "sequence_ids",
    "special_tokens_mask",
    "attention_mask",
)

options = st.fixed_dictionaries(
    {},
    optional={
        "add_special_tokens": st.booleans(),
        "split_special_tokens": st.booleans(),
        "padding": st.sampled_from([True, "max_length"]),
        "padding_side": st.sampled_from(["left", "right"]),
        "truncation": st.sampled_from([True, True, "only_first", "only_second", False]),
        "stride": st.sampled_from([0, 1]),
        "pad_to_multiple_of": st.just(4),
        "return_overflowing_tokens": st.booleans(),
        "return_offsets_mapping": st.booleans(),
        "return_special_tokens_mask": st.booleans(),
        "return_token_type_ids": st.booleans(),
        "return_length": st.booleans(),
    },
)


@pytest.fixture(scope="module", params=[*TINY, *REAL])
def pair(request):
    stock = copy.deepcopy(member(request.param))
    stock.pad_token = stock.pad_token or stock.eos_token
    tok = PickBestTokenizer([stock], granularity=GRANULARITIES[len(request.param) % 3])
    for each in (stock, tok):
        assert each.add_tokens(["Wereld", "café est"]) == 2
    return stock, tok


def assert_same(stock, tok, *inputs, **asked):
    try:
        expected = stock(*inputs, **asked)
    except Exception as error:  # noqa: BLE001
        with pytest.raises(type(error), match="Truncation error"):
            tok(*inputs, **asked)
        return
    actual = tok(*inputs, **asked)
    assert {k: v.tolist() if hasattr(v, "tolist") else v for k, v in actual.items()} == {
        k: v.tolist() if hasattr(v, "tolist") else v for k, v in expected.items()
    }
    for index, (ours, theirs) in enumerate(zip(actual.encodings, expected.encodings, strict=True)):
        assert actual.word_ids(index) == theirs.word_ids
        assert [getattr(ours, name) for name in FIELDS] == [getattr(theirs, name) for name in FIELDS]
        assert [ours.char_to_token(at) for at in range(8)] == [theirs.char_to_token(at) for at in range(8)]


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@given(
    st.lists(st.tuples(texts, prose), min_size=1, max_size=3),
    options,
    st.sampled_from(["left", "right"]),
    st.sampled_from([12, 16]),
)
def test_encoding(pair, rows, asked, side, max_length):
    pair[0].truncation_side = pair[1].truncation_side = side
    firsts, seconds = map(list, zip(*rows, strict=True))
    asked["max_length"] = max_length
    for inputs in ([firsts], [firsts, seconds], [firsts[0]], rows[0]):
        assert_same(*pair, *inputs, **asked)
    words = [text.split(" ") for text in firsts]
    assert_same(*pair, words, is_split_into_words=True, **asked)
    assert_same(*pair, words[0], seconds[0].split(" "), is_split_into_words=True, **asked)
    assert_same(*pair, firsts, padding=True, return_offsets_mapping=True, return_tensors="np")


@given(texts, st.lists(st.integers(0, 600), max_size=6), st.booleans())
def test_decoding(pair, text, noise, skip):
    stock, tok = pair
    ids = stock.encode(text) + noise
    assert tok.decode(ids, skip_special_tokens=skip) == stock.decode(ids, skip_special_tokens=skip)
    assert tok.convert_ids_to_tokens(ids, skip) == stock.convert_ids_to_tokens(ids, skip)
    tokens = stock.tokenize(text)
    assert tok.convert_tokens_to_ids(tokens) == stock.convert_tokens_to_ids(tokens)
    assert tok.convert_tokens_to_string(tokens) == stock.convert_tokens_to_string(tokens)


def test_vocabulary_and_settings(pair):
    stock, tok = pair
    assert tok.get_vocab() == stock.get_vocab()
    for name in (
        "vocab_size",
        "added_tokens_decoder",
        "special_tokens_map",
        "model_max_length",
        "model_input_names",
    ):
        assert getattr(tok, name) == getattr(stock, name)
    assert (len(tok), set(tok.all_special_ids)) == (len(stock), set(stock.all_special_ids))


@pytest.mark.parametrize("work", [0, 10**9], ids=["fastokens", "cold"])
def test_a_byte_that_a_member_drops_shifts_nothing_after_it(work, monkeypatch):
    monkeypatch.setattr(picker, "WORK_BEFORE_FAST_ENGINE", work)
    stock, alone, text = member("holes"), compose(["holes"]), "een\x04 dag<|end|>wij"
    for inputs in (text, text, [text, "dag"]):
        assert_same(stock, alone, inputs, return_offsets_mapping=True)
    for granularity in GRANULARITIES:
        tok = compose(["holes", "bytes"], granularity)
        assert tok.decode(tok.encode(text, member=1)) == text
