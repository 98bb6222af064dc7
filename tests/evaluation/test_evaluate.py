import copy
import json
import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pick_best import adapt_model, evaluate, extend
from pick_best.evaluation.excerpts import passages, read_corpora
from pick_best.evaluation.results import Evaluation
from tests import tiny
from tests.training.small import DECODERS, documents, small_model

BASE, TEXTS = tiny.byte_level(), documents("nl", 5)
SAMPLE = Path(__file__).parents[1] / "samples" / "evaluation-1.json"


@pytest.fixture(autouse=True)
def with_fast_bfloat16(monkeypatch):
    """A score must not depend on the processor, so a float32 model stays in float32 even then."""
    monkeypatch.setattr("pick_best.evaluation.hardware.has_fast_bfloat16", lambda _: True)


@pytest.mark.parametrize("kind", DECODERS)
def test_bits_per_byte_are_the_models_own_loss(kind):
    model, nats = small_model(BASE, kind), 0
    room = 29 if kind == "short" else 1000
    for ids in BASE(TEXTS).input_ids:
        for at in range(0, len(ids), room):
            window = torch.tensor([[BASE.bos_token_id, *ids[at : at + room]]])
            nats += model(window, labels=window).loss.item() * (window.shape[1] - 1)
    (row,) = evaluate((model, BASE), iter(TEXTS)).rows
    assert (row.texts, row.bytes, row.tokens) == (
        5,
        len("".join(TEXTS)),
        sum(map(len, BASE(TEXTS).input_ids)),
    )
    assert row.bits_per_byte == pytest.approx(nats / math.log(2) / row.bytes, rel=1e-4)
    assert row.characters_per_second > 0 and row.similarity is None


def test_encoders_are_compared_by_their_embeddings():
    model, grown = small_model(BASE, "masked"), extend(BASE, iter(TEXTS), new_tokens=30)
    pairs = [(model, BASE), (adapt_model(model, grown, base=BASE), grown)]
    means = [
        torch.stack([each.bert(torch.tensor([ids]))[0][0].mean(dim=0) for ids in tokenizer(TEXTS).input_ids])
        for each, tokenizer in pairs
    ]
    first, second = evaluate([pairs[0], pairs[1][0]], iter(TEXTS)).rows
    assert first.similarity == pytest.approx(1) and first.bits_per_byte is None
    assert second.similarity == pytest.approx(torch.cosine_similarity(*means).mean().item(), abs=1e-5)


def test_a_loaded_model_is_left_as_it_was():
    model = small_model(BASE).to(torch.bfloat16).train()
    model.model.norm.requires_grad_(False)
    model.generation_config.repetition_penalty = 1.5
    before, seed = copy.deepcopy(model), torch.get_rng_state()
    evaluate((model, BASE), iter(TEXTS))
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [p.requires_grad for p in model.parameters()] == [p.requires_grad for p in before.parameters()]
    assert model.training and model.generation_config == before.generation_config
    assert torch.equal(seed, torch.get_rng_state())


def test_unknown_tokens_are_pointed_out():
    lossy = tiny.unigram()
    with pytest.warns(UserWarning, match="unknown tokens"):
        evaluate((small_model(lossy), lossy), iter(documents("hi", 2)), speed=False)


@given(st.text("ab .\n।。"), st.integers(1, 12))
def test_passages_lose_nothing(text, characters):
    parts = list(passages(text, characters))
    assert "".join(parts) == text and all(0 < len(part) <= characters for part in parts)


def test_each_file_gets_its_share_of_a_bounded_read(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text(f'{{"text": "{name * 10}"}}\n' * 50)
    assert list(read_corpora(tmp_path, None, 40).values()) == [["a" * 10] * 2 + ["b" * 10] * 2]


def test_format_1_opens():
    result = Evaluation.load(SAMPLE)
    assert result.to_json() == SAMPLE.read_text()
    assert result.headers() == ["Corpus", "Model", "Tokens", "Bits per byte", "Characters per second"]
    assert result.cells()[1] == ["hi", "adapted", "1,000 (-75.0%)", "0.900 (-10.0%)", "60 (+200.0%)"]


@pytest.mark.parametrize("change", [{"version": 2}, {"rows": [{}]}, {"rows": None}, {"format": "other"}])
def test_other_files_are_refused(change, tmp_path):
    (tmp_path / "e.json").write_text(json.dumps({**json.loads(SAMPLE.read_text()), **change}))
    with pytest.raises(ValueError, match="not an evaluation"):
        Evaluation.load(tmp_path / "e.json")


def test_an_encoder_reads_the_start_of_a_long_text_and_truncation_stays_off():
    tokenizer = tiny.wordpiece("nl")
    (row,) = evaluate((small_model(tokenizer, "headless"), tokenizer), iter([" ".join(TEXTS)])).rows
    assert row.tokens > 66 and tokenizer.backend_tokenizer.truncation is None
