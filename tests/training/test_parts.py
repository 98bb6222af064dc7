from collections import Counter
from itertools import islice, pairwise

import pytest
import torch

from pick_best import PickBestTokenizer, adapt_model, extend
from pick_best.evaluation.network import Network
from pick_best.training.batches import Batches
from pick_best.training.counts import Counts
from pick_best.training.plan import Plan
from pick_best.training.student import Student
from pick_best.training.texts import Texts, all_texts
from pick_best.training.vocabulary import Vocabulary
from tests import tiny
from tests.training.small import DECODERS, documents, small_model

TEXTS = documents("nl", 20) + documents("hi", 20)
BASE = tiny.byte_level()
GROWN = extend(BASE, iter(TEXTS), new_tokens=50)


def parts(kind="tied", tokenizer=GROWN):
    model = adapt_model(small_model(BASE, kind), tokenizer, base=BASE).requires_grad_(False)
    vocabulary = Vocabulary.from_adaptation(model.adaptation)
    return Network(model), vocabulary, Counts(vocabulary, TEXTS, len(tokenizer), model.device)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["tied", "short"])
@pytest.mark.parametrize("is_composite", [False, True])
def test_paired_positions_have_read_the_same_text(kind, is_composite):
    tokenizer = PickBestTokenizer([BASE, tiny.byte_level("nl", "hi")]) if is_composite else GROWN
    network, vocabulary, _ = parts(kind, tokenizer)
    examples = [e for batch in islice(Batches(network, vocabulary, TEXTS, [], Plan()), 5) for e in batch]
    assert any(len(example.student) < len(example.teacher) for example in examples)
    for example in examples:
        assert max(example.teacher) < len(BASE) and len(example.teacher) <= network.context
        assert example.pairs[-1] == (len(example.student) - 1, len(example.teacher) - 1)
        for ours, theirs in example.pairs:
            assert tokenizer.decode(example.student[: ours + 1]) == BASE.decode(example.teacher[: theirs + 1])


def test_pair_counts_leave_the_target_out():
    _, _, counts = parts()
    ids = [index for text in TEXTS for index in GROWN.encode(text)]
    pairs, wanted = Counter(pairwise(ids)), torch.tensor(sorted(set(ids))[::2])
    table = counts.log_bigram_ratio(torch.tensor(ids[:30]), torch.tensor(ids[1:31]), wanted)
    for row, (previous, target) in zip(table, pairwise(ids), strict=False):
        distinct = sum(first == previous for first, _ in pairs)
        times = torch.tensor([pairs[previous, index] - (index == target) for index in wanted.tolist()])
        ratio = (
            (times - 0.8).clamp(min=0) * counts.tokens.sum() / counts.tokens[wanted] / (0.8 * distinct + 2)
        )
        torch.testing.assert_close(row, ratio.log1p())
    assert table.any()


def test_the_cache_counts_only_what_has_been_read():
    _, _, counts = parts()
    ids = GROWN.encode(TEXTS[0])
    wanted, lengths = sorted(set(ids))[::2], range(1, len(ids))
    table = counts.log_cache_ratio(
        torch.tensor([ids] * len(lengths)), torch.tensor(lengths), torch.tensor(wanted)
    )
    times = torch.tensor([[ids[:length].count(index) for index in wanted] for length in lengths])
    torch.testing.assert_close(table, (times * counts.tokens.sum() / counts.tokens[wanted] / 500).log1p())
    assert times.max() > 1


@pytest.mark.parametrize("kind", DECODERS)
def test_the_student_is_the_model_that_will_be_saved(kind, monkeypatch):
    monkeypatch.setattr("pick_best.evaluation.hardware.has_fast_bfloat16", lambda _: False)
    network, vocabulary, counts = parts(kind)
    ids = GROWN.encode(TEXTS[0])[:20]
    student = Student(network, vocabulary, counts, network.states([ids])[0])
    for parameter in student.parameters():
        parameter.data.normal_(std=0.1)
    rows = student()
    logits = network.head.logits(student.states([ids], rows)[0], rows.outputs)
    student.install(rows, torch.float32)
    expected = network.model(torch.tensor([ids])).logits[0, :, len(BASE) :]
    torch.testing.assert_close(logits, expected, atol=2e-3, rtol=2e-3)


def test_held_out_text_is_never_trained_on():
    book = " ".join(f"Sentence {number} is here." for number in range(3000))
    texts = Texts.split({"book": [book], "twice": TEXTS * 2, "copy": TEXTS}, seed=0)
    assert list(texts.held_out) == ["book", "twice", "copy"]
    training = [text.lstrip() for text in all_texts(texts.training)]
    assert not any(text.startswith(excerpt) for excerpt in all_texts(texts.held_out) for text in training)


def test_small_corpora_are_pooled():
    assert list(Texts.split({"a": TEXTS[:9], "b": TEXTS[9:18]}, seed=0).held_out) == ["corpus"]
