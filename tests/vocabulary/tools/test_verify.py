"""Each way in which one-off scripts break a tokenizer is caught, and by the right check."""

import pytest

from pick_best import PickBestTokenizer, extend, verify
from pick_best.vocabulary.editing.spec import append_pieces, copy_added_tokens_into_model, spec_of
from pick_best.vocabulary.grown import build_tokenizer
from tests import tiny
from tests.vocabulary.cases import corpus


def failures(verdict):
    return {name: check.offenders for name, check in verdict.checks.items() if check.failed}


def edited(base, pieces, merges=(), *, fold=True, first=False):
    spec = spec_of(base)
    if fold:
        copy_added_tokens_into_model(spec)
    append_pieces(spec, pieces, [-99.0] * len(pieces))
    if merges:
        at = 0 if first else len(spec["model"]["merges"])
        spec["model"]["merges"][at:at] = merges
    return build_tokenizer(spec, base)


def test_moved_ids():
    base = tiny.byte_level()
    found = failures(verify(edited(base, ["qz"], [["q", "z"]], fold=False), base))
    assert found["ids"][0] == f"'<|end|>' was {base.eos_token_id} and is now {base.eos_token_id + 1}"


@pytest.mark.parametrize("make", [tiny.byte_level, tiny.unigram])
def test_dead_tokens_with_or_without_a_base(make):
    tok = edited(make(), ["qz"])
    expected = {"alive": [f"'qz' ({len(tok) - 1}) comes out as ['q', 'z']"]}
    assert failures(verify(tok, make())) == failures(verify(tok)) == expected
    assert not verify(tok)


def test_longer_text():
    base = tiny.byte_level()
    found = failures(verify(edited(base, ["eq", "ui"], [["e", "q"], ["u", "i"]], first=True), base))
    assert any(offender.startswith("' quick': 1 tokens, now") for offender in found["length"])


def test_add_tokens_may_not_lengthen_text_but_symbols_may():
    base, tok = tiny.byte_level(), tiny.byte_level()
    tok.add_tokens(["uic"])
    assert "' quick': 1 tokens, now 4" in failures(verify(tok, base))["length"]
    assert verify(extend(base, corpus("nl"), new_tokens=5, symbols=["uic"]), base).ok
    tok = extend(base, corpus("hi"), new_tokens=40)
    tok.add_tokens(["<tool>"])
    assert verify(tok, base).ok


def test_changed_ascii():
    base = tiny.byte_level()
    tok = edited(extend(base, corpus("hi"), new_tokens=40), ["qz"], [["q", "z"]])
    assert failures(verify(tok, base)) == {"ascii": ["'qz' has other ids"]}


def test_lost_text():
    base, tok = tiny.byte_level(), tiny.byte_level()
    tok.add_tokens(["één"])
    assert list(failures(verify(tok, base))) == ["round_trip"]


def test_the_corpus_is_checked():
    base, tok = tiny.byte_level(), tiny.byte_level()
    tok.backend_tokenizer.normalizer = tiny.normalizers.Replace("☃", "")
    assert verify(tok, base).ok
    assert failures(verify(tok, base, corpus=iter(["a☃"]))) == {"round_trip": ["'a☃' decodes as 'a'"]}
    with pytest.raises(ValueError, match="--base"):
        verify(tok, corpus=iter(["a"]))


@pytest.mark.parametrize("granularity", ["text", "span"])
def test_a_composite_keeps_the_promises_towards_its_primary_alone(granularity):
    members = [tiny.byte_level(), tiny.sentencepiece_bpe("nl")]
    composite = PickBestTokenizer(members, granularity=granularity)
    assert failures(verify(composite, members[0])) == {}
    assert "ids" in failures(verify(composite, members[1]))
