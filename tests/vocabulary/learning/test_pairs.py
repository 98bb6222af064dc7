"""The batched trainer against a naive one, which recounts every pair before every merge."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pick_best import extend
from pick_best.vocabulary.editing.spec import spec_of
from pick_best.vocabulary.learning import pairs
from pick_best.vocabulary.llama_cpp.probe import probe_pairs
from tests import tiny
from tests.vocabulary.cases import documents


class NaiveTrainer:
    def __init__(self, words):
        self.words = [(list(word), count) for word, count in words]

    def counts(self):
        counts = Counter()
        for word, count in self.words:
            for pair in pairwise(word):
                counts[pair] += count
        return counts

    def merge(self, pair, made):
        for word, _ in self.words:
            at = 0
            while at < len(word) - 1:
                if (word[at], word[at + 1]) == pair:
                    word[at : at + 2] = [made]
                at += 1


@settings(max_examples=300)
@given(
    words=st.lists(st.tuples(st.lists(st.integers(0, 5), max_size=12), st.integers(1, 30)), max_size=25),
    refused=st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=12),
    shortlist=st.sampled_from([2, 600]),
)
def test_each_merge_is_a_most_frequent_pair_until_none_is_left(words, refused, shortlist):
    tokens = np.array([pairs.GAP, *(token for word, _ in words for token in [*word, pairs.GAP])])
    weights = np.array([0, *(count for word, count in words for _ in range(len(word) + 1))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "_SHORTLIST", shortlist)
        merges = list(pairs.best_merges(tokens, weights, 6, lambda *pair: pair not in refused))
    naive = NaiveTrainer(words)
    for made, (left, right, count) in enumerate(merges, 6):
        allowed = {pair: count for pair, count in naive.counts().items() if pair not in refused}
        assert count == allowed[left, right] == max(allowed.values())
        naive.merge((left, right), made)
    assert naive.counts().keys() <= refused


@pytest.mark.parametrize("nfc", [False, True])
def test_extend_learns_what_naive_training_on_the_base_encoding_does(nfc):
    base, texts = tiny.byte_level(nfc=nfc), documents("nl", "fr", "en", count=40)
    texts.append("een   twee\n\n  drie<|end|>vier")
    words = Counter()
    for encoding in base.backend_tokenizer.encode_batch(texts):
        for word in set(encoding.word_ids):
            words[tuple(t for t, w in zip(encoding.tokens, encoding.word_ids, strict=True) if w == word)] += 1
    naive, grown = NaiveTrainer(words.items()), extend(base, iter(texts), new_tokens=100)
    barred = {tuple(base.convert_ids_to_tokens(pair)) for pair in probe_pairs(spec_of(base), base)}
    for piece in grown.convert_ids_to_tokens(list(range(len(base), len(base) + 100))):
        counts = naive.counts()
        (pair,) = [pair for pair in counts if "".join(pair) == piece]
        assert counts[pair] == max(count for pair, count in counts.items() if pair not in barred)
        naive.merge(pair, piece)
