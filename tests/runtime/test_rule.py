"""Promises 2 to 4: the rule's ids, nothing lost, and any ids decode."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tokenizers.decoders import DecodeStream

from pick_best.runtime.members import engine as engine_module
from pick_best.runtime.picking import batch as batch_module
from tests.naive import Naive
from tests.runtime.cases import (
    GRANULARITIES,
    TEAMS,
    compose,
    documents,
    member,
    prose,
    reference,
    team_id,
    texts,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore:Member"),
    pytest.mark.usefixtures("fast_engines_from_the_start"),
]


@pytest.fixture(
    scope="module",
    params=[(team, unit) for team in TEAMS for unit in GRANULARITIES],
    ids=lambda p: f"{team_id(p[0])}-{p[1]}",
)
def case(request):
    team, granularity = request.param
    members = [member(name) for name in team]
    return compose(team, granularity), reference(members, granularity), members


def ids_of(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False)


def text_of(tokenizer, ids):
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False)


@settings(max_examples=30)
@given(st.lists(texts | documents, min_size=1, max_size=4))
def test_ids_are_the_rules_through_every_interface(case, batch):
    tok, naive, _ = case
    expected = [naive.encode(text) for text in batch]
    assert len(tok) == naive.size
    assert [ids_of(tok, text) for text in batch] == expected
    encoded = tok(batch, add_special_tokens=False)
    assert encoded["input_ids"] == expected
    assert [encoding.ids for encoding in encoded.encodings] == expected
    assert [tok.explain(text).ids for text in batch] == expected
    ids, offsets = tok.encode_flat(batch)
    assert [ids[offsets[i] : offsets[i + 1]].tolist() for i in range(len(batch))] == tok(batch)["input_ids"]


@given(texts | documents)
def test_what_the_primary_round_trips_does_so_in_no_more_tokens(case, text):
    tok, _, (primary, *_) = case
    own = ids_of(primary, text)
    for candidate in (text, text_of(primary, own)):
        own = ids_of(primary, candidate)
        if text_of(primary, own) == candidate:
            assert text_of(tok, ids_of(tok, candidate)) == candidate
            assert len(ids_of(tok, candidate)) <= len(own)


@settings(max_examples=15)
@given(texts | documents)
def test_offsets_and_words_are_in_order_and_inside_the_text(case, text):
    encoded = case[0](text, add_special_tokens=False, return_offsets_mapping=True)
    offsets, words = encoded["offset_mapping"], encoded.word_ids()
    assert offsets == encoded[0].offsets
    assert words == encoded[0].word_ids == sorted(words)
    assert all(0 <= start <= end <= len(text) for start, end in offsets)


@settings(max_examples=15)
@given(st.data())
def test_any_ids_decode(case, data):
    tok = case[0]
    ids = data.draw(st.lists(st.integers(0, len(tok) + 50), max_size=12))
    assert tok.decode(ids) == tok.decode([index for index in ids if index < len(tok)])
    if tok.granularity != "text":
        for skip in (False, True):
            expected = tok.decode(ids, skip_special_tokens=skip, clean_up_tokenization_spaces=False)
            assert tok.backend_tokenizer.decode(ids, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("team", TEAMS, ids=team_id)
def test_under_span_a_prompt_keeps_its_ids_where_every_member_does(team):
    tok = compose(team, "span")

    @settings(max_examples=25)
    @given(prose | texts, prose | texts)
    def check(prompt, completion):
        for index in range(len(team)):
            own, whole = tok([prompt, prompt + completion], add_special_tokens=False, member=index).encodings
            # An unknown token that grows, or a last space that is dropped, leaves no boundary at the join.
            may_be_dropped = prompt.endswith(" ") or not prompt[-1:].isprintable()
            stops_short = may_be_dropped and len(prompt) not in [end for _, end in own.offsets]
            assume((whole.ids[: len(own)], whole.offsets[: len(own)]) == (own.ids, own.offsets))
            assume(not stops_short)
        assert ids_of(tok, prompt + completion)[: len(ids_of(tok, prompt))] == ids_of(tok, prompt)

    check()


@pytest.mark.parametrize("fidelity", ["normalized", "any"])
@pytest.mark.parametrize("team", [TEAMS[2], ("bert", "t5", "gpt2")], ids=team_id)
def test_looser_fidelities(team, fidelity):
    tok, naive = compose(team, "text", fidelity), Naive([member(name) for name in team], "text", fidelity)

    @given(st.lists(texts, min_size=1, max_size=4))
    def check(batch):
        assert tok(batch, add_special_tokens=False)["input_ids"] == [naive.encode(text) for text in batch]

    check()


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("team", TEAMS[:3], ids=team_id)
@pytest.mark.parametrize(
    "change",
    [(engine_module, "fastokens", None), (batch_module, "_BLOCK", 20)],
    ids=["slow", "blocks"],
)
def test_engines_and_blocks_change_no_id(team, granularity, change, monkeypatch):
    monkeypatch.setattr(*change)
    tok, naive = compose(team, granularity), reference([member(name) for name in team], granularity)

    @given(st.lists(texts | documents, min_size=1, max_size=6))
    def check(batch):
        assert tok(batch, add_special_tokens=False)["input_ids"] == [naive.encode(text) for text in batch]

    check()


@pytest.mark.parametrize("team", [TEAMS[2], ("llama", "bytes-fr", "unigram", "wordpiece")], ids=team_id)
@pytest.mark.parametrize("granularity", ["word", "span"])
def test_streaming_gives_the_decoded_text(team, granularity):
    tok = compose(team, granularity)

    @given(documents)
    def check(text):
        ids, stream = ids_of(tok, text), DecodeStream(skip_special_tokens=False)
        assert "".join(stream.step(tok.backend_tokenizer, index) or "" for index in ids) == text_of(tok, ids)

    check()
