"""Models that give a meaning to an id's value, or whose tables are not all of one size."""

import copy

import pytest
import torch
import transformers as tf

from pick_best import PickBestTokenizer, adapt_model, extend, prune
from tests import tiny
from tests.embeddings.test_adapt import NL, SMALL, model_for, outputs, rows

TEXT = "the other thing<|end|>"
MEDIA = ["<eoi>", "<image>", "<eoa>", "<audio>"]
GEMMA = {
    **SMALL,
    **{"num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 8, "hidden_size_per_layer_input": 4},
    **{"layer_types": ["sliding_attention", "full_attention"], "num_kv_shared_layers": 0, "laurel_rank": 2},
    "activation_sparsity_pattern": [0.0, 0.0],
}


@pytest.fixture(scope="module")
def base():
    tokenizer = tiny.byte_level()
    tokenizer.add_tokens(MEDIA, special_tokens=True)
    return tokenizer


@pytest.fixture(scope="module")
def changed(base):
    return {
        "extended": extend(base, iter([NL] * 3), new_tokens=40),
        "pruned": prune(base, iter([TEXT]), vocab_size=300),
        "composite": PickBestTokenizer([base, tiny.byte_level("nl")]),
    }


def both_ways(adapted, folder):
    adapted.save_pretrained(folder)
    return adapted, type(adapted).from_pretrained(folder)


def assert_same_logits(model, adapted, base, tokenizer, text=TEXT):
    ids, moved = base.encode(text), adapted_ids(base, tokenizer)
    then, now = outputs(model, ids), outputs(adapted, [moved[index] for index in ids])
    old = [index for index in moved if index < then.shape[1]]
    torch.testing.assert_close(now[:, [moved[index] for index in old]], then[:, old])
    assert now.shape[1] >= len(tokenizer)
    assert outputs(adapted, list(range(len(tokenizer)))[-12:]).isfinite().all()


def adapted_ids(base, tokenizer):
    vocabulary = tokenizer.get_vocab()
    return {index: vocabulary[name] for name, index in base.get_vocab().items() if name in vocabulary}


def gemma3n(base, media, monkeypatch):
    torch.manual_seed(0)
    start = len(base) - len(MEDIA)
    text = {**GEMMA, "vocab_size": len(base), "vocab_size_per_layer_input": start}
    if not media:
        return tf.Gemma3nForCausalLM(tf.Gemma3nTextConfig(**text)).eval()
    build = tf.AutoModel.from_config
    monkeypatch.setattr(  # The tower for images needs timm.
        tf.AutoModel,
        "from_config",
        lambda config: build(config) if config.model_type == "gemma3n_text" else torch.nn.Identity(),
    )
    config = tf.Gemma3nConfig(
        text_config=text,
        vision_config={"hidden_size": 8, "vocab_size": 2, "vocab_offset": start},
        audio_config={"hidden_size": 8, "vocab_size": 2, "vocab_offset": start + 2},
        **{f"{name[1:-1]}_token_id": base.convert_tokens_to_ids(name) for name in MEDIA},
        **dict.fromkeys(("boi_token_id", "boa_token_id"), start - 1),
    )
    return tf.Gemma3nForConditionalGeneration(config).eval()


@pytest.mark.parametrize("media", [False, True])
@pytest.mark.parametrize("change", ["extended", "pruned", "composite"])
def test_gemma3n(base, changed, change, media, monkeypatch, tmp_path):
    model, tokenizer = gemma3n(base, media, monkeypatch), changed[change]
    for adapted in both_ways(adapt_model(model, tokenizer, base=base), tmp_path):
        assert_same_logits(model, adapted, base, tokenizer, "the<eoi> other<eoa> thing" if media else TEXT)
        assert (adapted.lm_head.weight is rows(adapted)) == (not media or change == "pruned")
        if media:  # The model pads sound with its last id.
            audio = adapted.config.audio_config
            assert audio.vocab_offset + audio.vocab_size == len(rows(adapted))


def test_gemma3n_can_be_adapted_again(base, changed, monkeypatch):
    model = gemma3n(base, True, monkeypatch)
    smaller = prune(changed["extended"], iter([TEXT, NL]), vocab_size=400)
    adapted = adapt_model(adapt_model(model, changed["extended"], base=base), smaller, pad_to_multiple_of=64)
    assert_same_logits(model, adapted, base, smaller, "the<eoi> other<eoa> thing")


@pytest.mark.parametrize("change", ["extended", "pruned"])
def test_llama_vision_keeps_its_eight_further_rows(base, changed, change, tmp_path):
    text = {**SMALL, "num_key_value_heads": 2, "cross_attention_layers": [], "vocab_size": len(base) - 1}
    text |= {"rope_scaling": {"rope_type": "default"}, **dict.fromkeys(("pad_token_id", "bos_token_id"), 0)}
    vision = {
        **SMALL,
        "attention_heads": 2,
        "num_global_layers": 1,
        "image_size": 28,
        "vision_output_dim": 32,
    }
    config = tf.MllamaConfig(
        text_config={**text, "eos_token_id": base.eos_token_id},
        vision_config={**vision, "intermediate_layers_indices": [0]},
        image_token_index=len(base) - 1,
    )
    model, tokenizer = tf.MllamaForConditionalGeneration(config).eval(), changed[change]
    for adapted in both_ways(adapt_model(model, tokenizer, base=base), tmp_path):
        assert_same_logits(model, adapted, base, tokenizer, "the<audio> other")
        assert len(rows(adapted)) == len(adapted.lm_head.weight) + 8 == len(tokenizer) + 8
        assert adapted.config.image_token_index == tokenizer.convert_tokens_to_ids("<audio>")


@pytest.mark.skipif(not hasattr(tf, "DeepseekV4Config"), reason="needs transformers 5")
def test_deepseek_routes_a_new_token_as_its_longest_piece(base):
    sizes = {"moe_intermediate_size": 8, "n_routed_experts": 16, "num_experts_per_tok": 2, "head_dim": 16}
    config = tf.DeepseekV4Config(
        vocab_size=len(base), q_lora_rank=8, o_lora_rank=8, o_groups=2, **SMALL, **sizes
    )
    model, tokenizer = tf.DeepseekV4ForCausalLM(config).eval(), copy.deepcopy(base)
    routes = model.model.layers[0].mlp.gate.tid2eid.random_(16)
    tokenizer.add_tokens(["! other!"])
    adapted = adapt_model(model, tokenizer, base=base)
    assert_same_logits(model, adapted, base, tokenizer)
    assert torch.equal(adapted.model.layers[0].mlp.gate.tid2eid[-1:], routes[base.encode(" other")])


def two_towers(cls, tokenizer):
    text = {**SMALL, "vocab_size": len(tokenizer), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    return cls(cls.config_class(text_config=text, vision_config={**SMALL, "image_size": 32})).eval()


def test_clip_still_pools_at_the_end_token(tmp_path):
    base = tiny.byte_level()
    base.add_special_tokens({"eos_token": "<last>"})
    model, tokenizer = two_towers(tf.CLIPModel, base), extend(base, iter([NL] * 3), new_tokens=5)
    ids = torch.tensor([base.encode("the other<last><last>")])
    for adapted in both_ways(adapt_model(model, tokenizer, base=base), tmp_path):
        assert torch.equal(adapted.text_model(ids).pooler_output, model.text_model(ids).pooler_output)
        read = adapted.text_model(torch.tensor([[5, len(tokenizer) - 1, 6, tokenizer.eos_token_id]]))
        assert torch.equal(read.pooler_output, read.last_hidden_state[:, -1])


def test_a_model_that_always_pools_at_the_largest_id_may_shrink_but_not_grow(base, changed):
    model = two_towers(tf.OwlViTModel, base)
    assert adapt_model(model, changed["pruned"], base=base).adaptation.rows_after == 300
    with pytest.raises(ValueError, match=r"new id as an ordinary token.*output"):
        adapt_model(model, changed["extended"], base=base)


class HashesIds(tf.LlamaForCausalLM):
    def forward(self, input_ids, **inputs):
        vectors = self.model.embed_tokens(input_ids)
        return super().forward(inputs_embeds=vectors + (input_ids[..., None] % 7).to(vectors) / 100)


class StopsShort(tf.LlamaForCausalLM):
    limit = None

    def forward(self, input_ids, **inputs):
        output = super().forward(input_ids)
        output.logits[..., self.limit :] = torch.finfo(output.logits.dtype).min
        return output


class NeedsAnImage(tf.GPT2Model):
    def forward(self, input_ids, pixel_values, **inputs):
        raise NotImplementedError


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("cls", "change", "message"),
    [
        (HashesIds, "pruned", "once its tokens have new ids"),
        (HashesIds, "extended", "new id as an ordinary token"),
        (StopsShort, "extended", "new id as an ordinary token"),
    ],
)
def test_a_model_that_nobody_has_thought_of_is_refused(base, changed, cls, change, message, dtype):
    model = cls(model_for(base).config).to(dtype)
    model.limit = len(base)
    with pytest.raises(ValueError, match=message):
        adapt_model(model, changed[change], base=base)


def test_a_model_that_cannot_be_run_is_said_to_be_unchecked(base, changed):
    with pytest.warns(UserWarning, match="pixel_values.*not checked"):
        adapt_model(NeedsAnImage(model_for(base, "gpt2").config), changed["extended"], base=base)


def test_running_a_model_leaves_no_trace_in_it(base, changed):
    sizes = {"vocab_size": len(base), "hidden_size": 8, "num_hidden_layers": 2}
    rwkv = tf.RwkvForCausalLM(tf.RwkvConfig(rescale_every=1, **sizes))
    adapted = adapt_model(rwkv, changed["extended"], base=base)
    torch.testing.assert_close(
        adapted.rwkv.blocks.state_dict(), rwkv.rwkv.blocks.state_dict(), rtol=0, atol=0
    )
    bird = tf.BigBirdForMaskedLM(tf.BigBirdConfig(num_attention_heads=2, sep_token_id=3, **sizes))
    assert adapt_model(bird, changed["extended"], base=base).bert.attention_type == "block_sparse"


def test_only_the_texts_ids_follow_their_tokens(base, changed):
    gone, last = base.eos_token_id - 1, len(base) - 1
    model = model_for(base, image_patch_id=last, codebook_eos_token_id=gone, layer_id=gone)
    model.config.sound = tf.LlamaConfig(vocab_size=gone + 1, eos_token_id=gone, audio_token_id=last)
    config = adapt_model(model, changed["pruned"], base=base).config
    assert config.image_patch_id == config.sound.audio_token_id == 299
    assert config.codebook_eos_token_id == config.layer_id == config.sound.eos_token_id == gone


def test_a_token_made_from_a_suppressed_one_is_suppressed(base):
    model, tokenizer = model_for(base), copy.deepcopy(base)
    model.generation_config.suppress_tokens = base.encode("(<|user|>")
    tokenizer.add_tokens(["q(q", "qqq"])
    adapted = adapt_model(model, tokenizer, base=base)
    assert adapted.generation_config.suppress_tokens == tokenizer.encode("q(q(<|user|>")


def test_seamless_maps_of_tokens_follow_them(base, changed):
    model, tokenizer = model_for(base), changed["pruned"]
    model.generation_config.text_decoder_lang_to_code_id = {"nld": len(base) - 1}
    model.generation_config.id_to_text = {str(len(base) - 1): "<audio>"}
    generation = adapt_model(model, tokenizer, base=base).generation_config
    assert generation.id_to_text[str(generation.text_decoder_lang_to_code_id["nld"])] == "<audio>"


def test_an_embedding_in_two_tables_is_refused(base, changed):
    model = model_for(base)
    model.model.embed_tokens = tf.models.idefics.modeling_idefics.IdeficsDecoupledEmbedding(len(base), 2, 16)
    with pytest.raises(ValueError, match="second table"):
        adapt_model(model, changed["extended"], base=base)


def test_new_wordpieces_start_from_pieces_in_the_same_place_of_a_word():
    base = tiny.wordpiece()
    tokenizer = extend(
        base, iter([" ".join(["foxes"] * 9 + [f"{stem}es" for stem in "abcdfghj"] + ["ψ"])] * 3), new_tokens=4
    )
    model = model_for(base, "masked")
    adapted = adapt_model(model, tokenizer, base=base)
    done = adapted.adaptation
    pieces = map(base.convert_ids_to_tokens, done.pieces)
    spelled = dict(zip(tokenizer.convert_ids_to_tokens(done.new_ids.tolist()), pieces, strict=True))
    assert spelled == {"ψ": [], "##ψ": [], "##es": ["##e", "##s"], "foxes": ["fox", "##e", "##s"]}
    assert_same_logits(model, adapted, base, tokenizer, "the other thing")
