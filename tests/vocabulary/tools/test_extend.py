import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from pick_best import PickBestTokenizer, extend, verify
from tests import tiny
from tests.vocabulary.cases import BASES, BPE_BASES, corpus, documents, ids, length, new_pieces


@cache
def grown(kind, language):
    return BASES[kind](), extend(BASES[kind](), corpus(language), new_tokens=30)


@pytest.mark.parametrize("language", ["nl", "hi", "zh"])
@pytest.mark.parametrize("kind", BASES)
def test_the_budget_is_spent_and_the_promises_hold(kind, language):
    base, tok = grown(kind, language)
    assert len(tok) == len(base) + 30
    assert base.get_vocab().items() <= tok.get_vocab().items()
    assert verify(tok, base, corpus=iter(tiny.TEXTS.values())).ok
    if kind in BPE_BASES or language == "nl":  # Unknown text is one token, however long.
        assert length(tok, language) < 0.8 * length(base, language)
    else:
        assert tok.unk_token_id not in ids(tok, documents(language)[0])


@pytest.mark.parametrize("kind", BPE_BASES)
@given(text=st.lists(st.sampled_from([*tiny.TEXTS["nl"].split(), " ", "\n", "the", "é", "你"])).map("".join))
def test_text_without_marks_never_gets_longer(kind, text):
    for language in ("nl", "hi"):
        base, tok = grown(kind, language)
        assert len(ids(tok, text)) <= len(ids(base, text))
        assert tok.decode(ids(tok, text)) == base.decode(ids(base, text))


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("kind", BASES)
def test_ascii_keeps_its_ids_when_the_corpus_is_mostly_not_ascii(kind):
    base = BASES[kind]()
    tok = extend(base, (f"{text} wereld" for text in documents("hi")), new_tokens=200)
    assert ids(tok, "Hallo wereld") == ids(base, "Hallo wereld")


def test_a_few_ascii_tokens_among_many_others_are_left_out():
    base = tiny.byte_level()
    tok = extend(base, (f"{text} qz" + " the" * 30 for text in documents("hi")), new_tokens=40)
    assert ids(tok, "a qz") == ids(base, "a qz")
    assert len(tok) == len(base) + 40


def test_marks_stay_inside_words_unless_turned_off():
    base = tiny.byte_level()
    with pytest.warns(UserWarning, match="Only"):
        on, off = (extend(base, corpus("hi"), new_tokens=500, marks=marks) for marks in (True, False))
    assert (len(ids(on, " नमस्ते")), len(ids(off, " नमस्ते"))) == (1, 4)
    assert "combining marks" in on.summary.notes[0]
    assert "combining marks" not in "".join(off.summary.notes)


def test_a_stray_accent_does_not_change_the_pattern():
    base = tiny.byte_level()
    tok = extend(base, iter([*documents("nl"), "cafe\u0301"]), new_tokens=10)
    assert json.loads(tok.backend_tokenizer.to_str())["pre_tokenizer"]["type"] == "ByteLevel"


def test_missing_characters_are_added_and_byte_pieces_never_merge():
    base, tok = grown("llama", "hi")
    assert "न" in new_pieces(tok, base)
    assert not any("<0x" in piece for piece in new_pieces(tok, base))


def test_unigram_scores_are_in_the_range_of_the_base():
    base, tok = grown("t5", "nl")
    scores = [score for _, score in json.loads(tok.backend_tokenizer.to_str())["model"]["vocab"]]
    old, new = scores[4 : len(base)], scores[len(base) :]
    assert min(old) <= min(new) <= max(new) <= max(old)


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("kind", BASES)
def test_the_longest_token_is_counted_in_characters(kind):
    base = BASES[kind]()
    tok = extend(base, corpus("hi"), new_tokens=300, max_token_length=3)
    texts = [tok.decode([index, index]) for index in range(len(base), len(tok))]
    assert max(len(text.strip()) for text in texts if "�" not in text and " " not in text) == 6


@pytest.mark.parametrize("kind", BASES)
def test_the_kept_corpus_keeps_its_ids(kind):
    base, kept = BASES[kind](), ["Hallo wereld, de snelle hond.", "नमस्ते भारत"]
    free = extend(base, corpus("nl", "hi"), new_tokens=40)
    held = extend(base, corpus("nl", "hi"), new_tokens=40, keep=iter(kept))
    assert ids(held, kept) == ids(base, kept) != ids(free, kept)
    assert len(held) == len(free)


def test_a_small_corpus_gives_what_it_can():
    base = tiny.byte_level()
    with pytest.warns(UserWarning, match="Only 2 of the 1,000"):
        tok = extend(base, iter(["qzx"]), new_tokens=1000)
    assert (len(tok), tok.summary.gain) == (len(base) + 2, None)


def test_the_gain_is_measured_on_documents_that_training_never_saw():
    base, texts = tiny.byte_level(), documents("nl", count=60)
    texts[49] = "qzqzqzqz " * 500
    tok = extend(base, iter(texts), new_tokens=20)
    gain = tok.summary.gain
    assert (gain.documents, gain.tokens_before) == (1, len(ids(base, texts[49])))
    assert gain.tokens_after == len(ids(tok, texts[49])) == gain.tokens_before


def test_the_base_is_not_changed_and_its_last_call_leaves_no_trace():
    base = tiny.byte_level()
    base("a long text to cut", truncation=True, max_length=2)
    before = base.backend_tokenizer.to_str()
    tok = extend(base, corpus("nl"), new_tokens=30)
    assert base.backend_tokenizer.to_str() == before
    assert tok.backend_tokenizer.to_str() == grown("gpt2", "nl")[1].backend_tokenizer.to_str()
    assert tok.summary == grown("gpt2", "nl")[1].summary


@pytest.mark.parametrize("kind", BASES)
def test_tokens_added_above_the_model_keep_their_ids(kind):
    base = BASES[kind]()
    base.add_tokens(["<one>", "<two>"])
    tok = extend(base, corpus("nl"), new_tokens=10)
    assert ids(tok, "<two><one>") == ids(base, "<two><one>")
    assert len(tok) == len(base) + 10


def test_refusals_name_their_cause():
    with pytest.raises(ValueError, match="WordLevel tokenizer, which extend cannot"):
        extend(Tokenizer(models.WordLevel({"a": 0}, "a")), corpus("nl"), new_tokens=5)
    with pytest.raises(ValueError, match="is a composite"):
        extend(PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")]), corpus("nl"), new_tokens=5)
    with pytest.raises(ValueError, match="no text"):
        extend(tiny.byte_level(), iter([]), new_tokens=5)
    with pytest.raises(ValueError, match="0 or more, not -1"):
        extend(tiny.byte_level(), corpus("nl"), new_tokens=-1)


def test_the_result_is_the_same_without_fastokens(monkeypatch):
    expected = grown("gpt2", "hi")[1].backend_tokenizer.to_str()
    monkeypatch.setattr("pick_best.vocabulary.learning.segment.fastokens", None)
    assert extend(tiny.byte_level(), corpus("hi"), new_tokens=30).backend_tokenizer.to_str() == expected
