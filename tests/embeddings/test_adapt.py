import copy
import importlib
import sys

import pytest
import torch
import transformers as tf

from pick_best import PickBestTokenizer, adapt_model, extend, merge, prune
from pick_best.embeddings.origins import OldPieceEncoder, Tokens, descends
from tests import tiny

EN, FR, NL, HI, ZH = tiny.TEXTS.values()
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
MODELS = {
    "tied": (tf.LlamaForCausalLM, {**SMALL, "tie_word_embeddings": True}),
    "untied": (tf.Qwen2ForCausalLM, {**SMALL, "num_key_value_heads": 2, "tie_word_embeddings": False}),
    "bias": (tf.PhiForCausalLM, SMALL),
    "gpt2": (tf.GPT2LMHeadModel, {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 24}),
    "masked": (tf.BertForMaskedLM, SMALL),
    "t5": (tf.T5ForConditionalGeneration, {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1}),
    "bart": (tf.BartForConditionalGeneration, {**BART, "forced_eos_token_id": None}),
    "headless": (tf.BertModel, SMALL),
}


def model_for(tokenizer, kind="tied", padding=0, **settings):
    cls, sizes = MODELS[kind]
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    torch.manual_seed(0)
    model = cls(cls.config_class(vocab_size=len(tokenizer) + padding, **{**sizes, **ids, **settings})).eval()
    for name, tensor in model.state_dict().items():
        if name.endswith("bias"):  # They start at zero, where a wrong row would not show.
            tensor.normal_()
    return model


def rows(model):
    return model.get_input_embeddings().weight


@torch.no_grad()
def outputs(model, ids):
    ids = torch.tensor([ids])
    return model(ids, **({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}))[0][0]


@pytest.fixture(scope="module")
def base():
    return tiny.byte_level()


@pytest.fixture(scope="module")
def grown(base):
    return extend(base, iter([NL] * 3), new_tokens=40)


@pytest.fixture(scope="module")
def pruned(base):
    return prune(base, iter(["the other thing"]), vocab_size=300)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("change", ["grown", "pruned"])
def test_old_tokens_keep_their_rows_and_logits(base, kind, change, request, tmp_path):
    model, tokenizer = model_for(base, kind), request.getfixturevalue(change)
    before, seed = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    adapted = adapt_model(model, tokenizer, base=base)
    assert torch.equal(seed, torch.get_rng_state())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert model.config.vocab_size == len(base)

    adapted.save_pretrained(tmp_path)
    shared = sorted(base.get_vocab().keys() & tokenizer.get_vocab().keys())
    new, old, text = (
        tokenizer.convert_tokens_to_ids(shared),
        base.convert_tokens_to_ids(shared),
        "the other<|end|>",
    )
    assert tokenizer.tokenize(text) == base.tokenize(text)
    for result in (adapted, type(model).from_pretrained(tmp_path)):
        assert len(rows(result)) == result.get_input_embeddings().num_embeddings == len(tokenizer)
        assert torch.equal(rows(result)[new], rows(model)[old])
        assert result.config.eos_token_id == tokenizer.eos_token_id
        now, then = outputs(result, tokenizer.encode(text)), outputs(model, base.encode(text))
        if kind != "headless":
            now, then = now[:, new], then[:, old]
            tied = model.get_output_embeddings().weight is rows(model)
            assert (result.get_output_embeddings().weight is rows(result)) == tied
        torch.testing.assert_close(now, then)


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "headless"])
def test_the_new_ids_train(base, grown, kind):
    adapted = adapt_model(model_for(base, kind, pad_token_id=0, decoder_start_token_id=0), grown, base=base)
    ids = torch.tensor([grown.encode(NL)[:20]])
    adapted(ids, labels=ids).loss.backward()
    assert rows(adapted).grad[ids.max()].any() and ids.max() >= len(base)


@pytest.mark.filterwarnings("ignore:Member")
@pytest.mark.parametrize("granularity", ["span", "text"])
@pytest.mark.parametrize("family", [tiny.byte_level, tiny.sentencepiece_bpe, tiny.unigram, tiny.wordpiece])
def test_composites_copy_rows_by_bytes_and_survive_pruning(family, granularity):
    primary = family()
    composite = PickBestTokenizer([primary, tiny.sentencepiece_bpe("en", "nl")], granularity=granularity)
    composite.add_tokens(["<later>"], special_tokens=True)
    model = model_for(primary, "untied")
    adapted = adapt_model(model, composite)
    assert torch.equal(rows(adapted)[: len(primary)], rows(model))
    assert len(rows(adapted)) == len(composite) and rows(adapted).isfinite().all()
    if granularity == "text":
        (the,) = primary.encode(" the", add_special_tokens=False)
        assert torch.equal(rows(adapted)[composite.convert_tokens_to_ids("[1]▁the")], rows(model)[the])

    rows(adapted).data.normal_()  # As if it had been trained.
    smaller = prune(composite, iter([NL]), vocab_size=len(composite) - 9)
    names = smaller.convert_ids_to_tokens(list(range(len(smaller))))
    assert torch.equal(
        rows(adapt_model(adapted, smaller)), rows(adapted)[composite.convert_tokens_to_ids(names)]
    )


def test_a_new_row_is_a_weighted_mean_of_its_pieces_with_a_prior(base):
    model, tokenizer = model_for(base, "bias"), copy.deepcopy(base)
    tokenizer.add_tokens(["qqq", " the!"])
    adapted, (the, mark) = adapt_model(model, tokenizer, base=base), base.encode(" the!")
    torch.testing.assert_close(rows(adapted)[-1], (4 * rows(model)[the] + rows(model)[mark]) / 5)
    head, old = adapted.lm_head, model.lm_head
    torch.testing.assert_close(head.weight[-1], (2 * old.weight[the] + old.weight[mark]) / 3)
    prior = -torch.tensor(1 / 200).log1p()
    torch.testing.assert_close(head.bias[-1], (2 * old.bias[the] + old.bias[mark]) / 3 + prior)


def test_a_head_with_no_bias_gets_the_prior_through_its_rows(base):
    model = model_for(base, "gpt2", tie_word_embeddings=False)
    model.transformer.ln_f.bias.data.fill_(3000)
    adapted = adapt_model(model, base, base=base, pad_to_multiple_of=512)
    ids = base.encode("The quick brown fox")
    lowered = outputs(adapted, ids)[:, -1] - outputs(model, ids).mean(dim=1)
    assert lowered.tolist() == pytest.approx(
        [-torch.tensor(512 - len(base)).log().item()] * len(ids), abs=0.1
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiny.byte_level(add_prefix_space=True),
        tiny.sentencepiece_bpe,
        lambda: tiny.sentencepiece_bpe(legacy=True),
        tiny.unigram,
        tiny.wordpiece,
    ],
)
def test_pieces_spell_a_token_with_no_space_added_or_lost(make):
    tokens, wanted = Tokens(make()), [b" theother", b"theother", b"ing"]
    assert [
        b"".join(tokens.bytes[i] for i in ids) for ids in OldPieceEncoder(tokens).encode(wanted)
    ] == wanted


def test_part_of_a_character_is_spelled_by_bytes():
    tokens = Tokens(tiny.sentencepiece_bpe())
    (ids,) = OldPieceEncoder(tokens).encode([b" \xe0\xa4"])
    assert [tokens.names[index] for index in ids] == ["▁", "<0xE0>", "<0xA4>"]


def test_a_merged_tokenizer(base):
    merged = merge(base, tiny.unigram("hi"))
    done = adapt_model(model_for(base), merged, base=base).adaptation
    assert (done.copied, done.spelled, done.averaged) == (len(base), len(merged) - len(base), 0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_stays(base, grown, dtype):
    model = model_for(base).to(dtype).train()
    adapted = adapt_model(model, grown, base=base)
    assert rows(adapted).dtype == dtype and rows(adapted).isfinite().all() and adapted.training
    assert torch.equal(rows(adapted)[: len(base)], rows(model))


@pytest.mark.parametrize(
    ("padding", "multiple", "extra"), [(100, None, 100), (10, None, 40), (100, 512, None)]
)
def test_padding_is_never_shrunk_and_never_mistaken_for_a_token(base, grown, padding, multiple, extra):
    model = model_for(base, padding=padding)
    rows(model).data[len(base) :] = 99
    adapted = adapt_model(model, grown, base=base, pad_to_multiple_of=multiple)
    assert len(rows(adapted)) == adapted.config.vocab_size == (multiple or len(base) + extra)
    assert rows(adapted)[: len(grown)].abs().max() < 1
    assert (rows(adapted)[len(grown) : len(rows(model))] == 99).all()


def test_ids_in_the_configs_follow_their_tokens(base, pruned):
    end, user, gone = base.eos_token_id, len(base) - 1, len(base) - 3
    assert base.convert_ids_to_tokens(gone) not in pruned.get_vocab()
    model = model_for(base, pad_token_id=user)
    model.generation_config.update(
        eos_token_id=[end, user],
        suppress_tokens=[5, gone],
        bad_words_ids=[[5, gone], [5, user]],
        sequence_bias=[[[user], 1.5], [[gone], 2.5]],
    )
    adapted = adapt_model(model, pruned, base=base)
    generation = adapted.generation_config
    assert (generation.eos_token_id, generation.suppress_tokens) == ([298, 299], [5])
    assert (generation.bad_words_ids, generation.sequence_bias) == ([[5, 299]], [[[299], 1.5]])
    assert adapted.config.pad_token_id == adapted.get_input_embeddings().padding_idx == 299
    with pytest.raises(ValueError, match="eos_token_id is"):
        adapt_model(model_for(base, eos_token_id=gone), pruned, base=base)


def test_new_special_tokens_reach_the_configs(base):
    tokenizer = copy.deepcopy(base)
    tokenizer.add_special_tokens({"eos_token": "<stop>", "pad_token": "<pad>"})
    adapted = adapt_model(model_for(base), tokenizer, base=base)
    assert (adapted.config.eos_token_id, adapted.config.pad_token_id) == (
        tokenizer.eos_token_id,
        tokenizer.pad_token_id,
    )
    assert adapted.generation_config.eos_token_id == [tokenizer.eos_token_id, base.eos_token_id]


@pytest.mark.parametrize(
    "other",
    [
        tiny.unigram,
        lambda: tiny.byte_level("nl"),
        lambda: PickBestTokenizer([tiny.wordpiece(), tiny.byte_level()]),
    ],
)
def test_an_unrelated_tokenizer_needs_saying_so(base, other):
    model, tokenizer = model_for(base), other()
    with pytest.raises(ValueError, match=r"do not belong together.*--unrelated"):
        adapt_model(model, tokenizer, base=base)


def test_an_unrelated_tokenizer_takes_rows_by_bytes_and_by_role(base):
    model, tokenizer = model_for(base), tiny.unigram()
    adapted = adapt_model(model, tokenizer, base=base, unrelated=True)
    new = [tokenizer.convert_tokens_to_ids("▁the"), tokenizer.eos_token_id]
    assert torch.equal(rows(adapted)[new], rows(model)[base.encode(" the<|end|>")])
    assert (adapted.config.bos_token_id, adapted.config.eos_token_id) == (3, 1)


@pytest.mark.parametrize("padding", [-50, 2000])
def test_a_base_that_is_not_the_models_is_refused(base, grown, padding):
    with pytest.raises(ValueError, match=r"do not belong together.*--base"):
        adapt_model(model_for(base, padding=padding), grown, base=base)


@pytest.mark.parametrize("part", ["model.embed_tokens", "lm_head"])
@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_quantized_rows_are_refused(base, grown, part, dtype):
    model = model_for(base, "untied")
    module = model.get_submodule(part)
    module.weight = torch.nn.Parameter(module.weight.to(dtype), requires_grad=False)
    with pytest.raises(ValueError, match="quantize the result"):
        adapt_model(model, grown, base=base)


def test_other_refusals(base, grown):
    model = model_for(base)
    with pytest.raises(ValueError, match="--base"):
        adapt_model(model, grown)
    with pytest.raises(ValueError, match="multiple of 0"):
        adapt_model(model, grown, base=base, pad_to_multiple_of=0)
    with pytest.raises(TypeError, match="not a transformers model"):
        adapt_model(torch.nn.Linear(1, 1), grown)
    with pytest.raises(ValueError, match="no token embedding"):
        adapt_model(tf.ViTModel(tf.ViTConfig(**SMALL)), grown, base=base)


def test_without_torch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"pick_best\[torch\]"):
        importlib.reload(sys.modules["pick_best.embeddings"])


@pytest.mark.parametrize("adapted_before", [False, True])
def test_rows_added_by_hand_are_not_mistaken_for_padding(base, adapted_before, tmp_path):
    model_for(base).save_pretrained(tmp_path)
    base.save_pretrained(tmp_path)
    model, own = tf.AutoModelForCausalLM.from_pretrained(tmp_path), copy.deepcopy(base)
    if adapted_before:
        model = adapt_model(model, base)
    own.add_tokens(["<mine>"], special_tokens=True)
    model.resize_token_embeddings(len(own), mean_resizing=False)
    tokenizer = extend(own, iter([NL] * 3), new_tokens=10)
    with pytest.raises(ValueError, match=r"was resized.*--base"):
        adapt_model(model, tokenizer)
    assert torch.equal(rows(adapt_model(model, tokenizer, base=own))[: len(own)], rows(model))


def test_a_loaded_model_that_was_saved_padded_needs_no_base(base, grown, tmp_path):
    model_for(base, padding=100).save_pretrained(tmp_path)
    base.save_pretrained(tmp_path)
    done = adapt_model(tf.AutoModelForCausalLM.from_pretrained(tmp_path), grown).adaptation
    assert (done.rows_after, done.copied, done.spelled) == (len(base) + 100, len(base), 40)


def test_a_modules_own_copy_of_an_id_follows_its_token(base, pruned):
    text = {**SMALL, "model_type": "llama", "vocab_size": len(base), "pad_token_id": None}
    config = tf.Idefics3Config(vision_config=SMALL, text_config=text, image_token_id=len(base) - 1)
    adapted = adapt_model(tf.Idefics3ForConditionalGeneration(config), pruned, base=base)
    assert adapted.model.image_token_id == adapted.config.image_token_id == len(pruned) - 1


def test_a_tokenizer_that_was_pruned_and_then_grown_still_belongs():
    gpt2 = tf.AutoTokenizer.from_pretrained("openai-community/gpt2")
    regrown = merge(prune(gpt2, iter([EN, NL]), vocab_size=600), gpt2, new_tokens=2000)
    assert descends(Tokens(regrown), Tokens(gpt2))


def test_vocabularies_that_only_start_alike_do_not_belong():
    cased, uncased = (
        Tokens(tf.AutoTokenizer.from_pretrained(f"google-bert/bert-base-{kind}"))
        for kind in ("cased", "uncased")
    )
    assert not descends(cased, uncased) and not descends(uncased, cased)


def test_the_new_ids_and_their_pieces_are_recorded_through_later_adaptations(base, grown, tmp_path):
    model = adapt_model(model_for(base, padding=100), grown, base=base, output=tmp_path / "out")
    done, fresh = model.adaptation, list(range(len(base), len(grown)))
    assert done.new_ids.tolist() == tf.AutoConfig.from_pretrained(model.name_or_path).new_token_ids == fresh
    assert [base.decode(ids) for ids in done.pieces] == [grown.decode([index]) for index in fresh]

    smaller = prune(grown, iter([NL[:40]]), vocab_size=300)
    model = adapt_model(model, smaller)
    left = [name for name in grown.convert_ids_to_tokens(fresh) if name in smaller.get_vocab()]
    assert left and smaller.convert_ids_to_tokens(model.config.new_token_ids) == left
    assert model.adaptation.moved[grown.eos_token_id] == smaller.eos_token_id
    assert (model.adaptation.moved == -1).sum() == len(grown) - len(smaller)
