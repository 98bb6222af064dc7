import copy
import functools
import math

import pytest
import torch
import transformers as tf

from pick_best import PickBestTokenizer, adapt_model, evaluate, extend, merge, prune
from pick_best.evaluation.results import Evaluation
from pick_best.training import losses, resume, trainer
from pick_best.training.adapt import OWN_SAMPLES, Run
from pick_best.training.plan import Plan
from tests import tiny
from tests.training.small import DECODERS, documents, small_model

NL, HI = documents("nl"), documents("hi")
BASE = tiny.byte_level()
GROWN = extend(BASE, iter(NL), new_tokens=40)


def trained(model=None, tokenizer=GROWN, texts=NL, **options):
    options = {"base": BASE, "train_tokens": 1000, "device": "cpu", **options}
    return adapt_model(
        small_model(BASE) if model is None else model, tokenizer, corpus=iter(texts), **options
    )


def assert_same(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def assert_learned(model):
    held_out = [loss for _, loss in model.adaptation.training.held_out]
    assert min(held_out) < 0.995 * held_out[0]


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *((kind, torch.float32) for kind in (*DECODERS, "masked", "headless")),
        ("tied", torch.bfloat16),
        ("bias", torch.float16),
    ],
)
def test_only_the_new_rows_learn(kind, dtype):
    model = small_model(BASE, kind).to(dtype)
    original, seed = copy.deepcopy(model), torch.get_rng_state()
    result = trained(model)
    assert torch.equal(seed, torch.get_rng_state())
    assert_same(model, original)
    assert_learned(result)
    for name, old in original.state_dict().items():
        new = result.state_dict()[name]
        assert new.dtype == old.dtype and torch.equal(new[: len(old)], old), name
    assert [p.requires_grad for p in result.parameters()] == [p.requires_grad for p in model.parameters()]
    assert result.config.new_token_ids == list(range(len(BASE), len(GROWN)))
    if kind in DECODERS:
        ends = [(side.get_input_embeddings(), side.get_output_embeddings()) for side in (model, result)]
        assert len({first.weight is last.weight for first, last in ends}) == 1
        start = adapt_model(model, GROWN, base=BASE)
        assert not torch.equal(ends[1][0].weight, start.get_input_embeddings().weight)
        assert not torch.equal(ends[1][1].weight, start.get_output_embeddings().weight)
        before, after = evaluate([start, result], iter(NL), speed=False).rows
        assert after.bits_per_byte < before.bits_per_byte


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda base: merge(base, [tiny.byte_level("nl")]),
        lambda base: PickBestTokenizer([base, tiny.byte_level("nl")]),
        lambda base: PickBestTokenizer([base, tiny.sentencepiece_bpe("nl")], granularity="span"),
        lambda base: PickBestTokenizer([base, tiny.byte_level("en", "nl")], granularity="text"),
    ],
)
def test_merged_and_composite_tokenizers(make):
    tokenizer = make(BASE)
    result = trained(tokenizer=tokenizer)
    assert_learned(result)
    assert result.config.new_token_ids == list(range(len(BASE), len(tokenizer)))


def test_a_sentencepiece_model_and_an_encoder_with_special_tokens():
    base = tiny.sentencepiece_bpe()
    assert_learned(trained(small_model(base), None, HI, base=base, new_tokens=30))
    base = tiny.wordpiece("en", "fr")
    tokenizer = PickBestTokenizer([base, tiny.wordpiece("nl")], granularity="span")
    assert_learned(trained(small_model(base, "masked"), tokenizer, base=base))


def test_the_tokenizer_is_made_and_spares_the_kept_text():
    english = documents("en")
    plain, careful = (
        trained(tokenizer=None, new_tokens=60, keep=keep).adaptation for keep in (None, iter(english))
    )
    assert len(plain.tokenizer) == len(BASE) + 60
    assert (
        plain.tokenizer(english).input_ids != BASE(english).input_ids == careful.tokenizer(english).input_ids
    )
    corpora = [row.corpus for row in careful.evaluation.rows[::2]]
    assert corpora == ["corpus", "kept text", OWN_SAMPLES]


def test_samples_keep_their_ids_unless_they_are_in_the_new_language(monkeypatch):
    samples = [tiny.TEXTS["en"]] * 20 + [NL[0], HI[0]]
    monkeypatch.setattr("pick_best.training.adapt.generate_samples", lambda *_: samples)
    tokenizer = trained(tokenizer=None, texts=NL + HI, new_tokens=150).adaptation.tokenizer
    assert tokenizer.encode(samples[0]) == BASE.encode(samples[0])
    assert len(tokenizer.encode(NL[0])) < 0.7 * len(BASE.encode(NL[0]))
    assert len(tokenizer.encode(HI[0])) < 0.2 * len(BASE.encode(HI[0]))


@pytest.mark.parametrize("kind", ["untied", "bias"])
def test_an_untied_head_learns_tokens_whose_later_pieces_are_very_unlikely(kind):
    """As in pythia, a byte from the middle of a character has a logit far below the others."""
    model, tokenizer = small_model(BASE, kind), extend(BASE, iter(HI), new_tokens=60)
    usual = trained(model, tokenizer, HI).adaptation.training.best[1]
    firsts = {pieces[0] for pieces in adapt_model(model, tokenizer, base=BASE).adaptation.pieces}
    later = list({index for text in HI for index in BASE.encode(text)} - firsts)
    next(layer for name, layer in model.named_modules() if "final_layer" in name).bias.data[0] = 10
    model.get_output_embeddings().weight.data[later, 0] = -50
    assert trained(model, tokenizer, HI).adaptation.training.best[1] < 2 * usual


def test_the_seed_decides_the_result():
    first, again, other = (trained(seed=seed) for seed in (1, 1, 2))
    assert_same(first, again)
    assert not torch.equal(first.lm_head.weight, other.lm_head.weight)
    assert 850 < first.adaptation.training.tokens <= 1000


@pytest.mark.parametrize(("texts", "is_needed"), [(NL, True), (HI, False)])
def test_the_teacher_reads_only_languages_whose_first_pieces_differ(monkeypatch, texts, is_needed):
    read, calls = losses._teacher_states, []
    monkeypatch.setattr(losses, "_teacher_states", lambda *given: calls.append(1) or read(*given))
    assert_learned(trained(tokenizer=extend(BASE, iter(texts), new_tokens=60), texts=texts))
    assert bool(calls) == is_needed


@pytest.mark.parametrize("texts", [NL, HI])
def test_a_run_that_does_harm_leaves_the_start(monkeypatch, texts):
    step = trainer.Trainer.step

    def harmful(self, batch):
        self.student.own_prior.data -= 1000
        return step(self, batch)

    monkeypatch.setattr(trainer.Trainer, "step", harmful)
    tokenizer = extend(BASE, iter(texts), new_tokens=60)
    result = trained(tokenizer=tokenizer, texts=texts)
    assert result.adaptation.training.best[0] == 0
    assert_same(result, adapt_model(small_model(BASE), tokenizer, base=BASE))


def test_no_logits_are_made_for_a_whole_large_vocabulary(monkeypatch):
    tokenizer, widest = copy.deepcopy(BASE), []
    tokenizer.add_tokens([f"<{number}>" for number in range(20_000)])

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and result.ndim > 1 and math.prod(result.shape[:-1]) > 40:
                widest.append(result.shape[-1] * bool(result.numel()))
            return result

    grown = extend(tokenizer, iter(NL), new_tokens=40)
    train = Run.train

    def watched(*arguments):
        with Watch():
            train(*arguments)

    monkeypatch.setattr(Run, "train", watched)
    trained(small_model(tokenizer), grown, base=tokenizer, train_tokens=200)
    assert 12_000 < max(widest) < 14_000


def interrupt_at(monkeypatch, steps, error=KeyboardInterrupt):
    step = trainer.Trainer.step

    def interrupted(self, batch):
        if self._training.steps == steps:
            raise error
        return step(self, batch)

    monkeypatch.setattr(resume, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(trainer.Trainer, "step", interrupted)


def test_an_interrupted_run_goes_on_to_the_same_result(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 5)
        trained(output=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out.pick-best-resume"]
    saved = (tmp_path / "out.pick-best-resume").read_bytes()
    resumed = trained(output=tmp_path / "out")
    assert resumed.adaptation.training.resumed_at > 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert_same(resumed, trained())
    assert_same(resumed, tf.AutoModelForCausalLM.from_pretrained(tmp_path / "out"))
    assert Evaluation.load(tmp_path / "out" / "evaluation.json") == resumed.adaptation.evaluation

    for content, texts in ((saved, NL[1:]), (saved[:200], NL)):
        (tmp_path / "out.pick-best-resume").write_bytes(content)
        with pytest.warns(UserWarning, match="starts again"):
            assert trained(texts=texts, output=tmp_path / "out").adaptation.training.resumed_at == 0

    adapt_model(small_model(BASE), GROWN, base=BASE, output=tmp_path / "out")
    assert not (tmp_path / "out" / "evaluation.json").exists()


def damaged(kind):
    model = small_model(BASE, kind)
    next(p for name, p in model.named_parameters() if ".0." in name).data.fill_(math.nan)
    return model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texts": NL[:9]}, "too small to hold"),
        ({"texts": NL[:1] * 100}, "too small to hold"),
        ({"texts": [" "]}, "holds no text"),
        ({"texts": HI}, "none of the tokenizer's new tokens"),
        ({"tokenizer": BASE}, "name the original model"),
        ({"tokenizer": None, "vocab_size": 300}, "is for --composite"),
        ({"tokenizer": None, "composite": True, "new_tokens": 300}, "with --vocab-size"),
        ({"tokenizer": prune(GROWN, iter(NL), vocab_size=320)}, "prune after"),
        ({"model": small_model(BASE, "t5")}, "without --corpus"),
        ({"model": damaged("tied")}, "not finite"),
        ({"model": damaged("masked")}, "not finite"),
        ({"device": "cuda:99"}, "--device cpu"),
        ({"device": "meta"}, "--device cpu"),
        ({"device": "toaster"}, "--device cpu"),
        ({"train_tokens": 0}, "1 or more"),
        ({"tokenizer": None, "new_tokens": 0}, "1 or more"),
        ({"tokenizer": None, "composite": True, "llama_cpp": True}, "cannot run a composite"),
        ({"seed": -1}, "seed"),
        ({"composite": True}, "one is named"),
    ],
)
def test_refusals_write_nothing(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        trained(**options, output=tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_failures_in_the_middle_write_nothing(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="ran out of memory"):
        interrupt_at(patch, 0, torch.OutOfMemoryError("CUDA out of memory."))
        trained(output=tmp_path / "out")
    scales = iter([1, 1, math.inf])
    monkeypatch.setattr(resume, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("pick_best.training.losses._distance", lambda ours, _: ours.sum() * next(scales))
    with pytest.raises(ValueError, match=r"loss after \d+ tokens is not finite"):
        trained(output=tmp_path / "out")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{}, {"tokenizer": GROWN, "train_tokens": 5}, {"composite": True}])
def test_training_options_need_a_corpus(options):
    with pytest.raises(ValueError, match="--corpus"):
        adapt_model(small_model(BASE), base=BASE, **options)


def test_mixed_precision_trains_too(monkeypatch):
    monkeypatch.setattr("pick_best.evaluation.hardware.has_fast_bfloat16", lambda _: True)
    for dtype in (torch.float32, torch.bfloat16):
        assert_learned(trained(small_model(BASE, "bias").to(dtype)))


def test_the_output_replaces_no_input(tmp_path):
    GROWN.save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(NL))
    for inputs in ({"tokenizer": tmp_path}, {"corpus": tmp_path / "vocab.txt"}):
        with pytest.raises(ValueError, match="is an input"):
            adapt_model(small_model(BASE), base=BASE, output=tmp_path, **inputs)


def test_a_sentence_transformer_is_trained_and_returned(tmp_path):
    from sentence_transformers import SentenceTransformer

    base = tiny.wordpiece("en", "fr")
    small_model(base, "masked").bert.save_pretrained(tmp_path)
    base.save_pretrained(tmp_path)
    original = SentenceTransformer(str(tmp_path), device="cpu")
    result = trained(original, None, documents("en") + NL, base=None, new_tokens=30, train_tokens=4000)
    assert_learned(result)
    assert result.encode(NL[:2]).shape == original.encode(NL[:2]).shape


def test_rows_of_an_earlier_adaptation_are_pointed_out():
    with pytest.warns(UserWarning, match="name the original model"):
        trained(
            adapt_model(small_model(BASE), GROWN, base=BASE), None, base=None, new_tokens=5, train_tokens=100
        )


def losses_with(monkeypatch, **weights):
    """Bits per byte on the held-out corpus and on the model's own samples."""
    monkeypatch.setattr("pick_best.training.adapt.Plan", functools.partial(Plan, **weights))
    return [row.bits_per_byte for row in trained(train_tokens=2000).adaptation.evaluation.rows[1::2]]


def test_the_loss_on_kept_text_protects_the_models_own_text(monkeypatch):
    assert losses_with(monkeypatch)[1] < losses_with(monkeypatch, keep_weight=0)[1]


def test_the_soft_targets_alone_teach_the_corpus(monkeypatch):
    others = {"next_token_weight": 0, "state_weight": 0, "keep_weight": 0}
    assert (
        losses_with(monkeypatch, **others)[0] < 0.97 * losses_with(monkeypatch, shared_rate=0, own_rate=0)[0]
    )


def test_a_held_out_loss_that_is_not_finite_leaves_no_saved_run(tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(
        "pick_best.training.student.Student.install",
        lambda self, *_: self.network.model.lm_head.weight.fill_(math.nan),
    )
    with pytest.raises(ValueError, match="not finite"):
        trained(output=tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_a_run_that_cannot_be_saved_goes_on(tmp_path, monkeypatch):
    def refuse(folder):
        raise PermissionError(folder)

    monkeypatch.setattr(resume, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(resume, "staged", refuse)
    with pytest.warns(UserWarning, match="cannot be resumed"):
        assert_learned(trained(output=tmp_path / "out"))


def test_a_run_without_the_teacher_resumes_to_the_same_result(tmp_path, monkeypatch):
    options = {"tokenizer": extend(BASE, iter(HI), new_tokens=60), "texts": HI}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 5)
        trained(**options, output=tmp_path / "out")
    resumed = trained(**options, output=tmp_path / "out")
    assert resumed.adaptation.training.resumed_at > 0
    assert_same(resumed, trained(**options))
