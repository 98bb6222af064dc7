import random
from functools import cache

import pytest

from pick_best import extend, train
from tests import tiny
from tests.vocabulary.cases import BASES, documents, ids


@cache
def made_up(words, count=500):
    """Documents of random words, each about as common as any other."""
    rng = random.Random(0)
    known = ["".join(rng.choices("abcdefghiklmnoprstuv", k=4)) for _ in range(words)]
    return [" ".join(rng.choices(known, k=40)) for _ in range(count)]


def chosen(tok):
    (point,) = (point for point in tok.summary.curve if point.chosen)
    return point


@pytest.mark.parametrize("kind", ["gpt2", "llama", "t5"])
def test_the_chosen_size_gives_what_asking_for_it_gives(kind):
    base = BASES[kind]()
    tok = extend(base, iter(made_up(800)))
    asked = extend(base, iter(made_up(800)), new_tokens=chosen(tok).size)
    assert tok.backend_tokenizer.to_str() == asked.backend_tokenizer.to_str()
    assert chosen(tok).size == len(tok) - len(base) >= 1000
    assert chosen(tok).tokens == tok.summary.gain.tokens_after
    assert asked.summary.curve == []


def test_more_text_supports_more_tokens():
    small, large = (extend(tiny.byte_level(), iter(made_up(2000, count))) for count in (200, 1500))
    assert chosen(small).size < chosen(large).size
    assert small.summary.curve[-1].rarest < 10 <= chosen(small).rarest
    assert "fewer than 10 times" in small.summary.notes[0]


def test_frequent_tokens_that_save_nothing_on_held_out_text_are_left_out():
    texts = list(made_up(2000, 1500))
    texts[49::50] = documents("zh", count=30)
    tok = extend(tiny.byte_level(), iter(texts))
    assert [point.size for point in tok.summary.curve if point.rarest >= 10] == [500, 1000]
    assert chosen(tok).size == 500
    assert "would save less" in tok.summary.notes[0]


def test_train_counts_the_whole_vocabulary():
    tok = train(tiny.byte_level(), iter(made_up(800)))
    assert len(tok) == chosen(tok).size == 1000


def test_a_corpus_of_one_document_is_measured_on_itself():
    text = " ".join(documents("nl"))
    tok = extend(tiny.byte_level(), iter([text]))
    assert (tok.summary.gain, chosen(tok).tokens) == (None, len(ids(tok, text)))
    assert chosen(tok).size < 500 and chosen(tok).rarest >= 10


def test_a_rare_character_that_would_be_lost_is_always_added():
    tok = extend(tiny.unigram(), iter([*documents("nl"), "你好"]))
    assert tok.unk_token_id not in ids(tok, "你好")


def test_a_corpus_too_small_to_choose_from_is_refused():
    with pytest.raises(ValueError, match=r"too small to choose a size.*--new-tokens"):
        extend(tiny.byte_level(), iter(["qzx"]))
