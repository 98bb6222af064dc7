from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pick_best import extend, merge, verify
from pick_best.vocabulary.editing.spec import append_pieces, spec_of
from pick_best.vocabulary.grown import build_tokenizer
from tests import tiny
from tests.vocabulary.cases import corpus, documents, ids, length, new_pieces

pytestmark = pytest.mark.filterwarnings("ignore:Only")


def cased():
    return tiny.wordpiece(lowercase=False)


def extended(language, size=60, **options):
    return extend(cased(), corpus(language), new_tokens=size, **options)


def merged(language, size=None, **options):
    return merge(cased(), tiny.sentencepiece_bpe(language), new_tokens=size, **options)


@pytest.mark.parametrize("grow", [extended, merged])
def test_words_and_continuations_are_added_and_the_promises_hold(grow):
    base, tok = cased(), grow("nl", 50)
    assert len(tok) == len(base) + 50
    assert {piece.startswith("##") for piece in new_pieces(tok, base) if len(piece) > 3} == {True, False}
    assert length(tok, "nl") < 0.8 * length(base, "nl")
    verdict = verify(tok, base, corpus=iter(tiny.TEXTS.values()))
    assert verdict.ok and verdict.checks["alive"].checked == 50


@pytest.mark.parametrize("language", ["hi", "zh"])
@pytest.mark.parametrize("grow", [extended, merged])
def test_a_new_script_is_no_longer_unknown_and_english_keeps_its_ids(grow, language):
    base, tok = cased(), grow(language)
    text = tiny.TEXTS[language]
    assert tok.unk_token_id in ids(base, text)
    assert tok.unk_token_id not in ids(tok, text) + ids(tok, text[::-1])
    assert ids(tok, documents("en")) == ids(base, documents("en"))
    assert verify(tok, base).ok


def test_characters_come_before_any_longer_piece():
    assert all(len(piece.removeprefix("##")) == 1 for piece in new_pieces(extended("hi", 20), cased()))


@cache
def free_pieces():
    return new_pieces(extended("nl"), cased())


@pytest.mark.parametrize("grow", [extended, merged])
@given(data=st.data())
def test_the_kept_corpus_keeps_its_ids(grow, data):
    parts = [piece.removeprefix("##") for piece in free_pieces()]
    kept = "".join(data.draw(st.lists(st.sampled_from([*parts, " ", "e", ",", "न"]), min_size=1)))
    assert ids(grow("nl", keep=iter([kept])), kept) == ids(cased(), kept)


def test_a_piece_that_the_normalizer_would_rewrite_is_not_taken_and_is_reported():
    base = tiny.wordpiece()
    assert "Hallo" not in merge(base, tiny.sentencepiece_bpe("nl")).get_vocab()
    spec = spec_of(base)
    append_pieces(spec, ["Hallo", "hallo", "##a,"])
    assert verify(build_tokenizer(spec, base), base).checks["alive"].failed == 2


def test_a_symbol_stays_whole():
    assert extended("nl", symbols=["<a b>"]).tokenize("de<a b>de") == ["de", "<a b>", "de"]
