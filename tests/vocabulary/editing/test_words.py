from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

from pick_best.runtime.members.config import shell
from pick_best.runtime.members.spec import from_byte_level, to_byte_level
from pick_best.vocabulary.editing import words
from pick_best.vocabulary.editing.marks import with_marks_in_words
from pick_best.vocabulary.editing.spec import backend_of, replace_vocabulary, spec_of
from pick_best.vocabulary.learning.segment import segment
from tests import tiny

PARTS = [" ", "  ", "\n", "\t", "the", "Hello", "'s", "12", ".", "é", "e\u0301", "नमस्ते", "你好", "😀", "\0"]
texts = st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=6)


@pytest.mark.parametrize("marks", [False, True])
@pytest.mark.parametrize("prefix", [False, True])
@given(texts=texts)
def test_counts_are_those_of_pre_tokenizing_each_text_whole(marks, prefix, texts):
    spec = spec_of(tiny.byte_level(add_prefix_space=prefix))
    spec = with_marks_in_words(spec) if marks else spec
    split = shell(pre_tokenizer=spec["pre_tokenizer"]).pre_tokenizer.pre_tokenize_str
    expected = Counter(from_byte_level(word).decode() for text in texts for word, _ in split(text))
    assert words.count_words(spec, texts) == expected


@pytest.mark.parametrize("legacy", [False, True])
def test_sentencepiece_text_is_cut_into_words(legacy):
    spec = spec_of(tiny.sentencepiece_bpe(legacy=legacy))
    counts = words.count_words(spec, ["de hond, de 12 你好。</s>"])
    assert counts == {"▁de": 2, "▁hond": 1, ",": 1, "▁": 1, "1": 1, "2": 1, "▁你好": 1, "。": 1}


def test_counts_add_up_across_batches(monkeypatch):
    monkeypatch.setattr(words, "_HELD_CHARACTERS", 5)
    counts = words.count_words(spec_of(tiny.byte_level()), ["een twee" * 100_000] * 7)
    assert counts == {"een": 7, " tweeeen": 7 * 99_999, " twee": 7}


@given(texts=texts)
def test_segment_equals_the_model_even_if_it_lacks_a_byte(texts):
    spec = spec_of(tiny.byte_level("en", "hi", "zh"))
    replace_vocabulary(spec, [*(p for p in spec["model"]["vocab"] if p != "Ā"), "<|end|>", "<|user|>"])
    model, some = backend_of(model=spec["model"]).model, list(words.count_words(spec, texts))
    expected = [[token.id for token in model.tokenize(to_byte_level(word.encode()))] for word in some]
    flat, lengths = segment(spec, some)
    assert (flat.tolist(), lengths.tolist()) == (
        [i for row in expected for i in row],
        list(map(len, expected)),
    )


@given(text=st.text("ab'sé1 .\n你", max_size=20))
def test_the_changed_pattern_splits_text_without_marks_as_before(text):
    for prefix in (False, True):
        changed = with_marks_in_words(spec_of(tiny.byte_level(add_prefix_space=prefix)))
        after = shell(pre_tokenizer=changed["pre_tokenizer"]).pre_tokenizer
        assert after.pre_tokenize_str(text) == pre_tokenizers.ByteLevel(prefix).pre_tokenize_str(text)
