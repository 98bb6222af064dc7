"""Tiny models and corpora for the tests of training and evaluation."""

import random

import torch
import transformers as tf

from tests import tiny

SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {**SIZES, "num_key_value_heads": 2}
KINDS = {
    "tied": (tf.LlamaForCausalLM, {**SIZES, "tie_word_embeddings": True}),
    "untied": (tf.GPTNeoXForCausalLM, SIZES),
    "bias": (tf.PhiForCausalLM, SIZES),
    "capped": (tf.Gemma2ForCausalLM, {**GROUPED, "head_dim": 8, "final_logit_softcapping": 3.0}),
    "scaled": (tf.GraniteForCausalLM, {**SIZES, "logits_scaling": 4.0, "embedding_multiplier": 3.0}),
    "short": (tf.GPT2LMHeadModel, {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 32}),
    "masked": (tf.BertForMaskedLM, SIZES),
    "headless": (tf.RobertaModel, {**SIZES, "max_position_embeddings": 66, "pad_token_id": 1}),
    "t5": (tf.T5ForConditionalGeneration, {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1}),
}
DECODERS = list(KINDS)[:6]


def small_model(tokenizer, kind="tied"):
    cls, sizes = KINDS[kind]
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    torch.manual_seed(0)
    return cls(cls.config_class(vocab_size=len(tokenizer), initializer_range=0.2, **{**ids, **sizes})).eval()


def documents(language, count=60):
    """Runs of the language's words, so that the next word can be learned."""
    words, rng = tiny.TEXTS[language].split(), random.Random(0)
    runs = ((words * 2)[at : at + 6] for at in (rng.randrange(len(words)) for _ in range(3 * count)))
    return [" ".join(word for _ in range(3) for word in next(runs)) for _ in range(count)]
